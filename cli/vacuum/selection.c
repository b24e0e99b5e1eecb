/*
 * selection.c
 *	  Finds the tables that the user means, each once, and puts them in order.
 *
 * No table is locked for this.  Partitions come from pg_inherits, because
 * pg_partition_tree would lock them all.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "common/query.h"
#include "common/queue.h"
#include "common/quote.h"
#include "common/scratch.h"
#include "common/units.h"
#include "vacuum/vacuum.h"

/* A table that --table leads to. */
typedef struct Named
{
	Oid oid;
	const char *columns;
} Named;

typedef struct NamedList
{
	Named *items;
	int count;
} NamedList;

/* Uses the user's own search_path, so all else is qualified.  Gives 0 if there is none. */
static Oid
resolve_name(const Server *server, PGconn *connection, const char *function, const GivenName *name)
{
	const char *error;
	Row row = first_row(run_statement(
		server, connection,
		format("SELECT pg_catalog.%s(%s)::pg_catalog.oid", function, sql_literal(name->text)),
		&error));
	int64 oid;

	if (row.result == NULL)
	{
		pg_log_error("could not look up %s: %s", printable(name->text), error);
		return InvalidOid;
	}
	oid = next_number(&row);
	return oid != UNKNOWN ? oid : InvalidOid;
}

static const char *
schema_oids(const Server *server, PGconn *connection, GivenNames *schemas)
{
	PQExpBuffer oids = scratch_buffer();

	for (int i = 0; i < schemas->count; i++)
	{
		Oid oid = resolve_name(server, connection, "to_regnamespace", &schemas->items[i]);

		schemas->items[i].was_found |= OidIsValid(oid);
		appendPQExpBuffer(oids, "%s%u", i > 0 ? "," : "", oid);
	}
	return format("'{%s}'::oid[]", oids->data);
}

/*
 * A TOAST table stands for its owner.  Children by inheritance are included
 * where that server's VACUUM would include them.
 */
static const char *
family_query(const Server *server, Oid root)
{
	return format("WITH RECURSIVE family (oid) AS (SELECT oid FROM pg_class"
				  " WHERE %u IN (oid, nullif(reltoastrelid, 0))"
				  " AND relkind IN ('r', 'm', 'p') AND relpersistence <> 't'"
				  " UNION SELECT c.oid FROM family JOIN pg_inherits ON inhparent = family.oid"
				  " JOIN pg_class c ON c.oid = inhrelid%s) TABLE family",
				  root, server->features.only ? "" : " AND c.relispartition");
}

static int
compare_named(const void *left, const void *right)
{
	Oid a = ((const Named *) left)->oid;
	Oid b = ((const Named *) right)->oid;

	return (a > b) - (a < b);
}

static const char *
table_oids(const Server *server, PGconn *connection, GivenNames *tables, NamedList *named)
{
	PQExpBuffer oids = scratch_buffer();

	for (GivenName *name = tables->items; name < tables->items + tables->count; name++)
	{
		Oid root = resolve_name(server, connection, "to_regclass", name);
		const char *error;

		for_each_row(row, run_query(server, connection, family_query(server, root), &error))
		{
			Oid oid = next_number(&row);

			*append_item(named->items, named->count) = (Named){oid, name->columns};
			appendPQExpBuffer(oids, "%s%u", oids->len > 0 ? "," : "", oid);
			name->was_found = true;
		}
	}
	if (named->count > 0)
		qsort(named->items, named->count, sizeof(Named), compare_named);
	return format("'{%s}'::oid[]", oids->data);
}

/* A table that is named twice with different columns gets all of them analyzed. */
static const char *
find_columns(const NamedList *named, Oid oid)
{
	const Named *end = named->items + named->count;
	const Named *found = NULL;

	if (named->count > 0)
		found =
			bsearch(&(Named){.oid = oid}, named->items, named->count, sizeof(Named), compare_named);
	if (found == NULL)
		return "";
	while (found > named->items && found[-1].oid == oid)
		found--;
	for (const Named *other = found; other < end && other->oid == oid; other++)
		if (strcmp(other->columns, found->columns) != 0)
			return "";
	return found->columns;
}

static const char *
table_condition(const Server *server, PGconn *connection, VacuumSettings *settings,
				NamedList *named)
{
	const char *condition = "true";

	if (settings->tables.count > 0)
		condition =
			format("c.oid = ANY (%s)", table_oids(server, connection, &settings->tables, named));
	if (settings->schemas.count > 0)
		condition = format("c.relnamespace = ANY (%s)",
						   schema_oids(server, connection, &settings->schemas));
	if (settings->excluded_schemas.count > 0)
		condition = format("%s AND c.relnamespace <> ALL (%s)", condition,
						   schema_oids(server, connection, &settings->excluded_schemas));
	if (settings->missing_stats_only)
		condition = format("%s AND %s", condition, missing_statistics_condition);
	return condition;
}

