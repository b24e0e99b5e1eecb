/*
 * lookup.c
 *	  What the names that the user gave mean in one database.
 *
 * The value of --table, --schema or --exclude-schema is a name as in SQL if anything
 * has that name, and only otherwise a pattern.
 *
 * No table is locked for this.  Partitions come from pg_inherits, because
 * pg_partition_tree would lock them all.
 */
#include "postgres_fe.h"

#include "catalog/pg_class_d.h"
#include "common/logging.h"
#include "mb/pg_wchar.h"

#include "base/fail.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/encoding.h"
#include "client/query.h"
#include "client/rows.h"
#include "vacuum/lookup.h"

NameResults
begin_name_results(const VacuumSettings *settings)
{
	return (NameResults){
		scratch_zeroed(settings->tables.count * sizeof(NameResult)),
		scratch_zeroed(settings->schemas.count * sizeof(NameResult)),
		scratch_zeroed(settings->excluded_schemas.count * sizeof(NameResult)),
		scratch_zeroed(settings->excluded_tables.count * sizeof(NameResult)),
	};
}

/*
 * Returns InvalidOid if nothing has the name.  The lookup must run under the user's
 * own search_path, so everything else in the query is qualified.
 */
static Oid
look_up_bytes(const Lookup *lookup, const char *function, const char *bytes, const char **error)
{
	const char *encoding = PQparameterStatus(lookup->connection, "server_encoding");
	int length = (int) strlen(bytes);
	int64 oid;
	Row row;

	if (encoding != NULL &&
		pg_encoding_verifymbstr(pg_char_to_encoding(encoding), bytes, length) != length)
		return InvalidOid;
	row = first_row(run_statement(
		lookup->server, lookup->connection,
		format("SELECT pg_catalog.%s(%s)::pg_catalog.oid", function, sql_bytes(bytes)), error));
	oid = row.result != NULL ? next_number(&row) : UNKNOWN;
	return oid != UNKNOWN ? oid : InvalidOid;
}

/* Tries the unconverted text too, as applications often store UTF-8 in other databases. */
static Oid
look_up_text(const Lookup *lookup, const char *function, const char *text, const char **error)
{
	const char *encoded = encode_typed(lookup->connection, text);
	Oid oid = look_up_bytes(lookup, function, encoded, error);

	return OidIsValid(oid) || encoded == text ? oid : look_up_bytes(lookup, function, text, error);
}

static void
fail_name(const Lookup *lookup, const GivenName *name, NameResult *result, const char *cause)
{
	pg_log_error("could not look up %s in database %s: %s", printable(name->text),
				 shown_identifier(lookup->database->name), cause);
	result->has_failed = true;
}

/* to_regclass accepts a comma in an unquoted name, so what looks like a list may be one name. */
static Oid
look_up_name(const Lookup *lookup, PatternKind kind, const GivenName *name, const char **error)
{
	const char *function = kind == PATTERN_TABLE ? "to_regclass" : "to_regnamespace";
	Oid oid = InvalidOid;

	if (name->whole_list != NULL)
		oid = look_up_text(lookup, function, name->whole_list, error);
	*error = NULL;
	return OidIsValid(oid) ? oid : look_up_text(lookup, function, name->text, error);
}

static bool
has_wildcard_names(const GivenNames *names)
{
	for (int i = 0; i < names->count; i++)
		if (has_wildcards(names->items[i].text))
			return true;
	return false;
}

bool
has_any_wildcards(const VacuumSettings *settings)
{
	return has_wildcard_names(&settings->tables) || has_wildcard_names(&settings->schemas) ||
		   has_wildcard_names(&settings->excluded_schemas);
}

static void
mark_literal(const Lookup *lookup, PatternKind kind, const GivenNames *names, NameResult *results)
{
	const char *error;

	for (int i = 0; i < names->count; i++)
		results[i].is_literal |= has_wildcards(names->items[i].text) &&
								 OidIsValid(look_up_name(lookup, kind, &names->items[i], &error));
}

