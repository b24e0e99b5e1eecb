/*
 * display.c
 *	  The few lines at the foot of a terminal that are redrawn as work goes on.
 *
 * A redraw moves the cursor up by the number of lines drawn, so no line may be long
 * enough to wrap.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "base/display.h"
#include "base/layout.h"
#include "base/output.h"

#define ERASE_LINE_END "\033[K"
#define ERASE_BELOW "\033[J"
#define MOVE_UP "\r\033[%dA"

static int lines_drawn;

bool
has_live_display(void)
{
	return understands_escapes(stderr);
}

/* Writing over the old lines, and not erasing them first, avoids flicker. */
void
draw_display(const char *const *lines, int count)
{
	int columns = terminal_columns(stderr) - 1;

	fflush(stdout);
	if (lines_drawn > 0)
		fprintf(stderr, MOVE_UP, lines_drawn);
	for (int i = 0; i < count; i++)
		fprintf(stderr, "%s" ERASE_LINE_END "\n", clip_text(lines[i], columns));
	fputs(ERASE_BELOW, stderr);
	lines_drawn = count;
}

void
clear_display(void)
{
	if (lines_drawn > 0)
		draw_display(NULL, 0);
}

void
say(const char *line)
{
	clear_display();
	if (isatty(STDOUT_FILENO))
		print_paragraph("", line);
	else
		puts(line);
	flush_output();
}
