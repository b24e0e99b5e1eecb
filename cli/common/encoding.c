/*
 * encoding.c
 *	  Converts between a database's own bytes and UTF-8.  The server does the
 *	  work, as only its own tables say what a name means to it.
 */
#include "postgres_fe.h"

#include "common/string.h"
#include "mb/pg_wchar.h"

#include "common/encoding.h"
#include "common/query.h"
#include "common/quote.h"
#include "common/scratch.h"

typedef struct Conversion
{
	const Server *server;
	PGconn *connection;
	const char *from;
	const char *to;
} Conversion;

static bool
is_needed(const Conversion *conversion)
{
	int from = pg_char_to_encoding(conversion->from);
	int to = pg_char_to_encoding(conversion->to);

	return from != to && from > PG_SQL_ASCII && to > PG_SQL_ASCII;
}

static const char *
encoding_of(const PGconn *connection)
{
	const char *name = PQparameterStatus(connection, "server_encoding");

	if (PQclientEncoding(connection) != PG_SQL_ASCII)
		return "UTF8";
	return name != NULL ? name : "SQL_ASCII";
}

/* A text that would come back as another gives null. */
static const char *
conversion_query(const Conversion *conversion, const char **texts, int count)
{
	PQExpBuffer list = scratch_buffer();

	for (int i = 0; i < count; i++)
	{
		appendPQExpBufferStr(list, i > 0 ? "," : "");
		for (const char *byte = texts[i]; *byte != '\0'; byte++)
			appendPQExpBuffer(list, "%02x", (unsigned char) *byte);
	}
	return format("SELECT CASE WHEN convert(converted, %2$s, %1$s) = original THEN converted END"
				  " FROM unnest(string_to_array('%3$s', ',')) WITH ORDINALITY AS t (hex, position),"
				  " decode(hex, 'hex') AS original, convert(original, %1$s, %2$s) AS converted"
				  " ORDER BY position",
				  sql_literal(conversion->from), sql_literal(conversion->to), list->data);
}

static const char *
read_bytes(const char *escaped)
{
	size_t length;
	unsigned char *bytes = must_have(PQunescapeBytea((const unsigned char *) escaped, &length));
	char *text = memcpy(scratch_zeroed(length + 1), bytes, length);

	PQfreemem(bytes);
	return text;
}

/* One text without an equivalent fails the whole query, so halves are tried until it is alone. */
static void
convert_texts(const Conversion *conversion, const char **texts, int count)
{
	const char *error;
	PGresult *result = run_query(conversion->server, conversion->connection,
								 conversion_query(conversion, texts, count), &error);

	for_each_row(row, result)
	{
		const char *converted = next_text(&row);

		if (converted != NULL)
			texts[row.number] = read_bytes(converted);
	}
	if (result == NULL && count > 1 && PQstatus(conversion->connection) == CONNECTION_OK)
	{
		convert_texts(conversion, texts, count / 2);
		convert_texts(conversion, texts + count / 2, count - count / 2);
	}
}

static int
compare_names(const void *left, const void *right)
{
	return strcmp(**(const char **const *) left, **(const char **const *) right);
}

void
decode_names(const Server *server, PGconn *connection, const char **names[], int count)
{
	Conversion conversion = {server, connection, encoding_of(connection), "UTF8"};
	const char ***foreign = NULL;
	const char **distinct = NULL;
	int *positions;
	int foreign_count = 0;
	int distinct_count = 0;

	/* The server has no conversion from MULE_INTERNAL to UTF-8. */
	if (!is_needed(&conversion) || pg_char_to_encoding(conversion.from) == PG_MULE_INTERNAL)
		return;
	for (int i = 0; i < count; i++)
		if (!pg_is_ascii(*names[i]))
			*append_item(foreign, foreign_count) = names[i];
	if (foreign_count == 0)
		return;

	/* A schema's name is there once for each of its tables. */
	qsort(foreign, foreign_count, sizeof(*foreign), compare_names);
	positions = scratch_zeroed(foreign_count * sizeof(int));
	for (int i = 0; i < foreign_count; i++)
	{
		if (i == 0 || strcmp(*foreign[i], *foreign[i - 1]) != 0)
			*append_item(distinct, distinct_count) = *foreign[i];
		positions[i] = distinct_count - 1;
	}
	convert_texts(&conversion, distinct, distinct_count);
	for (int i = 0; i < foreign_count; i++)
		if (strcmp(*foreign[i], distinct[positions[i]]) != 0)
			*foreign[i] = distinct[positions[i]];
}

const char *
decode_text(const Server *server, PGconn *connection, const char *text)
{
	Conversion conversion = {server, connection, encoding_of(connection), "UTF8"};

	if (text == NULL || pg_is_ascii(text) || !is_needed(&conversion))
		return text;
	if (PQtransactionStatus(connection) != PQTRANS_IDLE ||
		PQpipelineStatus(connection) != PQ_PIPELINE_OFF)
		conversion.connection = server->connection;
	convert_texts(&conversion, &text, 1);
	return text;
}

const char *
encode_typed(const Server *server, PGconn *connection, const char *text)
{
	Conversion conversion = {server, connection, "UTF8", encoding_of(connection)};

	if (!pg_is_ascii(text) && is_needed(&conversion))
		convert_texts(&conversion, &text, 1);
	return text;
}
