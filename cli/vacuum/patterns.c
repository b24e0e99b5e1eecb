/*
 * patterns.c
 *	  Patterns of names, in the language of psql and pg_amcheck.
 */
#include "postgres_fe.h"

#include "common/logging.h"
#include "fe_utils/string_utils.h"
#include "mb/pg_wchar.h"

#include "base/fail.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "client/encoding.h"
#include "vacuum/patterns.h"

static int
count_unquoted(const char *text, const char *characters)
{
	bool is_quoted = false;
	int count = 0;

	for (; *text != '\0'; text++)
	{
		is_quoted ^= *text == '"';
		count += !is_quoted && strchr(characters, *text) != NULL;
	}
	return count;
}

bool
has_wildcards(const char *text)
{
	return count_unquoted(text, "*?+|[({\\") > 0;
}

int
count_name_parts(const char *text)
{
	return count_unquoted(text, ".") + 1;
}

/* The parts count from the right, so that a pattern without a schema matches in any. */
static const char *
condition_for_bytes(const char *bytes, int encoding, PatternKind kind)
{
	static const char *const columns[PATTERN_TABLE + 1][PATTERN_TABLE] = {
		[PATTERN_DATABASE] = {"d.datname"},
		[PATTERN_SCHEMA] = {"n.nspname", "current_database()"},
		[PATTERN_TABLE] = {"c.relname", "n.nspname", "current_database()"},
	};
	PQExpBuffer parts[PATTERN_TABLE] = {0};
	PQExpBuffer condition = scratch_buffer();
	int dots;

	if (pg_encoding_verifymbstr(encoding, bytes, (int) strlen(bytes)) != strlen(bytes))
		return "false";
	for (int i = 0; i < kind; i++)
		parts[i] = scratch_buffer();
	patternToSQLRegex(encoding, parts[2], parts[1], parts[0], bytes, false, false, &dots);

	for (int i = 0; i < kind && i <= dots; i++)
	{
		/* A buffer that could not grow is empty, and an empty expression matches every name. */
		if (parts[i]->len == 0)
			out_of_memory();
		appendPQExpBuffer(condition, "%s%s ~ %s", i > 0 ? " AND " : "", columns[kind][i],
						  sql_bytes(parts[i]->data));
	}

	/* As after -d, a database's name needs no quotes for its capitals. */
	if (kind == PATTERN_DATABASE)
		appendPQExpBuffer(condition, " OR d.datname = %s", sql_bytes(bytes));
	return condition->data;
}

/* Tries the unconverted text too, as applications often store UTF-8 in other databases. */
const char *
pattern_condition(PGconn *connection, const char *text, PatternKind kind)
{
	const char *name = PQparameterStatus(connection, "server_encoding");
	int encoding = Max(pg_char_to_encoding(name != NULL ? name : ""), PG_SQL_ASCII);
	const char *encoded = encode_typed(connection, text);

	return format("(%s OR %s)", condition_for_bytes(encoded, encoding, kind),
				  encoded != text ? condition_for_bytes(text, encoding, kind) : "false");
}

/* One command may serve many servers, and not each of them has all that it excludes. */
void
report_idle_exclusion(const char *option, const char *text, bool is_fatal, bool quiet)
{
	const char *message = format("%s=%s matches nothing", option, printable(text));

	if (is_fatal)
		fail(message,
			 "With --full that is an error, since it might rewrite what was to be spared.");
	if (!quiet)
		pg_log_warning("%s", message);
}
