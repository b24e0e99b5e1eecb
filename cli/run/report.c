/*
 * report.c
 *	  Reads what a vacuum has yielded from the server's VERBOSE messages.
 *
 * Nothing else gives exact figures to any role on a stock server.  The messages may be
 * in any language, and only a superuser could change that.  So we know a message by
 * the function that raised it, and a figure by its line and its place in the line,
 * which no translation changes.
 *
 * That holds for the report of PostgreSQL 15 and later.  PostgreSQL 14 and VACUUM FULL
 * have a brief one, whose figures some translations put in another order.  Unless that
 * is in English, the removed rows are estimated from the table's counters.
 */
#include "postgres_fe.h"

#include "base/quantity.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/connection.h"
#include "run/report.h"

#define MOST_FIGURES 8

/* The engine's report is like stock's in English. */
#define ENGLISH_REPORT "finished vacuuming \""

/* The whole numbers in one line. */
typedef struct Line
{
	int64 figures[MOST_FIGURES];
	int count;
	bool has_percentage;
	bool names_horizon; /* relfrozenxid or relminmxid */
	bool names_wal;
} Line;

static bool
line_has(const char *line, size_t length, const char *word)
{
	const char *end = line + length;

	for (; (line = memchr(line, word[0], end - line)) != NULL; line++)
		if (strncmp(line, word, strlen(word)) == 0)
			return true;
	return false;
}

/* Moves the cursor to the next line.  A number with a fraction is passed over. */
static Line
read_line(const char **cursor)
{
	const char *text = *cursor;
	size_t length = strcspn(text, "\n");
	Line line = {
		.has_percentage = line_has(text, length, "%"),
		.names_horizon =
			line_has(text, length, "relfrozenxid") || line_has(text, length, "relminmxid"),
		.names_wal = line_has(text, length, "WAL"),
	};

	*cursor += length + (text[length] == '\n');
	while (*(text += strcspn(text, DIGITS "\n")) != '\0' && *text != '\n')
	{
		size_t digits = strspn(text, DIGITS);
		size_t fraction = text[digits] == '.' ? strspn(text + digits + 1, DIGITS) : 0;

		if (fraction == 0 && line.count < MOST_FIGURES)
			line.figures[line.count++] = strtoi64(text, NULL, 10);
		text += digits + (fraction > 0 ? 1 + fraction : 0);
	}
	return line;
}

/* Returns the text after "schema.name" if it begins with that, or else NULL. */
static const char *
skip_name(const char *text, const Table *table)
{
	size_t schema = strlen(table->schema);
	size_t name = strlen(table->name);

	if (strncmp(text, table->schema, schema) != 0 || text[schema] != '.' ||
		strncmp(text + schema + 1, table->name, name) != 0)
		return NULL;
	return text + schema + 1 + name;
}

/*
 * Finds the task whose name comes first in a message, and returns the text after that name.  Of
 * two that begin alike, the longer is meant.  A TOAST table belongs to the task before it.
 */
static const char *
follow_table(ReportReader *reader, const char *message, bool names_database)
{
	const char *prefix = names_database ? format("%s.", reader->task->database->name) : "";
	const char *start = strstr(message, prefix);
	const char *rest = NULL;

	start = start != NULL ? start + strlen(prefix) : message;
	for (const char *at = start; *at != '\0' && rest == NULL && (at == start || !names_database);
		 at++)
	{
		for (int i = 0; i < reader->batch->count; i++)
		{
			const char *after = skip_name(at, reader->batch->tasks[i]->table);

			if (after != NULL && (rest == NULL || after > rest))
			{
				rest = after;
				reader->task = reader->batch->tasks[i];
			}
		}
	}
	return rest != NULL ? rest : start;
}

/* The heading ends with the number of index scans, and may begin with the rest of a name. */
static bool
has_scanned_indexes(const char *heading)
{
	const char *end = heading + strcspn(heading, "\n");

	while (end > heading && strchr(DIGITS, end[-1]) == NULL)
		end--;
	for (; end > heading && strchr(DIGITS, end[-1]) != NULL; end--)
		if (end[-1] != '0')
			return true;
	return false;
}

