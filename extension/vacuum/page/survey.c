/*
 * survey.c
 *	  Finds the dead items of a page without changing it.
 *
 * The indexes lose their entries for whatever is reported here, so a wrong
 * "dead" loses a live row.  Three things prevent that.  Death is judged against
 * the vacuum's fixed OldestXmin, which later pruning honours too.  Only the
 * root of a chain is reported, since a heap-only tuple's slot can be freed and
 * reused at any time.  And anything unusual is left to the server's pruning.
 */
#include "postgres.h"

#include "vacuum/page/survey.h"

typedef enum Verdict
{
	VERDICT_KEEP,
	VERDICT_DEAD,
	VERDICT_DOUBT
} Verdict;

/* Returns NULL unless the offset holds a heap-only tuple. */
static HeapTupleHeader
chain_member(Page page, OffsetNumber offset)
{
	ItemId item;
	HeapTupleHeader tuple;

	if (offset < FirstOffsetNumber || offset > PageGetMaxOffsetNumber(page))
		return NULL;
	item = PageGetItemId(page, offset);
	if (!ItemIdIsNormal(item))
		return NULL;
	tuple = (HeapTupleHeader) PageGetItem(page, item);
	return HeapTupleHeaderIsHeapOnly(tuple) ? tuple : NULL;
}

/* Follows the versions of a row, from its first, to see whether the last is gone. */
static Verdict
judge_chain(Survey *survey, Page page, HeapTupleHeader tuple)
{
	TransactionId conflict_xid = survey->conflict_xid;
	bool has_recent_member = false;

	for (int length = 0; length < MaxHeapTuplesPerPage; length++)
	{
		TransactionId deleter;
		XidFate inserted;
		bool is_recent;

		if (tuple == NULL || (tuple->t_infomask & HEAP_MOVED))
			return VERDICT_DOUBT;

		inserted = fate_of_inserter(survey->fates, tuple);
		if (inserted == FATE_RUNNING)
			return VERDICT_KEEP;
		if (inserted == FATE_ABORTED)
			return HeapTupleHeaderIsHeapOnly(tuple) ? VERDICT_DOUBT : VERDICT_DEAD;

		if (!fate_is_commit(fate_of_deleter(survey->fates, tuple, &deleter)))
			return VERDICT_KEEP;
		if (!TransactionIdIsNormal(deleter))
			return VERDICT_DOUBT;
		is_recent = !xid_precedes(deleter, survey->oldest_xmin);

		/* No other transaction ever saw a version that its own inserter deleted. */
		if (deleter != HeapTupleHeaderGetXmin(tuple))
			conflict_xid = xid_newer(conflict_xid, deleter);

		if (!HeapTupleHeaderIsHotUpdated(tuple))
		{
			if (is_recent)
				return VERDICT_KEEP;
			if (has_recent_member)
				return VERDICT_DOUBT;
			survey->conflict_xid = conflict_xid;
			return VERDICT_DEAD;
		}

		has_recent_member |= is_recent;
		tuple = chain_member(page, ItemPointerGetOffsetNumberNoCheck(&tuple->t_ctid));
		if (tuple != NULL && HeapTupleHeaderGetXmin(tuple) != deleter)
			return VERDICT_DOUBT;
	}
	return VERDICT_DOUBT;
}

static inline void
count_tuple(Survey *survey, HeapTupleHeader tuple)
{
	TransactionId deleter;

	if ((tuple->t_infomask & HEAP_MOVED) || !fate_is_commit(fate_of_inserter(survey->fates, tuple)))
		return;
	if (!fate_is_commit(fate_of_deleter(survey->fates, tuple, &deleter)))
		survey->live_tuples++;
	else
		survey->recently_dead_tuples += !xid_precedes(deleter, survey->oldest_xmin);
}

static inline Verdict
judge_item(Survey *survey, Page page, OffsetNumber offset)
{
	const uint16 never_deleted = HEAP_XMIN_COMMITTED | HEAP_XMAX_INVALID;
	ItemId item = PageGetItemId(page, offset);
	HeapTupleHeader tuple;

	*survey->current_offset = offset;
	if (ItemIdIsNormal(item))
	{
		tuple = (HeapTupleHeader) PageGetItem(page, item);
		count_tuple(survey, tuple);
		if ((tuple->t_infomask & never_deleted) == never_deleted ||
			HeapTupleHeaderIsHeapOnly(tuple))
			return VERDICT_KEEP;
	}
	else if (ItemIdIsRedirected(item))
		tuple = chain_member(page, ItemIdGetRedirect(item));
	else
		return ItemIdIsDead(item) ? VERDICT_DEAD : VERDICT_KEEP;

	return judge_chain(survey, page, tuple);
}

/*
 * Lists, in ascending order, the line pointers that are dead or that pruning
 * will make dead.  Returns false if there are none, or on any doubt: the page
 * is then to be pruned at once.  The caller holds a lock on the buffer.
 */
bool
survey_page(Survey *survey, Page page, Offsets *dead)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	Verdict verdict = VERDICT_KEEP;
	int count = 0;

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		verdict = judge_item(survey, page, offset);
		if (verdict == VERDICT_DOUBT)
			break;
		if (verdict == VERDICT_DEAD)
			dead->items[count++] = offset;
	}

	*survey->current_offset = InvalidOffsetNumber;
	dead->count = count;
	return verdict != VERDICT_DOUBT && count > 0;
}
