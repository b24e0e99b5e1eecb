/*
 * space.c
 *	  Estimates how many pages a table, its TOAST table or an index would have if
 *	  rebuilt.
 *
 * The estimates go by the number of rows and the mean widths of their columns.
 * docs/status.md has their error, which bench/suites/space.py measures.
 */
#include "postgres_fe.h"

#include <math.h>

#include "base/units.h"
#include "status/rules/space.h"

/* The layout of pages and rows on a server that aligns to eight bytes. */
#define ALIGNMENT 8
#define PAGE_HEADER 24
#define LINE_POINTER 4
#define ROW_HEADER 23
#define ENTRY_HEADER 8
#define BTREE_TRAILER 16
#define ROW_POINTER 6

/* A shorter value has a header of one byte, and is not aligned. */
#define SHORTEST_ALIGNED 128

/* Wider rows are compressed or moved to the TOAST table, in chunks of this size too. */
#define ROWS_PER_TOASTED_PAGE 4

/* Duplicates are merged into entries of about this many, and the upper levels add this share. */
#define POINTERS_PER_ENTRY 130
#define UPPER_LEVELS 1.01

/* ANALYZE often counts too few distinct values, except where there are very few. */
#define MOST_TRUSTED_DISTINCT 1000

/* A hash index grows by doubling, so it may be only this full even when new. */
#define HASH_ENTRY 20
#define HASH_FILL 0.375

/* No index of another access method is expected to exceed its table's rows this many times. */
#define OTHER_INDEX_FACTOR 10

typedef struct Width
{
	double bytes;
	bool varies;
	bool is_guess; /* a column of variable length has no statistics */
	bool has_nulls;
} Width;

/* Once a width varies, the padding before an aligned value is known only on average. */
static double
aligned(const Width *width, int alignment)
{
	return width->varies ? width->bytes + (alignment - 1) / 2.0 :
						   ceil(width->bytes / alignment) * alignment;
}

/* The server rounds a mean width down, so on average half a byte is missing. */
static Width
data_width(const Shape *shape)
{
	Width width = {0};

	for (const Column *column = shape->columns; column < shape->columns + shape->count; column++)
	{
		double present = 1 - Max(column->null_share, 0);
		double bytes = column->length > 0 ? column->length : Max(column->width, 0) + 0.5;
		bool is_aligned = column->length > 0 || bytes >= SHORTEST_ALIGNED;

		width.bytes +=
			present * (bytes + aligned(&width, is_aligned ? column->alignment : 1) - width.bytes);
		width.varies |= present > 0 && (column->length < 0 || present < 1);
		width.is_guess |= column->length < 0 && column->width == UNKNOWN;
		width.has_nulls |= present < 1;
	}
	width.bytes = aligned(&width, ALIGNMENT);
	return width;
}

static double
stored_rows(const Part *part)
{
	const Storage *storage = part->storage;

	return storage->is_counted ? storage->live_rows + storage->dead_rows : UNKNOWN;
}

static int64
pages_for(double items, double item_bytes, double room)
{
	return ceil(items / Max(floor(room / item_bytes), 1));
}

/* Without its columns' widths, we can only say that a row takes no more than a page. */
int64
rebuilt_heap_pages(const Facts *facts, const Details *details)
{
	const Shape *shape = &details->shape;
	double block = facts->server->block_size;
	double fill = option_number(details->heap.options, "fillfactor", 100) / 100;
	double rows = stored_rows(&details->heap);
	Width width = data_width(shape);
	int header = TYPEALIGN(ALIGNMENT, ROW_HEADER + (width.has_nulls ? (shape->count + 7) / 8 : 0));

	if (rows == UNKNOWN || shape->count == 0)
		return UNKNOWN;
	if (width.is_guess)
		return rows;
	return pages_for(rows, LINE_POINTER + header + width.bytes, block * fill - PAGE_HEADER);
}

/* A TOAST table has no statistics, so each chunk is taken to be full. */
int64
rebuilt_toast_pages(const Facts *facts, const Details *details)
{
	double chunks = stored_rows(&details->toast);

	return chunks == UNKNOWN ? UNKNOWN : ceil(chunks / ROWS_PER_TOASTED_PAGE);
}

/* A B-tree keeps each key once for a list of rows, if all its columns allow that. */
static double
bytes_per_row(const TableIndex *index, double entry, double rows)
{
	const Shape *shape = &index->shape;
	double keys = 1;

	if (index->is_partial || is_option_off(index->options, "deduplicate_items"))
		return entry;
	for (const Column *column = shape->columns; column < shape->columns + shape->count; column++)
	{
		if (!column->merges_duplicates || column->distinct <= 0 ||
			column->distinct > MOST_TRUSTED_DISTINCT)
			return entry;
		keys *= column->distinct + 1;
	}
	return Min(entry, ROW_POINTER + entry * Max(keys / Max(rows, 1), 1.0 / POINTERS_PER_ENTRY));
}

static int64
rebuilt_btree_pages(const Facts *facts, const TableIndex *index, double rows)
{
	double block = facts->server->block_size;
	double fill = option_number(index->options, "fillfactor", 90) / 100;
	Width width = data_width(&index->shape);
	double entry = LINE_POINTER + ENTRY_HEADER + (width.has_nulls ? ALIGNMENT : 0) + width.bytes;
	double room = block * fill - PAGE_HEADER - BTREE_TRAILER;

	if (width.is_guess)
		return 1 + rows;

	/* Each page also has a key that bounds it. */
	return 1 + UPPER_LEVELS * pages_for(rows, bytes_per_row(index, entry, rows), room - entry);
}

/* A partial index has a count of its own, from the last VACUUM or ANALYZE. */
int64
rebuilt_index_pages(const Facts *facts, const Details *details, const TableIndex *index)
{
	const Part *part = index->is_on_toast ? &details->toast : &details->heap;
	double rows = stored_rows(part);
	int64 heap = rebuilt_heap_pages(facts, details);
	int64 toast = OidIsValid(details->table->toast.oid) ? details->table->toast.pages : 0;

	if (rows == UNKNOWN || index->shape.count == 0)
		return UNKNOWN;
	if (index->is_partial && index->catalog_rows >= 0)
		rows = Min(rows, index->catalog_rows + part->dueness.triggers[DUE_DEAD_ROWS].amount +
							 part->dueness.triggers[DUE_INSERTS].amount);
	if (strcmp(index->method, "btree") == 0)
		return rebuilt_btree_pages(facts, index, rows);
	if (strcmp(index->method, "hash") == 0)
		return pages_for(rows, HASH_ENTRY,
						 facts->server->block_size * HASH_FILL *
							 Min(option_number(index->options, "fillfactor", 75) / 75, 1));
	if (heap == UNKNOWN)
		return UNKNOWN;
	return OTHER_INDEX_FACTOR * (1 + Min(heap, details->table->heap.pages) + toast);
}
