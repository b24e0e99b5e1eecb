/*
 * listing.c
 *	  Finds the tables of a database that deserve a closer look.
 *
 * Opening every table would be slow.  With "on", the closer look is for the large
 * tables.  With "all", it is for those that their ages or counters show to be due,
 * and for the few kinds that cannot be judged by these alone.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "utils/float.h"
#include "utils/hsearch.h"

#include "compat/files.h"
#include "scheduler/chores.h"
#include "scheduler/facts.h"
#include "scheduler/listing.h"
#include "scheduler/orphans.h"
#include "scheduler/selection.h"
#include "scheduler/settings.h"

typedef struct Ownership
{
	Oid toast;
	Oid owner;
	const AutoVacOpts *options;
} Ownership;

typedef struct Lister
{
	Listing listing;
	Scope scope;
	Moment moment;
	List *toasts;	 /* copies of their rows, to be judged once their owners are known */
	HTAB *owners;	 /* of Ownership */
	List *unmatched; /* the patterns of both lists that no table has matched yet */
} Lister;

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
try_patterns(Lister *lister, Form_pg_class class)
{
	if (!RELKIND_HAS_TABLE_AM(class->relkind) && class->relkind != RELKIND_PARTITIONED_TABLE)
		return;

	foreach_ptr(Pattern, pattern, lister->unmatched)
	{
		if (selection_names(pattern, class))
		{
			lister->listing.matched = lappend(lister->listing.matched, pattern);
			lister->unmatched = foreach_delete_current(lister->unmatched, pattern);
		}
	}
}

static void
narrow_leeway(double *leeway, const SchedulingFacts *facts, Reason reason)
{
	if (facts->gauges[reason].threshold >= 0)
		*leeway = Min(*leeway, policy_leeway(facts, reason));
}

static bool
may_be_due(Lister *lister, Form_pg_class class, const AutoVacOpts *options)
{
	SchedulingFacts facts = gauges_read_ages(class, options, &lister->moment);

	narrow_leeway(&lister->listing.leeway.xids, &facts, REASON_XID_AGE);
	narrow_leeway(&lister->listing.leeway.multixacts, &facts, REASON_MULTIXACT_AGE);
	if (class->relpersistence == RELPERSISTENCE_TEMP)
		return orphans_include(class);
	if (class->relkind == RELKIND_PARTITIONED_TABLE || class->relhassubclass)
		return true;

	if ((!class->relisshared || lister->scope.counts_shared) &&
		!gauges_add_rows(class, options, &lister->moment, &facts) &&
		facts_need_map(class, lister->scope))
		return true;
	return policy_is_due(&facts);
}

static void
add_candidate(Lister *lister, Oid table, Oid owner)
{
	Candidate *candidate = palloc_object(Candidate);

	*candidate = (Candidate){table, owner};
	lister->listing.candidates = lappend(lister->listing.candidates, candidate);
}

static void
judge(Lister *lister, Form_pg_class class, Oid owner, const AutoVacOpts *options)
{
	if (scheduler_takes_all() ? !may_be_due(lister, class, options) : !looks_large(class))
		return;
	add_candidate(lister, class->oid, owner);

	/* Only "all" has worked out the leeway. */
	if (!scheduler_takes_all())
		lister->listing.leeway = (Leeway){0, 0};
}

static void
take_row(Lister *lister, HeapTuple row)
{
	Form_pg_class class = (Form_pg_class) GETSTRUCT(row);
	const AutoVacOpts *options;

	try_patterns(lister, class);
	if (scheduler_takes_all() && class->relpersistence != RELPERSISTENCE_TEMP &&
		chores_summarize_index(row))
	{
		Oid table = IndexGetRelation(class->oid, true);

		if (OidIsValid(table))
			add_candidate(lister, table, table);
	}
	if (!facts_concern(class))
		return;
	if (class->relkind == RELKIND_TOASTVALUE)
	{
		lister->toasts = lappend(lister->toasts, heap_copytuple(row));
		return;
	}

	options = gauges_options(row);
	judge(lister, class, class->oid, options);
	if (OidIsValid(class->reltoastrelid))
		*(Ownership *) hash_search(lister->owners, &class->reltoastrelid, HASH_ENTER, NULL) =
			(Ownership){class->reltoastrelid, class->oid, options};
}

static void
take_toast(Lister *lister, HeapTuple row)
{
	Form_pg_class class = (Form_pg_class) GETSTRUCT(row);
	const Ownership *entry = hash_search(lister->owners, &class->oid, HASH_FIND, NULL);
	const AutoVacOpts *options = gauges_options(row);

	/* There is no entry if we do not take the table that owns it. */
	if (entry != NULL)
		judge(lister, class, entry->owner, options != NULL ? options : entry->options);
}

/* A table may be listed more than once. */
Listing
listing_take(Scope scope)
{
	HASHCTL sizes = {.keysize = sizeof(Oid), .entrysize = sizeof(Ownership)};
	Lister lister = {
		.listing.leeway = {get_float8_infinity(), get_float8_infinity()},
		.scope = scope,
		.moment = gauges_moment(scope.closing_cycle),
		.owners = hash_create("pg_upkeep owners", 256, &sizes, HASH_ELEM | HASH_BLOBS),
		.unmatched =
			list_concat(patterns_parse(scheduler_include), patterns_parse(scheduler_exclude)),
	};
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(classes, InvalidOid, false, NULL, 0, NULL);
	HeapTuple row;

	while ((row = systable_getnext(scan)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		take_row(&lister, row);
	}
	systable_endscan(scan);
	table_close(classes, AccessShareLock);

	foreach_ptr(HeapTupleData, toast, lister.toasts)
	{
		CHECK_FOR_INTERRUPTS();
		take_toast(&lister, toast);
	}
	return lister.listing;
}