static bool
is_old_enough(const VacuumSettings *settings, const Table *table)
{
	return (settings->min_xid_age == 0 || table_xid_age(table) >= settings->min_xid_age) &&
		   (settings->min_mxid_age == 0 || table_mxid_age(table) >= settings->min_mxid_age);
}

static bool
select_in_database(Server *server, VacuumSettings *settings, const Database *database,
				   Selection *selection)
{
	PGconn *connection = visit_database(server, database);
	TableList tables = {0};
	NamedList named = {0};
	bool was_read = connection != NULL &&
					read_tables(server, connection, database,
								table_condition(server, connection, settings, &named), &tables);

	PQfinish(connection);
	for (int i = 0; i < tables.count; i++)
	{
		const Table *table = &tables.items[i];

		if (is_old_enough(settings, table))
			*append_item(selection->items, selection->count) = (Selected){
				.table = table,
				.columns = find_columns(&named, table->heap.oid),
				.is_overdue = table_xid_age(table) > server->freeze_max_age ||
							  table_mxid_age(table) > server->multixact_freeze_max_age,
			};
	}
	return was_read;
}

static int
larger_first(int64 a, int64 b)
{
	return (a < b) - (a > b);
}

/* Small tables go database by database, or the jobs would spend their time connecting. */
static int
compare_by_size(const void *left, const void *right)
{
	const Table *a = ((const Selected *) left)->table;
	const Table *b = ((const Selected *) right)->table;
	int order = larger_first(Max(table_pages(a), SMALL_TABLE_PAGES - 1),
							 Max(table_pages(b), SMALL_TABLE_PAGES - 1));

	if (order == 0)
		order = larger_first(b->database->oid, a->database->oid);
	if (order == 0)
		order = larger_first(table_pages(a), table_pages(b));
	return order != 0 ? order : larger_first(b->heap.oid, a->heap.oid);
}

/* Without counters, any page that is not all-visible may hold dead rows. */
static int64
reclaimable_pages(const Table *table)
{
	int64 dead = table_dead_pages(table);

	if (dead != UNKNOWN)
		return dead;
	return Max(table_pages(table) - table->heap.visible_pages - table->toast.visible_pages, 0);
}

static int64
overdue_age(const Selected *selected)
{
	return selected->is_overdue ?
			   Max(table_xid_age(selected->table), table_mxid_age(selected->table)) :
			   0;
}

static int
compare_by_urgency(const void *left, const void *right)
{
	const Selected *a = left;
	const Selected *b = right;
	int order = larger_first(overdue_age(a), overdue_age(b));

	if (order == 0)
		order = larger_first(reclaimable_pages(a->table), reclaimable_pages(b->table));
	return order != 0 ? order : compare_by_size(left, right);
}

Selection
select_tables(Server *server, VacuumSettings *settings, const Ages *ages)
{
	Row row = first_row(require_query(server, "SELECT current_database()"));
	const char *current = next_text(&row);
	Selection selection = {0};

	for (int i = 0; i < ages->database_count; i++)
	{
		const Database *database = &ages->databases[i];

		if (settings->all_databases ? closed_database_note(database) != NULL :
									  strcmp(database->name, current) != 0)
			continue;
		if (select_in_database(server, settings, database, &selection))
			selection.databases_read++;
		else
			selection.databases_missed++;
	}
	if (selection.count > 0)
		qsort(selection.items, selection.count, sizeof(Selected),
			  settings->order == ORDER_SIZE ? compare_by_size : compare_by_urgency);
	return selection;
}

static int
report_missing(const GivenNames *names, const char *kind)
{
	int missing = 0;

	for (int i = 0; i < names->count; i++)
	{
		if (names->items[i].was_found)
			continue;
		pg_log_error("there is no %s %s", kind, printable(names->items[i].text));
		missing++;
	}
	return missing;
}

/* A mistyped exclusion would let through just what the user meant to spare. */
int
report_missing_names(const VacuumSettings *settings)
{
	const char *hint = "Names are read as in SQL, so capitals and spaces need double quotes.";
	int missing =
		report_missing(&settings->tables, "table") + report_missing(&settings->schemas, "schema");

	if (report_missing(&settings->excluded_schemas, "schema") > 0 ||
		(missing > 0 && missing == settings->tables.count + settings->schemas.count))
	{
		pg_log_error_hint("%s", hint);
		exit(EXIT_FAILED);
	}
	if (missing > 0)
		pg_log_error_hint("%s", hint);
	return missing;
}
