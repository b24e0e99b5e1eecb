/*
 * json_writer.c
 *	  Writes JSON to standard output, with null for what is unknown.
 */
#include "postgres_fe.h"

#include "base/json_writer.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"

static bool needs_comma;
static int depth;

void
put_json(const char *key, const char *json)
{
	if (needs_comma)
		putchar(',');
	if (key != NULL)
		printf("\"%s\":", key);
	fputs(json, stdout);
	needs_comma = true;
}

void
json_begin(const char *key, const char *bracket)
{
	needs_comma &= depth++ > 0;
	put_json(key, bracket);
	needs_comma = false;
}

void
json_end(const char *bracket)
{
	fputs(bracket, stdout);
	depth--;
	needs_comma = true;
}

void
put_text(const char *key, const char *text)
{
	put_json(key, text != NULL ? json_string(text) : "null");
}

void
put_flag(const char *key, bool flag)
{
	put_json(key, flag ? "true" : "false");
}

/* An age is always known, and may be negative if the catalog is damaged. */
void
put_age(const char *key, int64 age)
{
	put_json(key, format(INT64_FORMAT, age));
}

void
put_count(const char *key, int64 count)
{
	put_json(key, count == UNKNOWN ? "null" : format(INT64_FORMAT, count));
}

void
put_real(const char *key, double value)
{
	put_json(key, value < 0 ? "null" : format("%.3f", value));
}

void
put_null(const char *key)
{
	put_json(key, "null");
}