void
find_literal_names(const Lookup *lookup, const NameResults *results)
{
	mark_literal(lookup, PATTERN_TABLE, &lookup->settings->tables, results->tables);
	mark_literal(lookup, PATTERN_SCHEMA, &lookup->settings->schemas, results->schemas);
	mark_literal(lookup, PATTERN_SCHEMA, &lookup->settings->excluded_schemas,
				 results->excluded_schemas);
}

/* Returns the OIDs that a query gives for a name, each after a comma. */
static const char *
collect_matches(const Lookup *lookup, const char *sql, const GivenName *name, NameResult *result)
{
	PQExpBuffer oids = scratch_buffer();
	const char *error;
	PGresult *matches = run_query(lookup->server, lookup->connection, sql, &error);

	if (matches == NULL)
		fail_name(lookup, name, result, error);
	for_each_row(row, matches) appendPQExpBuffer(oids, ",%s", next_text(&row));
	result->was_found |= oids->len > 0;
	return oids->data;
}

static const char *
matches_query(const Lookup *lookup, PatternKind kind, const GivenName *name)
{
	const char *condition = pattern_condition(lookup->connection, name->text, kind);

	if (kind == PATTERN_SCHEMA)
		return format("SELECT oid FROM pg_namespace n WHERE %s", condition);
	return format("SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
				  " WHERE relkind IN ('r', 'm', 'p'%s) AND relpersistence <> 't' AND %s",
				  wants_analysis(lookup->settings) ? ", 'f'" : "", condition);
}

/* Returns the OIDs, each after a comma.  A name that begins with a database's is a pattern too. */
static const char *
resolve_name(const Lookup *lookup, PatternKind kind, const GivenName *name, NameResult *result)
{
	const char *error;
	Oid oid = look_up_name(lookup, kind, name, &error);
	int parts = count_name_parts(name->text);

	result->was_found |= OidIsValid(oid);
	if (OidIsValid(oid))
		return format(",%u", oid);
	if (!result->is_literal && (parts == kind || (parts < kind && has_wildcards(name->text))))
		return collect_matches(lookup, matches_query(lookup, kind, name), name, result);
	if (error != NULL)
		fail_name(lookup, name, result, error);
	return "";
}

/* Takes OIDs that each follow a comma. */
static const char *
oid_array(const char *oids)
{
	return format("'{%s}'::oid[]", oids + (oids[0] == ','));
}

const char *
look_up_excluded_tables(const Lookup *lookup, NameResult *results)
{
	const GivenNames *tables = &lookup->settings->excluded_tables;
	PQExpBuffer oids = scratch_buffer();

	for (int i = 0; i < tables->count; i++)
	{
		const char *sql =
			format("WITH RECURSIVE family (oid) AS (%s UNION SELECT inhrelid FROM family"
				   " JOIN pg_inherits ON inhparent = oid) TABLE family",
				   matches_query(lookup, PATTERN_TABLE, &tables->items[i]));

		appendPQExpBufferStr(oids, collect_matches(lookup, sql, &tables->items[i], &results[i]));
	}
	return with_linked_tables(&lookup->reach, oid_array(oids->data));
}

const char *
look_up_schemas(const Lookup *lookup, const GivenNames *schemas, NameResult *results)
{
	PQExpBuffer oids = scratch_buffer();

	for (int i = 0; i < schemas->count; i++)
		appendPQExpBufferStr(oids,
							 resolve_name(lookup, PATTERN_SCHEMA, &schemas->items[i], &results[i]));
	return oid_array(oids->data);
}

