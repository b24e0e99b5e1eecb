/*
 * layout.c
 *	  Paragraphs and columns that fit the terminal.
 *
 * Names and commands are never cut or broken, because people copy them.
 */
#include "postgres_fe.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "fe_utils/mbprint.h"
#include "mb/pg_wchar.h"

#include "base/layout.h"

#define DEFAULT_COLUMNS 80
#define WIDEST_PARAGRAPH 100
#define GUTTER 2
#define CLEAR_SCREEN "\033[H\033[2J"

/* The terminal's rows that the lines since begin_page have asked for, and those they may have. */
static int page_rows;
static int most_page_rows = PG_INT32_MAX;

static int
text_width(const char *text)
{
	return pg_wcswidth(text, strlen(text), PG_UTF8);
}

int
terminal_columns(FILE *stream)
{
	struct winsize size;

	if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
		return size.ws_col;
	return DEFAULT_COLUMNS;
}

int
terminal_rows(FILE *stream)
{
	struct winsize size;

	return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_row : 0;
}

void
begin_page(int most_rows)
{
	page_rows = 0;
	most_page_rows = most_rows > 0 ? most_rows : PG_INT32_MAX;
}

int
end_page(void)
{
	most_page_rows = PG_INT32_MAX;
	return page_rows;
}

const char *
page_break(bool is_first)
{
	return isatty(STDOUT_FILENO) ? CLEAR_SCREEN : is_first ? "" : "\n";
}

void
print_line(const char *line)
{
	page_rows += 1 + Max(text_width(line) - 1, 0) / terminal_columns(stdout);
	if (page_rows <= most_page_rows)
		puts(line);
}

const char *
clip_text(const char *text, int columns)
{
	int length = 0;

	if (text_width(text) <= columns)
		return text;
	while (text[length] != '\0' && (columns -= PQdsplen(text + length, PG_UTF8)) >= 3)
		length += PQmblenBounded(text + length, PG_UTF8);
	return format("%.*s...", length, text);
}

bool
understands_escapes(FILE *stream)
{
	const char *terminal = getenv("TERM");

	return isatty(fileno(stream)) && terminal != NULL && strcmp(terminal, "dumb") != 0;
}

const char *
emphasized(const char *text)
{
	if (!understands_escapes(stdout) || getenv("NO_COLOR") != NULL)
		return text;
	return format("\033[1m%s\033[0m", text);
}

/* A quoted name counts as one word, so that it is never broken at its spaces. */
static int
word_length(const char *text)
{
	int length = 0;

	for (; text[length] != '\0' && text[length] != ' '; length++)
	{
		const char *closing = text[length] == '"' ? strchr(text + length + 1, '"') : NULL;

		if (closing != NULL)
			length = closing - text;
	}
	return length;
}

void
print_paragraph(const char *lead, const char *text)
{
	int columns = Min(terminal_columns(stdout), WIDEST_PARAGRAPH);
	int indent = text_width(lead);
	int column = indent;
	PQExpBuffer line = scratch_buffer();

	appendPQExpBufferStr(line, lead);
	while (*text != '\0')
	{
		int length = word_length(text);
		int width = pg_wcswidth(text, length, PG_UTF8);

		if (column > indent && column + 1 + width >= columns)
		{
			print_line(line->data);
			printfPQExpBuffer(line, "%*s", indent, "");
			column = indent;
		}
		appendPQExpBuffer(line, "%s%.*s", column > indent ? " " : "", length, text);
		column += (column > indent) + width;
		text += length + strspn(text + length, " ");
	}
	print_line(line->data);
}

static void
print_grid_row(const GridRow *row, bool is_heading, const int *widths)
{
	const char *name = format("%s%s", is_heading ? "" : "  ", row->cells[0]);
	int padding = widths[0] - text_width(name);
	PQExpBuffer line = scratch_buffer();

	appendPQExpBufferStr(line, is_heading ? emphasized(name) : name);
	if (padding < 0)
	{
		print_line(line->data);
		resetPQExpBuffer(line);
		padding = widths[0];
	}
	appendPQExpBuffer(line, "%*s", padding, "");
	for (int i = 1; i < GRID_MAX_COLUMNS && row->cells[i] != NULL; i++)
		appendPQExpBuffer(line, "%*s", widths[i] + GUTTER, row->cells[i]);
	print_line(line->data);
	if (row->note != NULL)
		print_paragraph("      ", row->note);
}

/* A name that is too long to leave room for its figures gets a line to itself. */
void
print_grid(const Grid *grid)
{
	int widths[GRID_MAX_COLUMNS] = {0};
	int room = terminal_columns(stdout) - 1;

	Assert(grid->count > 0);
	for (int row = 0; row < grid->count; row++)
		for (int i = 0; i < GRID_MAX_COLUMNS && grid->rows[row].cells[i] != NULL; i++)
			widths[i] = Max(widths[i], text_width(grid->rows[row].cells[i]));
	for (int i = 1; i < GRID_MAX_COLUMNS && widths[i] > 0; i++)
		room -= widths[i] + GUTTER;
	widths[0] = Min(widths[0] + 2, Max(room, 0));

	for (int row = 0; row < grid->count; row++)
		print_grid_row(&grid->rows[row], row == 0, widths);
}

void
print_heading(const char *heading)
{
	print_line("");
	print_line(emphasized(heading));
}
