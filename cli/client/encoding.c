/*
 * encoding.c
 *	  Converts between a database's own bytes and UTF-8.  The server does the
 *	  work, as only its own tables say what a name means to it.
 */
#include "postgres_fe.h"

#include "common/string.h"
#include "lib/qunique.h"
#include "mb/pg_wchar.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/compat.h"
#include "client/encoding.h"
#include "client/rows.h"

typedef struct Conversion
{
	PGconn *connection;
	const char *from;
	const char *to;
} Conversion;

static bool
is_needed(const Conversion *conversion)
{
	int from = pg_char_to_encoding(conversion->from);
	int to = pg_char_to_encoding(conversion->to);

	/* The server has no conversion between MULE_INTERNAL and UTF-8. */
	return from != to && from > PG_SQL_ASCII && to > PG_SQL_ASCII && from != PG_MULE_INTERNAL &&
		   to != PG_MULE_INTERNAL;
}

static const char *
encoding_of(const PGconn *connection)
{
	const char *name = PQparameterStatus(connection, "server_encoding");

	return name != NULL ? name : "SQL_ASCII";
}

bool
is_in_utf8(const PGconn *connection)
{
	return pg_char_to_encoding(encoding_of(connection)) == PG_UTF8;
}

/* The query gives null for a text that would not convert back to the same bytes. */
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

/*
 * A single text that cannot be converted fails the whole query.  So after a failure
 * we try each half, until that text is alone and is left as it is.
 */
static void
convert_texts(const Conversion *conversion, const char **texts, int count)
{
	PGresult *result = NULL;

	send_query(conversion->connection, conversion_query(conversion, texts, count));
	if (await_reply(conversion->connection, &result, FOREVER) != WAIT_READY)
		hang_up(conversion->connection);
	if (PQresultStatus(scratch_result(result)) != PGRES_TUPLES_OK)
		result = NULL;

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
compare_texts(const void *left, const void *right)
{
	return strcmp(*(const char *const *) left, *(const char *const *) right);
}

/*
 * A name that could not be converted may have the same bytes as the converted form
 * of another.  Then that other name is left unconverted too, because two tables
 * with equal labels would make Prometheus reject all the metrics.
 */
static void
keep_names_apart(const char **originals, const char **decoded, int count)
{
	for (bool changed = true; changed;)
	{
		changed = false;
		for (int i = 0; i < count; i++)
		{
			const char *const *twin =
				bsearch(&decoded[i], originals, count, sizeof(*originals), compare_texts);

			if (decoded[i] == originals[i] || twin == NULL || decoded[twin - originals] != *twin)
				continue;
			decoded[i] = originals[i];
			changed = true;
		}
	}
}

void
decode_names(PGconn *connection, const char **names[], int count)
{
	Conversion conversion = {connection, encoding_of(connection), "UTF8"};
	const char **originals = NULL;
	const char **decoded;
	int original_count = 0;

	if (!is_needed(&conversion))
		return;
	for (int i = 0; i < count; i++)
		if (!pg_is_ascii(*names[i]))
			*append_item(originals, original_count) = *names[i];
	if (original_count == 0)
		return;

	/* Each name is converted once, though a schema's name comes with each of its tables. */
	qsort(originals, original_count, sizeof(*originals), compare_texts);
	original_count = (int) qunique(originals, original_count, sizeof(*originals), compare_texts);

	decoded = scratch_zeroed(original_count * sizeof(*decoded));
	memcpy(decoded, originals, original_count * sizeof(*decoded));
	convert_texts(&conversion, decoded, original_count);
	keep_names_apart(originals, decoded, original_count);
	for (int i = 0; i < count; i++)
	{
		const char *const *found =
			bsearch(names[i], originals, original_count, sizeof(*originals), compare_texts);

		if (found != NULL)
			*names[i] = decoded[found - originals];
	}
}

const char *
decode_text(const Server *server, PGconn *connection, const char *text)
{
	Conversion conversion = {connection, encoding_of(connection), "UTF8"};
	const char *error;

	if (text == NULL || pg_is_ascii(text) || !is_needed(&conversion))
		return text;
	if (PQtransactionStatus(connection) != PQTRANS_IDLE ||
		PQpipelineStatus(connection) != PQ_PIPELINE_OFF)
		conversion.connection =
			server != NULL ? cluster_connection(unconstify(Server *, server), &error) : NULL;
	if (conversion.connection != NULL)
		convert_texts(&conversion, &text, 1);
	return text;
}

const char *
encode_typed(PGconn *connection, const char *text)
{
	const char *declared = getenv("PGCLIENTENCODING");
	Conversion conversion = {connection, "UTF8", encoding_of(connection)};

	if (declared != NULL && pg_char_to_encoding(declared) >= 0)
		conversion.from = declared;
	if (!pg_is_ascii(text) && is_needed(&conversion))
		convert_texts(&conversion, &text, 1);
	return text;
}
