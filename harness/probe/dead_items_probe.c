/*
 * dead_items_probe.c
 *	  Drives the store of dead items from SQL, with block numbers that no test table has.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "fmgr.h"
#include "utils/array.h"

#include "vacuum/page/dead_items.c" /* NOLINT(bugprone-suspicious-include) */

static DeadItems *
fill(Size limit, ItemPointer tids, int count)
{
	Size size = dead_items_size(count, limit);
	DeadItems *store = palloc(size);
	DeadItemsWriter writer = {0};

	dead_items_init(store, size);
	for (int i = 0; i < count && dead_items_promise(store, &writer); writer.promised_pages--)
	{
		NotedPage page = {.block = ItemPointerGetBlockNumber(&tids[i])};

		while (i < count && ItemPointerGetBlockNumber(&tids[i]) == page.block)
			page.offsets.items[page.offsets.count++] = ItemPointerGetOffsetNumber(&tids[i++]);
		dead_items_add(store, &writer, &page);
	}
	dead_items_seal(store);
	return store;
}

static ItemPointer
tids_of(ArrayType *array, int *count)
{
	*count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	return (ItemPointer) ARR_DATA_PTR(array);
}

/* (limit, stored tid[] grouped by block, asked tid[]) gives those asked that are found. */
PG_FUNCTION_INFO_V1(dead_items_found);

Datum
dead_items_found(PG_FUNCTION_ARGS)
{
	int count;
	ItemPointer tids = tids_of(PG_GETARG_ARRAYTYPE_P(1), &count);
	DeadItems *store = fill(PG_GETARG_INT32(0), tids, count);
	ArrayBuildState *found = initArrayResult(TIDOID, CurrentMemoryContext, false);
	DeadItemsLookup lookup;

	dead_items_begin_lookup(store, &lookup);
	tids = tids_of(PG_GETARG_ARRAYTYPE_P(2), &count);
	for (int i = 0; i < count; i++)
		if (dead_items_contain(&tids[i], &lookup))
			accumArrayResult(found, PointerGetDatum(&tids[i]), false, TIDOID, CurrentMemoryContext);
	return makeArrayResult(found, CurrentMemoryContext);
}