/* After the line on rows come the rows on pinned pages, if there were any, and the cutoff. */
static void
read_cutoff(const char *cursor, Yield *yield)
{
	Line first = read_line(&cursor);
	Line second = read_line(&cursor);
	bool has_pinned = !second.has_percentage && !second.names_horizon;

	if (has_pinned)
		yield->pinned_rows += Max(first.figures[0], first.figures[1]);
	yield->cutoff = (uint32) (has_pinned ? second : first).figures[0];
}

/*
 * Queries prune dead rows too, and leave their line pointers.  The server does not
 * count those as removed rows, so we take the freed line pointers if they are more.
 */
static void
read_full_report(const ReportReader *reader, const char *cursor)
{
	Yield *yield = &reader->task->yield;
	bool has_freed = has_scanned_indexes(cursor);
	int percentages = 0;
	int64 wal_bytes = 0;
	int64 removed;
	Line pages;
	Line rows;

	read_line(&cursor);
	pages = read_line(&cursor);
	rows = read_line(&cursor);
	if (!pages.has_percentage || rows.count < 2 || rows.count > 3)
		return;

	/* Some releases of the Korean translation print nothing for zero removed rows. */
	removed = rows.count == 3 ? rows.figures[0] : 0;
	read_cutoff(cursor, yield);

	while (*cursor != '\0')
	{
		Line line = read_line(&cursor);

		if (line.has_percentage && ++percentages == 1 + reader->has_frozen_line && has_freed)
			removed = Max(removed, Max(line.figures[0], line.figures[1]));
		if (line.names_wal)
			wal_bytes = line.figures[2];
	}
	yield->removed_rows += removed;
	yield->kept_rows += rows.figures[rows.count - 1];
	yield->wal_bytes += wal_bytes;
	yield->is_reported = true;
}

/* Returns the number after the last occurrence of the words, or UNKNOWN. */
static int64
figure_after(const char *message, const char *words)
{
	int64 figure = UNKNOWN;

	for (; (message = strstr(message, words)) != NULL; message++)
		figure = strtoi64(message + strlen(words), NULL, 10);
	return figure;
}

static void
read_brief_report(ReportReader *reader, const char *message, const char *detail)
{
	const Table *table = reader->task->table;
	Yield *yield = &reader->task->yield;
	int64 removed = figure_after(message, "\": found ");
	Line kept = read_line(&detail);

	if (removed == UNKNOWN)
	{
		const Storage *storage = strstr(message, "pg_toast_") ? &table->toast : &table->heap;

		removed = Max(storage->dead_rows - kept.figures[0], 0);
		yield->is_estimate = true;
	}
	yield->removed_rows += Max(removed, reader->removed_items);
	yield->kept_rows += kept.figures[0];
	yield->cutoff = (uint32) kept.figures[1];
	yield->is_reported = true;
	reader->removed_items = 0;
}

/* Rows that an earlier try removed are gone, but those that it left will be counted again. */
ReportReader
begin_reports(const Server *server, const Batch *batch)
{
	for (int i = 0; i < batch->count; i++)
		batch->tasks[i]->yield.kept_rows = batch->tasks[i]->yield.pinned_rows = 0;
	return (ReportReader){batch, server->features.frozen_line, batch->tasks[0], .removed_items = 0};
}

void
read_report(ReportReader *reader, const PGresult *notice)
{
	const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
	const char *detail = PQresultErrorField(notice, PG_DIAG_MESSAGE_DETAIL);
	bool is_brief = field_is(notice, PG_DIAG_SOURCE_FUNCTION, "lazy_scan_heap") ||
					field_is(notice, PG_DIAG_SOURCE_FUNCTION, "copy_table_data");

	if (reader->task->table == NULL)
		return;
	if ((field_is(notice, PG_DIAG_SOURCE_FUNCTION, "heap_vacuum_rel") && strchr(message, '\n')) ||
		strncmp(message, ENGLISH_REPORT, strlen(ENGLISH_REPORT)) == 0)
		read_full_report(reader, follow_table(reader, message, true));
	else if (is_brief && detail == NULL)
		follow_table(reader, message, false);
	else if (is_brief)
		read_brief_report(reader, message, detail);
	else if (field_is(notice, PG_DIAG_SOURCE_FUNCTION, "lazy_vacuum_heap_rel"))
		reader->removed_items += Max(figure_after(message, "\": removed "), 0);
}
