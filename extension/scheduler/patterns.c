/*
 * patterns.c
 *	  Lists of table name patterns.
 *
 * A pattern is [[database.]schema.]table, and a missing part matches anything.
 * As in psql, * stands for any text and letters are folded to lower case, both
 * except within double quotes.  Names are compared byte by byte, because one
 * setting serves databases of all encodings.
 */
#include "postgres.h"

#include "parser/scansup.h"

#include "scheduler/patterns.h"

#define MAX_PARTS 3
#define ANY_TEXT (-1)

/* Bytes and ANY_TEXT, ended by 0. */
typedef struct Part
{
	int16 symbols[2 * NAMEDATALEN + 1];
} Part;

static const char *
skip_spaces(const char *text)
{
	while (scanner_isspace(*text))
		text++;
	return text;
}

static bool
ends_part(char byte)
{
	return byte == '.' || byte == ',' || scanner_isspace(byte);
}

/* Returns the text after the part, or NULL if it is invalid. */
static const char *
read_part(const char *text, Part *part)
{
	bool quoted = false;
	size_t length = 0;

	for (text = skip_spaces(text); *text != '\0' && (quoted || !ends_part(*text)); text++)
	{
		unsigned char byte = *text;

		if (byte == '"' && !(quoted && text[1] == '"'))
		{
			quoted = !quoted;
			continue;
		}
		if (byte == '"')
			text++;

		if (length == lengthof(part->symbols) - 1)
			return NULL;
		if (quoted)
			part->symbols[length++] = byte;
		else
			part->symbols[length++] = byte == '*' ? ANY_TEXT : pg_ascii_tolower(byte);
	}
	part->symbols[length] = 0;
	return quoted || length == 0 ? NULL : skip_spaces(text);
}

static bool
part_matches(const Part *part, const char *name)
{
	const int16 *symbol = part->symbols;
	const int16 *after_star = NULL;
	const char *star_end = NULL;

	while (*name != '\0')
	{
		if (*symbol == ANY_TEXT)
		{
			after_star = ++symbol;
			star_end = name;
		}
		else if (*symbol == (unsigned char) *name)
		{
			symbol++;
			name++;
		}
		else if (after_star == NULL)
			return false;
		else
		{
			/* Let the last star take one byte more. */
			symbol = after_star;
			name = ++star_end;
		}
	}
	while (*symbol == ANY_TEXT)
		symbol++;
	return *symbol == 0;
}

/* Returns the text after the pattern, or NULL if it is invalid. */
static const char *
try_pattern(const char *text, const char *const names[MAX_PARTS], bool *matches)
{
	Part parts[MAX_PARTS];
	int count = 0;

	text = read_part(text, &parts[count++]);
	while (text != NULL && *text == '.' && count < MAX_PARTS)
		text = read_part(text + 1, &parts[count++]);

	*matches = text != NULL;
	for (int i = 0; i < count && *matches; i++)
		*matches = part_matches(&parts[i], names[MAX_PARTS - count + i]);
	return text;
}

/* Returns whether the list is valid. */
static bool
search(const char *text, const char *const names[MAX_PARTS], bool *found)
{
	*found = false;
	if (patterns_are_empty(text))
		return true;

	for (;; text++)
	{
		bool matches;

		text = try_pattern(text, names, &matches);
		*found |= matches;
		if (text == NULL || *text != ',')
			return text != NULL && *text == '\0';
	}
}

bool
patterns_are_empty(const char *list)
{
	return *skip_spaces(list) == '\0';
}

bool
patterns_are_valid(const char *list)
{
	bool found;

	return search(list, (const char *[]){"", "", ""}, &found);
}

bool
patterns_match(const char *list, const char *database, const char *schema, const char *table)
{
	bool found;

	return search(list, (const char *[]){database, schema, table}, &found) && found;
}
