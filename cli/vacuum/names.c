/*
 * names.c
 *	  Takes apart the values of the options that name tables, schemas and databases.
 *
 * Only the server can say what a name means, so names are kept as they were
 * typed.  Columns go into our statements, so each must be a single identifier.
 */
#include "postgres_fe.h"

#include <ctype.h>

#include "common/string.h"

#include "base/fail.h"
#include "base/quantity.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "client/options.h"
#include "vacuum/names.h"

/*
 * In a pattern, the comma of {1,3} does not end a name, and (a|b) is no list of
 * columns.  Returns the length of such a piece, or 0.
 */
static size_t
span_of_pattern_syntax(const char *text)
{
	size_t length = 1 + (*text == '{' ? strspn(text + 1, DIGITS ",") : strcspn(text + 1, "\")"));

	if (*text == '{')
		return text[length] == '}' ? length : 0;
	return *text == '(' && memchr(text, '|', length) != NULL ? 1 : 0;
}

static size_t
span_until_unquoted(const char *text, const char *ends)
{
	bool is_quoted = false;
	size_t length = 0;

	while (text[length] != '\0')
	{
		size_t piece = is_quoted ? 0 : span_of_pattern_syntax(text + length);

		if (piece == 0 && !is_quoted && strchr(ends, text[length]) != NULL)
			break;
		is_quoted ^= text[length] == '"';
		length += Max(piece, 1);
	}
	return length;
}

static void
reject_columns(void)
{
	usage_error("the columns of --table must be names, separated by commas, as in 'orders(a, b)'");
}

/* Starts at the opening quote, and gives what the quotes hold. */
static const char *
read_quoted(const char **cursor)
{
	PQExpBuffer name = scratch_buffer();
	const char *next = *cursor + 1;

	Assert(**cursor == '"');
	for (; next[0] != '"' || next[1] == '"'; next += 1 + (next[0] == '"'))
	{
		if (*next == '\0')
			reject_columns();
		appendPQExpBufferChar(name, *next);
	}
	*cursor = next + 1;
	return name->data;
}

static bool
is_identifier_byte(unsigned char byte)
{
	return isalnum(byte) || byte == '_' || byte == '$' || IS_HIGHBIT_SET(byte);
}

/* Reads one column's name, and spells it in a standard way, so that repeats can be found. */
static const char *
read_column(const char **cursor)
{
	const char *start = *cursor;
	PQExpBuffer name = scratch_buffer();

	if (*start == '"')
		return sql_identifier(read_quoted(cursor));
	if (pg_strncasecmp(start, "U&\"", 3) == 0)
	{
		*cursor += strlen("U&");
		read_quoted(cursor);
		return format("%.*s", (int) (*cursor - start), start);
	}

	for (; is_identifier_byte(**cursor); ++*cursor)
		appendPQExpBufferChar(name, (char) pg_ascii_tolower(**cursor));
	if (name->len == 0)
		reject_columns();

	/* A name that is not ASCII stays unquoted, as the server may fold more of its letters. */
	return pg_is_ascii(name->data) ? sql_identifier(name->data) : name->data;
}

/* Starts at the opening parenthesis, and returns what follows the closing one. */
static const char *
read_columns(const char *cursor, WordList *columns)
{
	Assert(*cursor == '(');
	do
	{
		cursor += 1 + strspn(cursor + 1, SPACES);
		if (*cursor == ')' && columns->count > 0)
			break;
		*append_item(columns->items, columns->count) = read_column(&cursor);
		cursor += strspn(cursor, SPACES);
	} while (*cursor == ',');

	if (*cursor != ')')
		reject_columns();
	cursor += 1 + strspn(cursor + 1, SPACES);
	if (*cursor != ',' && *cursor != '\0')
		reject_columns();
	return cursor;
}

void
add_names(GivenNames *names, const char *option, const char *value, bool may_have_columns)
{
	size_t before_columns = span_until_unquoted(value, may_have_columns ? "(" : "");
	bool is_list = span_until_unquoted(value, ",") < before_columns;
	const char *cursor = value;
	int earlier = names->count;

	while (*(cursor += strspn(cursor, SPACES ",")) != '\0')
	{
		GivenName *name = append_item(names->items, names->count);
		size_t length = span_until_unquoted(cursor, may_have_columns ? ",(" : ",");

		name->text = trim_value(format("%.*s", (int) length, cursor));
		if (is_list && cursor < value + before_columns)
			name->whole_list = format("%.*s", (int) before_columns, value);
		cursor += length;
		if (*cursor == '(')
			cursor = read_columns(cursor, &name->columns);
	}

	/* An empty variable in a script must not come to mean all tables. */
	if (names->count == earlier)
		usage_error(format("%s needs a value", option));
}

void
add_patterns(GivenNames *names, const char *option, const char *value, PatternKind kind)
{
	int earlier = names->count;

	/* No message may repeat a connection string, which may hold a password. */
	if (is_connection_string(value) && value[0] != '"')
		usage_error(
			format("%s takes a name or a pattern, in double quotes if it has a \"=\"", option));
	add_names(names, option, value, false);
	for (int i = earlier; i < names->count && kind != PATTERN_DATABASE; i++)
		if (count_name_parts(names->items[i].text) > kind)
			usage_error(
				format("%s has too many dots: write DATABASE.SCHEMA.TABLE at most", option));
}
