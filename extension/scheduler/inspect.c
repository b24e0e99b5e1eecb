/*
 * inspect.c
 *	  Finds the large tables of one database, and tells the launcher about them.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/backend_status.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "command/eligibility.h"
#include "compat/files.h"
#include "scheduler/inspect.h"
#include "scheduler/reports.h"
#include "scheduler/selection.h"
#include "scheduler/settings.h"
#include "scheduler/unmatched.h"

typedef struct Ownership
{
	Oid toast;
	Oid owner;
} Ownership;

typedef struct Tables
{
	List *large; /* without TOAST tables */
	List *large_toasts;
	HTAB *owners;	 /* of Ownership */
	List *unmatched; /* the patterns of both lists that no table has matched yet */
	List *matched;
} Tables;

/*
 * relpages may be far out of date, and opening every table would be slow.  So
 * this looks for the last page that a table of the least size must have.
 */
static bool
looks_large(Form_pg_class class)
{
	BlockNumber last = scheduler_min_table_pages() - 1;
	RelFileLocator locator = {
		.spcOid = OidIsValid(class->reltablespace) ? class->reltablespace : MyDatabaseTableSpace,
		.dbOid = MyDatabaseId,
		.relNumber = class->relfilenode,
	};
	char path[MAXPGPATH];
	struct stat status;

	compat_segment_path(path, locator, MAIN_FORKNUM, last);
	return stat(path, &status) == 0 && status.st_size / BLCKSZ > last % RELSEG_SIZE;
}

static void
try_patterns(Tables *tables, Form_pg_class class)
{
	if (!RELKIND_HAS_TABLE_AM(class->relkind) && class->relkind != RELKIND_PARTITIONED_TABLE)
		return;

	foreach_ptr(Pattern, pattern, tables->unmatched)
	{
		if (selection_names(pattern, class))
		{
			tables->matched = lappend(tables->matched, pattern);
			tables->unmatched = foreach_delete_current(tables->unmatched, pattern);
		}
	}
}

static void
report_matches(const List *patterns)
{
	reports_send(&(Report){REPORT_LISTED, .target.database = MyDatabaseId});
	foreach_ptr(Pattern, pattern, patterns)
	{
		reports_send(&(Report){REPORT_MATCH, .target.database = MyDatabaseId,
							   .pattern_key = unmatched_key(pattern)});
	}
}

static Tables
list_tables(void)
{
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(classes, InvalidOid, false, NULL, 0, NULL);
	HASHCTL sizes = {.keysize = sizeof(Oid), .entrysize = sizeof(Ownership)};
	Tables tables = {
		.owners = hash_create("pg_upkeep owners", 256, &sizes, HASH_ELEM | HASH_BLOBS),
		.unmatched =
			list_concat(patterns_parse(scheduler_include), patterns_parse(scheduler_exclude)),
	};
	HeapTuple row;

	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(row);

		CHECK_FOR_INTERRUPTS();
		try_patterns(&tables, class);
		if (!eligibility_admits(class))
			continue;
		if (looks_large(class))
		{
			List **list =
				class->relkind == RELKIND_TOASTVALUE ? &tables.large_toasts : &tables.large;

			*list = lappend_oid(*list, class->oid);
		}
		if (OidIsValid(class->reltoastrelid))
		{
			Ownership *entry = hash_search(tables.owners, &class->reltoastrelid, HASH_ENTER, NULL);

			entry->owner = class->oid;
		}
	}

	systable_endscan(scan);
	table_close(classes, AccessShareLock);
	return tables;
}

/* A table that cannot be read counts as locked, so that the others still get their turn. */
static Finding
try_to_gather(Target *target, SchedulingFacts *facts)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner resources = CurrentResourceOwner;
	volatile Finding finding = FINDING_LOCKED;
	TableSettings settings;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		finding = facts_gather(target, facts, &settings);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		/* A cancellation or a locked catalog is not this table's fault, and ends the inspection. */
		if (geterrcode() == ERRCODE_QUERY_CANCELED || geterrcode() == ERRCODE_LOCK_NOT_AVAILABLE)
			PG_RE_THROW();

		HOLD_INTERRUPTS();
		errcontext("pg_upkeep: inspecting relation %u of database %u", target->table, MyDatabaseId);
		EmitErrorReport();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();

	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = resources;
	return finding;
}

/* Returns false if the table needs another look.  Empties the current memory context. */
static bool
inspect_table(Oid table, Oid owner)
{
	Report report = {REPORT_TABLE, .target = {MyDatabaseId, .table = table, .owner = owner}};

	CHECK_FOR_INTERRUPTS();
	report.finding = try_to_gather(&report.target, &report.facts);
	MemoryContextReset(CurrentMemoryContext);
	if (report.finding != FINDING_NOT_OURS)
		reports_send(&report);
	return report.finding != FINDING_LOCKED && report.finding != FINDING_LOCKED_AND_OLD;
}

void
inspect_database(Job *job)
{
	Tables tables;
	bool complete = true;

	Assert(state_runs_in(PROCESS_INSPECTOR) && job->target.database == MyDatabaseId);
	pgstat_report_activity(STATE_RUNNING, "pg_upkeep: looking for tables to vacuum");
	StartTransactionCommand();
	tables = list_tables();
	report_matches(tables.matched);

	MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "pg_upkeep table", ALLOCSET_DEFAULT_SIZES));
	foreach_oid(table, tables.large)
	{
		complete &= inspect_table(table, table);
	}
	foreach_oid(toast, tables.large_toasts)
	{
		const Ownership *entry = hash_search(tables.owners, &toast, HASH_FIND, NULL);

		/* There is no entry if the engine does not take the table that owns it. */
		if (entry != NULL)
			complete &= inspect_table(toast, entry->owner);
	}

	CommitTransactionCommand();
	job->found_large_tables = tables.large != NIL || tables.large_toasts != NIL;
	job->outcome = complete ? OUTCOME_DONE : OUTCOME_LOCKED;
}