/* Returns why there is nothing to do for a relation of this kind, or NULL. */
static const char *
reason_to_skip(const VacuumSettings *settings, int kind)
{
	switch (kind)
	{
		case RELKIND_RELATION:
		case RELKIND_MATVIEW:
		case RELKIND_PARTITIONED_TABLE:
		case RELKIND_TOASTVALUE:
			return NULL;
		case RELKIND_FOREIGN_TABLE:
			return wants_analysis(settings) ? NULL : "a foreign table can only be analyzed";
		case RELKIND_VIEW:
			return "it is a view";
		case RELKIND_SEQUENCE:
			return "it is a sequence";
		case RELKIND_INDEX:
		case RELKIND_PARTITIONED_INDEX:
			return "it is an index, which is vacuumed with its table";
		default:
			return "it is not a table";
	}
}

/*
 * Lists tables and their descendants.  A TOAST table is replaced by its owner,
 * except with --full, which would rewrite a table that was not named, and with
 * --no-process-toast, which would skip the one that was.  Children by inheritance
 * are included where that server's VACUUM would include them, and so are this
 * server's shards and chunks of any of these.
 */
static const char *
family_query(const Lookup *lookup, const char *roots)
{
	const VacuumSettings *settings = lookup->settings;

	return format(
		"WITH RECURSIVE family (oid, is_root) AS (SELECT unnest(%1$s), true"
		" UNION SELECT c.oid, false FROM family JOIN pg_inherits ON inhparent = family.oid"
		" JOIN pg_class c ON c.oid = inhrelid AND NOT inhdetachpending%2$s)"
		" SELECT oid, coalesce(is_root, false), relkind,"
		" relpersistence = 't', CASE WHEN relkind = 't' AND %3$s"
		" THEN (SELECT o.oid FROM pg_class o WHERE o.reltoastrelid = c.oid) END"
		" FROM (SELECT DISTINCT unnest(%4$s)) AS member (oid)"
		" LEFT JOIN family USING (oid) JOIN pg_class c USING (oid)",
		oid_array(roots), lookup->server->features.only ? "" : " AND c.relispartition",
		settings->full || settings->no_process_toast ? "false" : "true",
		with_linked_tables(&lookup->reach, "ARRAY(SELECT oid FROM family)"));
}

static WordList
encode_columns(const Lookup *lookup, Oid table, WordList typed)
{
	WordList columns = {0};

	for (int i = 0; i < typed.count; i++)
	{
		const char *column = encode_typed(lookup->connection, typed.items[i]);
		const char *error;

		if (column != typed.items[i] &&
			PQntuples(run_query(lookup->server, lookup->connection,
								format("SELECT FROM pg_attribute WHERE attrelid = %u"
									   " AND attname = (parse_ident(%s))[1]",
									   table, sql_bytes(column)),
								&error)) == 0)
			column = typed.items[i];
		*append_item(columns.items, columns.count) = column;
	}
	return columns;
}

static void
add_family(Lookup *lookup, const GivenName *name, NameResult *result, const char *roots)
{
	WordList columns = encode_columns(lookup, atooid(roots + 1), name->columns);
	const char *error;
	PGresult *family =
		run_query(lookup->server, lookup->connection, family_query(lookup, roots), &error);

	if (family == NULL)
		fail_name(lookup, name, result, error);
	for_each_row(row, family)
	{
		Oid oid = next_number(&row);
		bool is_root = next_flag(&row);
		const char *unfit = reason_to_skip(lookup->settings, next_text(&row)[0]);
		bool is_temporary = next_flag(&row);
		int64 owner = next_number(&row);

		if (unfit == NULL && is_temporary)
		{
			unfit = "only its own session can reach a temporary table";
			result->has_failed |= is_root;
		}
		if (unfit == NULL)
			*append_item(lookup->named, lookup->named_count) =
				(Named){owner != UNKNOWN ? owner : oid, columns};
		else if (is_root)
			pg_log_warning("skipped %s in database %s: %s", printable(name->text),
						   shown_identifier(lookup->database->name), unfit);
	}
}

static int
compare_named(const void *left, const void *right)
{
	Oid a = ((const Named *) left)->oid;
	Oid b = ((const Named *) right)->oid;

	return (a > b) - (a < b);
}

