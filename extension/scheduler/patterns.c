/*
 * patterns.c
 *	  Lists of table name patterns.
 *
 * A pattern is [[database.]schema.]table, and a missing part matches anything.
 * As in psql, * stands for any text and letters are folded to lower case, both
 * except within double quotes.  Names are compared byte by byte, because one
 * setting serves databases of all encodings.
 *
 * Spare commas in a list mean nothing.  But a list of nothing else is invalid:
 * it is what a script makes of empty variables, and an empty list of tables to
 * include would stand for all of them.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "parser/scansup.h"

#include "scheduler/patterns.h"

#define ANY_TEXT (-1)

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
read_part(const char *text, PatternPart *part)
{
	bool quoted = false;
	size_t length = 0;

	*part = (PatternPart){0};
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
	return quoted || length == 0 ? NULL : skip_spaces(text);
}

/*
 * Whether the name is what the server keeps of a part that is too long for a name.
 * The server cuts before the first character that does not fit.
 */
static bool
is_cut_from(const PatternPart *part, const char *name)
{
	size_t length = strlen(name);
	size_t end = length;

	if (length < NAMEDATALEN - MAX_MULTIBYTE_CHAR_LEN)
		return false;
	for (size_t i = 0; i < length; i++)
		if (part->symbols[i] != (unsigned char) name[i])
			return false;
	while (end < NAMEDATALEN - 1 && part->symbols[end] >= HIGHBIT)
		end++;
	return end == NAMEDATALEN - 1 && part->symbols[end] > 0;
}

static bool
part_matches(const PatternPart *part, const char *name)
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

bool
pattern_matches(const Pattern *pattern, const char *database, const char *schema, const char *table)
{
	const char *const names[PATTERN_MAX_PARTS] = {database, schema, table};

	for (int i = 1; i <= pattern->part_count; i++)
	{
		const PatternPart *part = &pattern->parts[pattern->part_count - i];
		const char *name = names[PATTERN_MAX_PARTS - i];

		if (!part_matches(part, name) && !is_cut_from(part, name))
			return false;
	}
	return true;
}

bool
pattern_has_table_wildcard(const Pattern *pattern)
{
	for (const int16 *symbol = pattern->parts[pattern->part_count - 1].symbols; *symbol != 0;
		 symbol++)
		if (*symbol == ANY_TEXT)
			return true;
	return false;
}

/* Whether one of its parts begins with this very text. */
bool
pattern_spells_out(const Pattern *pattern, const char *prefix)
{
	for (int i = 0; i < pattern->part_count; i++)
	{
		size_t same = 0;

		while (prefix[same] != '\0' && pattern->parts[i].symbols[same] == prefix[same])
			same++;
		if (prefix[same] == '\0')
			return true;
	}
	return false;
}

/*
 * Reads the next pattern, and moves *text past it.  Returns false at the end of
 * the list, or at a mistake, in which case it also sets *text to NULL.
 */
static bool
read_pattern(const char **text, Pattern *pattern)
{
	const char *rest = *text;

	while (*rest == ',' || scanner_isspace(*rest))
		rest++;
	if (*rest == '\0')
		return false;

	pattern->text = rest;
	pattern->part_count = 0;
	rest = read_part(rest, &pattern->parts[pattern->part_count++]);
	while (rest != NULL && *rest == '.' && pattern->part_count < PATTERN_MAX_PARTS)
		rest = read_part(rest + 1, &pattern->parts[pattern->part_count++]);

	*text = rest != NULL && (*rest == ',' || *rest == '\0') ? rest : NULL;
	if (*text == NULL)
		return false;

	while (scanner_isspace(rest[-1]))
		rest--;
	pattern->length = (int) (rest - pattern->text);
	return true;
}

bool
patterns_are_valid(const char *list)
{
	bool has_substance = *skip_spaces(list) == '\0';
	Pattern pattern;

	while (read_pattern(&list, &pattern))
		has_substance = true;
	return list != NULL && has_substance;
}

/* For an invalid list, this returns the patterns before the mistake. */
List *
patterns_parse(const char *list)
{
	List *patterns = NIL;
	Pattern pattern;

	while (read_pattern(&list, &pattern))
		patterns = lappend(patterns, memcpy(palloc(sizeof(Pattern)), &pattern, sizeof(Pattern)));
	return patterns;
}

bool
patterns_match(const char *list, const char *database, const char *schema, const char *table)
{
	Pattern pattern;

	while (read_pattern(&list, &pattern))
		if (pattern_matches(&pattern, database, schema, table))
			return true;
	return false;
}
