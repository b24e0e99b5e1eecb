/*
 * inspect.c
 *	  Finds the large tables of one database, and tells the queue about them.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/backend_status.h"

#include "scheduler/compat.h"
#include "scheduler/facts.h"
#include "scheduler/queue.h"
#include "scheduler/settings.h"
#include "scheduler/worker.h"

typedef struct Tables
{
	List *large;

	/* Each TOAST table, and at the same place its owner. */
	List *toasts;
	List *owners;
} Tables;

/*
 * relpages may be far out of date, and opening every table would be slow.  So
 * this looks for the last page that a table of the least size must have.
 */
static bool
looks_large(Form_pg_class class)
{
	BlockNumber last = Max(scheduler_min_table_size, 1) - 1;
	RelFileLocator locator = {
		.spcOid = OidIsValid(class->reltablespace) ? class->reltablespace : MyDatabaseTableSpace,
		.dbOid = MyDatabaseId,
		.relNumber = class->relfilenode,
	};
	char *first_segment = compat_main_fork_path(locator);
	char path[MAXPGPATH];
	struct stat status;

	if (last < RELSEG_SIZE)
		strlcpy(path, first_segment, sizeof(path));
	else
		snprintf(path, sizeof(path), "%s.%u", first_segment, last / RELSEG_SIZE);
	pfree(first_segment);
	return stat(path, &status) == 0 && status.st_size / BLCKSZ > last % RELSEG_SIZE;
}

static Tables
list_tables(void)
{
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(classes, InvalidOid, false, NULL, 0, NULL);
	Tables tables = {0};
	HeapTuple row;

	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(row);

		if (!facts_suit_engine(class))
			continue;
		if (looks_large(class))
			tables.large = lappend_oid(tables.large, class->oid);
		if (OidIsValid(class->reltoastrelid))
		{
			tables.toasts = lappend_oid(tables.toasts, class->reltoastrelid);
			tables.owners = lappend_oid(tables.owners, class->oid);
		}
	}

	systable_endscan(scan);
	table_close(classes, AccessShareLock);
	return tables;
}

static Oid
owner_of(const Tables *tables, Oid table)
{
	foreach_oid(toast, tables->toasts)
	{
		if (toast == table)
			return list_nth_oid(tables->owners, foreach_current_index(toast));
	}
	return table;
}

void
inspect_database(Job *job)
{
	Tables tables;

	pgstat_report_activity(STATE_RUNNING, "pg_upkeep: looking for tables to vacuum");
	StartTransactionCommand();
	queue_begin_inspection(MyDatabaseId);
	tables = list_tables();

	foreach_oid(table, tables.large)
	{
		Target target = {
			.database = MyDatabaseId, .table = table, .owner = owner_of(&tables, table)};
		TableFacts facts;
		TableSettings settings;
		Finding finding = facts_gather(&target, &facts, &settings);

		if (finding != FINDING_NOT_OURS)
			queue_report(&target, finding == FINDING_FACTS ? &facts : NULL);
		if (finding == FINDING_LOCKED)
			job->outcome = OUTCOME_LOCKED;
		CHECK_FOR_INTERRUPTS();
	}

	queue_end_inspection(MyDatabaseId);
	CommitTransactionCommand();
	if (job->outcome != OUTCOME_LOCKED)
		job->outcome = OUTCOME_DONE;
}