const char *
look_up_tables(Lookup *lookup, const GivenNames *tables, NameResult *results)
{
	PQExpBuffer oids = scratch_buffer();

	for (int i = 0; i < tables->count; i++)
	{
		const char *roots = resolve_name(lookup, PATTERN_TABLE, &tables->items[i], &results[i]);

		if (roots[0] != '\0')
			add_family(lookup, &tables->items[i], &results[i], roots);
	}
	if (lookup->named_count > 0)
		qsort(lookup->named, lookup->named_count, sizeof(Named), compare_named);
	for (int i = 0; i < lookup->named_count; i++)
		appendPQExpBuffer(oids, ",%u", lookup->named[i].oid);
	return oid_array(oids->data);
}

static int
compare_words(const void *left, const void *right)
{
	return strcmp(*(const char *const *) left, *(const char *const *) right);
}

/* Each column is listed once, because the server refuses one that is named twice. */
static const char *
column_list(WordList columns)
{
	PQExpBuffer list = scratch_buffer();

	qsort(columns.items, columns.count, sizeof(char *), compare_words);
	for (int i = 0; i < columns.count; i++)
		if (i == 0 || strcmp(columns.items[i], columns.items[i - 1]) != 0)
			appendPQExpBuffer(list, "%s%s", i > 0 ? ", " : "", columns.items[i]);
	return format("(%s)", list->data);
}

const char *
named_columns(const Lookup *lookup, Oid table)
{
	const Named *end = lookup->named + lookup->named_count;
	const Named key = {.oid = table};
	const Named *found = NULL;
	WordList columns = {0};

	if (lookup->named_count > 0)
		found = bsearch(&key, lookup->named, lookup->named_count, sizeof(Named), compare_named);
	if (found == NULL)
		return "";
	while (found > lookup->named && found[-1].oid == table)
		found--;
	for (; found < end && found->oid == table; found++)
	{
		if (found->columns.count == 0)
			return "";
		for (int i = 0; i < found->columns.count; i++)
			*append_item(columns.items, columns.count) = found->columns.items[i];
	}
	return columns.count > 0 ? column_list(columns) : "";
}

typedef struct NameCounts
{
	int found;
	int missing;
	int failed; /* and reported already */
} NameCounts;

static void
check_list(const GivenNames *names, const NameResult *results, const char *kind, NameCounts *counts)
{
	for (const NameResult *result = results; result < results + names->count; result++)
	{
		counts->found += result->was_found;
		counts->failed += result->has_failed;
		if (result->was_found || result->has_failed)
			continue;
		pg_log_error("there is no %s %s", kind, printable(names->items[result - results].text));
		counts->missing++;
	}
}

/* An excluded schema that was not found is fatal, since we would process what it was to spare. */
bool
check_names(const VacuumSettings *settings, const NameResults *results, const Omissions *omissions)
{
	NameCounts wanted = {0};
	NameCounts excluded = {0};

	check_list(&settings->tables, results->tables, "table", &wanted);
	check_list(&settings->schemas, results->schemas, "schema", &wanted);
	check_list(&settings->excluded_schemas, results->excluded_schemas, "schema", &excluded);
	for (int i = 0; i < settings->excluded_tables.count; i++)
	{
		const NameResult *result = &results->excluded_tables[i];

		excluded.failed += result->has_failed;
		if (!result->has_failed && !result->was_found)
			report_idle_exclusion("--exclude-table", settings->excluded_tables.items[i].text,
								  settings->full, settings->quiet);
	}
	if (wanted.missing + excluded.missing > 0)
		pg_log_error_hint("Names are read as in SQL, so capitals and spaces need double quotes.");
	if (excluded.missing + excluded.failed > 0 ||
		(wanted.found == 0 && wanted.missing + wanted.failed > 0))
	{
		/* The name may be in a database that could not be read. */
		warn_of_omissions(omissions);
		exit(EXIT_FAILED);
	}
	return wanted.missing + wanted.failed == 0;
}
