/*
 * selection.c
 *	  Applies the lists of patterns to the tables of the current database.
 *
 * A pattern covers the tables that it matches, and their TOAST tables.  One that
 * gives the name of a partitioned table, without a wildcard, also covers its
 * partitions at any depth.  No table is locked here, so any of them may vanish.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "commands/dbcommands.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "scheduler/selection.h"
#include "scheduler/settings.h"

#define UTF8_NAME_SIZE (NAMEDATALEN * MAX_CONVERSION_GROWTH + 1)

/* A worker never reloads the configuration, so these are worked out once. */
static struct
{
	char *database;
	List *include;
	List *exclude;
	Oid to_utf8; /* the conversion function, if the database needs and has one */
} known;

static void
prepare(void)
{
	MemoryContext memory;

	Assert(IsTransactionState() && OidIsValid(MyDatabaseId));
	if (known.database != NULL)
		return;

	memory = MemoryContextSwitchTo(TopMemoryContext);
	known.include = patterns_parse(scheduler_include);
	known.exclude = patterns_parse(scheduler_exclude);
	known.to_utf8 = FindDefaultConversionProc(GetDatabaseEncoding(), PG_UTF8);
	known.database = get_database_name(MyDatabaseId);
	MemoryContextSwitchTo(memory);
}

/* Returns the name as it is if UTF-8 lacks one of its characters. */
static const char *
in_utf8(const char *name, char buffer[UTF8_NAME_SIZE])
{
	int length = (int) strlen(name);
	int converted = pg_do_encoding_conversion_buf(known.to_utf8, GetDatabaseEncoding(), PG_UTF8,
												  (unsigned char *) name, length,
												  (unsigned char *) buffer, UTF8_NAME_SIZE, true);

	return converted == length ? buffer : name;
}

/*
 * Whether the pattern matches the relation's own name.  The configuration file
 * has no declared encoding, so it may be in the database's or in UTF-8.
 */
bool
selection_names(const Pattern *pattern, const FormData_pg_class *class)
{
	const char *table = NameStr(class->relname);
	char schema_buffer[UTF8_NAME_SIZE];
	char table_buffer[UTF8_NAME_SIZE];
	char *schema;
	bool matches;

	/* A pattern such as *_1* is not meant for the number in a TOAST table's name. */
	if (class->relkind == RELKIND_TOASTVALUE && !pattern_spells_out(pattern, "pg_toast"))
		return false;

	/* A pattern such as public.* must not reach partitions that lie in other schemas. */
	if (class->relkind == RELKIND_PARTITIONED_TABLE && pattern_has_table_wildcard(pattern))
		return false;

	prepare();
	schema = get_namespace_name(class->relnamespace);
	if (schema == NULL)
		return false;

	matches = pattern_matches(pattern, known.database, schema, table) ||
			  (OidIsValid(known.to_utf8) &&
			   pattern_matches(pattern, known.database, in_utf8(schema, schema_buffer),
							   in_utf8(table, table_buffer)));
	pfree(schema);
	return matches;
}

static bool
names_any(const List *patterns, const List *tables)
{
	bool found = false;

	foreach_oid(table, tables)
	{
		HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));

		if (row == NULL)
			continue;
		foreach_ptr(Pattern, pattern, patterns)
			found = found || selection_names(pattern, (Form_pg_class) GETSTRUCT(row));
		ReleaseSysCache(row);
	}
	return found;
}

/* Whether the settings leave this table to the scheduler. */
bool
selection_takes(const Target *target)
{
	List *lineage;
	bool taken;

	/* A new worker may have inherited an invalid list before the launcher has noticed it. */
	if (!patterns_are_valid(scheduler_include) || !patterns_are_valid(scheduler_exclude))
		return false;

	prepare();
	if (known.include == NIL && known.exclude == NIL)
		return true;

	lineage = list_append_unique_oid(list_make1_oid(target->table), target->owner);
	if (get_rel_relispartition(target->owner))
		lineage = list_concat(lineage, get_partition_ancestors(target->owner));

	taken = (known.include == NIL || names_any(known.include, lineage)) &&
			!names_any(known.exclude, lineage);
	list_free(lineage);
	return taken;
}
