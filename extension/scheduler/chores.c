/*
 * chores.c
 *	  The work on indexes that the server does only for autovacuum.
 *
 * When an insert begins a new range, a BRIN index with autosummarize asks autovacuum
 * to summarize the one before.  We cannot read those requests, so we look for the
 * full ranges at the table's end that have no summary.  They are summarized in
 * ascending order, so that those left by a cancellation are still at the end.
 *
 * An ANALYZE empties the pending lists of GIN indexes only in an autovacuum worker.
 */
#include "postgres.h"

#include "access/brin.h"
#include "access/brin_internal.h"
#include "access/brin_revmap.h"
#include "access/genam.h"
#include "access/gin_private.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_am_d.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "scheduler/chores.h"

/* The ranges that begin at first, and at each multiple of size after it that is below end. */
typedef struct Ranges
{
	BlockNumber first;
	BlockNumber end;
	BlockNumber size;
} Ranges;

typedef bool (*IndexTest)(HeapTuple row);
typedef void (*Chore)(Relation table, Relation index);

static bool
has_method(HeapTuple row, Oid method)
{
	Form_pg_class class = (Form_pg_class) GETSTRUCT(row);

	return class->relkind == RELKIND_INDEX && class->relam == method;
}

bool
chores_summarize_index(HeapTuple row)
{
	bool is_null;
	Datum text;

	if (!has_method(row, BRIN_AM_OID))
		return false;
	text = SysCacheGetAttr(RELOID, row, Anum_pg_class_reloptions, &is_null);
	return !is_null && ((BrinOptions *) brinoptions(text, false))->autosummarize;
}

static bool
is_gin_index(HeapTuple row)
{
	return has_method(row, GIN_AM_OID);
}

/* Returns the table's valid indexes that pass the test, open, without those that are locked. */
static List *
open_indexes(Relation table, IndexTest is_wanted)
{
	List *indexes = NIL;
	List *candidates = RelationGetIndexList(table);

	foreach_oid(oid, candidates)
	{
		HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(oid));
		Relation index;

		if (row == NULL || !is_wanted(row) || !ConditionalLockRelationOid(oid, AccessShareLock))
			continue;
		index = try_index_open(oid, NoLock);
		if (index == NULL)
			UnlockRelationOid(oid, AccessShareLock);
		else if (index->rd_index->indisvalid)
			indexes = lappend(indexes, index);
		else
			index_close(index, AccessShareLock);
	}
	return indexes;
}

/* The range that holds the table's last page counts as still filling. */
static Ranges
find_unsummarized(Relation table, Relation index)
{
	BlockNumber last_page = Max(RelationGetNumberOfBlocks(table), 1) - 1;
	Buffer buffer = InvalidBuffer;
	Ranges ranges;
	BrinRevmap *map = brinRevmapInitialize(index, &ranges.size);

	ranges.first = ranges.end = last_page - last_page % ranges.size;
	while (ranges.first > 0)
	{
		OffsetNumber offset;

		if (brinGetTupleForHeapBlock(map, ranges.first - ranges.size, &buffer, &offset, NULL,
									 BUFFER_LOCK_SHARE) != NULL)
		{
			LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
			break;
		}
		ranges.first -= ranges.size;
		CHECK_FOR_INTERRUPTS();
	}

	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);
	brinRevmapTerminate(map);
	return ranges;
}

int64
chores_count_ranges(Relation table)
{
	List *indexes = open_indexes(table, chores_summarize_index);
	int64 count = 0;

	foreach_ptr(RelationData, index, indexes)
	{
		Ranges ranges = find_unsummarized(table, index);

		count += (ranges.end - ranges.first) / ranges.size;
		index_close(index, AccessShareLock);
	}
	return count;
}

/* The server's function takes on the owner's identity by itself. */
static void
summarize(Relation table, Relation index)
{
	Ranges ranges = find_unsummarized(table, index);

	for (BlockNumber page = ranges.first; page < ranges.end; page += ranges.size)
	{
		CHECK_FOR_INTERRUPTS();
		DirectFunctionCall2(brin_summarize_range, ObjectIdGetDatum(RelationGetRelid(index)),
							Int64GetDatum(page));
	}
}

/*
 * Only the entries that are there at the start are moved, since inserts might keep pace with
 * us.  The index's functions run as the table's owner, as they do within ANALYZE.
 */
static void
empty_pending_list(Relation table, Relation index)
{
	Oid user;
	int security;
	int settings_level;
	GinState state;

	LockRelationOid(RelationGetRelid(index), RowExclusiveLock);
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(table->rd_rel->relowner, security | SECURITY_RESTRICTED_OPERATION);
	settings_level = NewGUCNestLevel();
	RestrictSearchPath();

	initGinState(&state, index);
	ginInsertCleanup(&state, false, true, true, NULL);

	AtEOXact_GUC(false, settings_level);
	SetUserIdAndSecContext(user, security);
}

static bool
run(Oid table_id, IndexTest is_wanted, Chore chore)
{
	Relation table = NULL;

	Assert(!IsTransactionState());
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (ConditionalLockRelationOid(table_id, ShareUpdateExclusiveLock))
		table = try_relation_open(table_id, NoLock);
	if (table != NULL)
	{
		List *indexes = open_indexes(table, is_wanted);

		foreach_ptr(RelationData, index, indexes)
		{
			chore(table, index);
			index_close(index, NoLock);
		}
		relation_close(table, NoLock);
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
	return table != NULL;
}

bool
chores_summarize(Oid table)
{
	return run(table, chores_summarize_index, summarize);
}

bool
chores_empty_pending_lists(Oid table)
{
	return run(table, is_gin_index, empty_pending_list);
}
