/*
 * backlog.c
 *	  The launcher's list of the pages that have changed in this cycle.
 *
 * A page that has only gained rows is "filled".  It is ripe once its transactions
 * have ended, and is worth reading back.  Any other is "changed".  It may well
 * change again, so it is ripe only at the last moment, and only while it is dirty.
 *
 * All of this is advice.  The worker checks each page for itself.
 */
#include "postgres.h"

#include "access/transam.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "compat/early.h"
#include "early/backlog.h"
#include "early/rest.h"

/*
 * A region's first mark in a cycle logs an image of its page of the visibility map.  So it
 * must have 4 filled pages to offer, or 32 changed ones, whose marks are less likely to last.
 */
#define WORTHWHILE_WEIGHT 32
#define FILLED_WEIGHT 8

typedef enum Kind
{
	KIND_FILLED,
	KIND_CHANGED,
	KINDS
} Kind;

typedef enum Stage
{
	STAGE_WAITING,
	STAGE_FILLING, /* a pass found room on it, and it has not changed since */
	STAGE_MARKED,  /* it is kept to see whether the mark lasts */
	STAGE_SPENT	   /* it has had its visit in this cycle */
} Stage;

typedef struct Entry
{
	BlockNumber block;
	TransactionId xid; /* the newest that changed it; once marked, the pass's cutoff */
	uint32 sweep;	   /* as of its last change */
	uint8 kind;
	uint8 stage;
	uint8 cohort; /* the lowest bit of the cycle in which it was marked */
	char status;
} Entry;

#define SH_PREFIX entries
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE BlockNumber
#define SH_KEY block
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct RegionKey
{
	RelFileLocator file;
	uint32 number;
} RegionKey;

typedef struct Region
{
	RegionKey key;
	entries_hash *entries;
	bool may_have_work;
	bool is_imaged;	 /* a page was marked in this cycle, so the map's image is paid for */
	bool is_refused; /* for this cycle */
	Rest rests[KINDS];
} Region;

static MemoryContext memory;
static HTAB *regions;
static uint64 cycle;
static int64 reopened_pages;

/* Keeping the list */

void
backlog_forget(void)
{
	if (memory != NULL)
		MemoryContextDelete(memory);
	memory = NULL;
	regions = NULL;
}

static double
share_of_memory_used(void)
{
	int kilobytes = autovacuum_work_mem != -1 ? autovacuum_work_mem : maintenance_work_mem;

	return memory != NULL ? (double) MemoryContextMemAllocated(memory, true) / 1024 / kilobytes : 0;
}

bool
backlog_is_full(void)
{
	return share_of_memory_used() >= 1;
}

int64
backlog_take_reopened(void)
{
	int64 count = reopened_pages;

	reopened_pages = 0;
	return count;
}

/* Returns NULL if the region is new and there is no room for it. */
static Region *
enter_region(RegionKey key)
{
	Region *region;
	entries_hash *entries;

	if (memory == NULL)
		memory = AllocSetContextCreate(TopMemoryContext, "pg_upkeep backlog", ALLOCSET_SMALL_SIZES);
	if (regions == NULL)
		regions = hash_create(
			"pg_upkeep regions", 64,
			&(HASHCTL){.keysize = sizeof(RegionKey), .entrysize = sizeof(Region), .hcxt = memory},
			HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	region = hash_search(regions, &key, HASH_FIND, NULL);
	if (region != NULL || backlog_is_full())
		return region;

	entries = entries_create(memory, 4, NULL);
	region = hash_search(regions, &key, HASH_ENTER, NULL);
	*region = (Region){.key = key, .entries = entries};
	return region;
}

/* Copies into the new list what the next cycle needs: the last one's marks, and any rest. */
static void
carry_over(Region *old)
{
	bool matters = false;
	Region *region;
	entries_iterator position;
	const Entry *entry;
	int marks = 0;
	bool found;

	for (Kind kind = 0; kind < KINDS; kind++)
	{
		matters |= rest_begin_cycle(&old->rests[kind], cycle);
		marks += old->rests[kind].marked[(cycle - 1) % 2];
	}
	if ((!matters && marks == 0) || (region = enter_region(old->key)) == NULL)
		return;

	memcpy(region->rests, old->rests, sizeof(old->rests));
	if (marks == 0 || share_of_memory_used() >= 0.5)
		return;

	/* A table that grew as it was filled in another's order would crowd at one end. */
	entries_grow(region->entries, Max(region->entries->size * 2, marks + marks / 4));
	entries_start_iterate(old->entries, &position);
	while ((entry = entries_iterate(old->entries, &position)) != NULL)
		if (entry->stage == STAGE_MARKED && entry->cohort != cycle % 2)
			*entries_insert(region->entries, entry->block, &found) = *entry;
}

/* The list is built anew, since only that returns its memory. */
void
backlog_begin_cycle(void)
{
	MemoryContext old_memory = memory;
	HTAB *old_regions = regions;
	HASH_SEQ_STATUS position;
	Region *region;

	cycle++;
	if (old_regions == NULL)
		return;

	memory = NULL;
	regions = NULL;
	hash_seq_init(&position, old_regions);
	while ((region = hash_seq_search(&position)) != NULL)
		carry_over(region);
	MemoryContextDelete(old_memory);
}

/* A page that was filled and marked in this cycle gets one more visit, as a changed one. */
static void
reopen(Region *region, Entry *entry)
{
	bool is_of_this_cycle = entry->cohort == cycle % 2;

	reopened_pages++;
	rest_count_reopened(&region->rests[entry->kind], cycle, entry->cohort);
	entry->stage = is_of_this_cycle && entry->kind == KIND_CHANGED ? STAGE_SPENT : STAGE_WAITING;
	entry->kind = is_of_this_cycle ? KIND_CHANGED : KIND_FILLED;
}

void
backlog_note(RelFileLocator file, BlockNumber block, Change change, TransactionId xid, uint32 sweep)
{
	Region *region = enter_region((RegionKey){file, block / REGION_BLOCKS});
	Entry *entry;
	bool found;

	if (region == NULL || region->is_refused)
		return;

	entry = entries_lookup(region->entries, block);
	if (entry == NULL)
	{
		if (backlog_is_full())
			return;
		entry = entries_insert(region->entries, block, &found);
		entry->xid = xid;
		entry->kind = change == CHANGE_ADDS ? KIND_FILLED : KIND_CHANGED;
		entry->stage = STAGE_WAITING;
	}
	else if (entry->stage == STAGE_MARKED)
	{
		/* We may read a record only after the pass that has seen its change. */
		if (TransactionIdPrecedes(xid, entry->xid))
			return;
		reopen(region, entry);
		if (change == CHANGE_LOCKS)
			entry->kind = KIND_CHANGED;
	}
	else if (entry->stage == STAGE_FILLING)
		entry->stage = STAGE_WAITING;

	if (change == CHANGE_REMOVES)
		entry->kind = KIND_CHANGED;
	if (TransactionIdFollows(xid, entry->xid))
		entry->xid = xid;
	entry->sweep = sweep;
	region->may_have_work = true;
}

/* Choosing pages */

/* While filled pages do not keep their marks, they wait as changed ones do. */
static Kind
kind_of(const Region *region, const Entry *entry)
{
	return rest_holds(&region->rests[KIND_FILLED], cycle) ? KIND_CHANGED : entry->kind;
}

static bool
is_urgent(const Entry *entry, const Forecast *now)
{
	return now->is_closing || forecast_is_leaving(now, entry->sweep);
}

static bool
is_ripe(const Region *region, const Entry *entry, const Forecast *now, TransactionId running)
{
	if (entry->stage >= STAGE_MARKED || !TransactionIdPrecedes(entry->xid, running))
		return false;
	if (kind_of(region, entry) == KIND_CHANGED)
		return !rest_holds(&region->rests[KIND_CHANGED], cycle) && is_urgent(entry, now);
	return entry->stage == STAGE_WAITING || (now->is_closing && region->is_imaged);
}

/* Finds no pages if they are too few to be worth a pass. */
static Harvest
weigh(Region *region, const Forecast *now, TransactionId running)
{
	Harvest harvest = {.database = region->key.file.dbOid};
	entries_iterator position;
	const Entry *entry;
	int weight = 0;

	if (!region->may_have_work || region->is_refused)
		return harvest;

	region->may_have_work = false;
	entries_start_iterate(region->entries, &position);
	while ((entry = entries_iterate(region->entries, &position)) != NULL)
	{
		region->may_have_work |= entry->stage < STAGE_MARKED;
		if (!is_ripe(region, entry, now, running))
			continue;
		harvest.pages++;
		harvest.is_urgent |= is_urgent(entry, now);
		weight += kind_of(region, entry) == KIND_FILLED ? FILLED_WEIGHT : 1;
	}
	if (weight < WORTHWHILE_WEIGHT && !region->is_imaged)
		harvest.pages = 0;
	return harvest;
}

void
backlog_survey(const Forecast *now, void (*report)(Harvest harvest))
{
	TransactionId running;
	HASH_SEQ_STATUS position;
	Region *region;

	if (regions == NULL)
		return;

	running = compat_oldest_running_xid();
	hash_seq_init(&position, regions);
	while ((region = hash_seq_search(&position)) != NULL)
	{
		Harvest harvest = weigh(region, now, running);

		if (harvest.pages > 0)
			report(harvest);
	}
}

static void
add_to_batch(Region *region, const Forecast *now, TransactionId running, Batch *batch)
{
	int first = batch->page_count;
	entries_iterator position;
	const Entry *entry;

	entries_start_iterate(region->entries, &position);
	while ((entry = entries_iterate(region->entries, &position)) != NULL)
	{
		bool is_filled = kind_of(region, entry) == KIND_FILLED;

		if (is_ripe(region, entry, now, running))
			batch->pages[batch->page_count++] =
				(BatchPage){.block = entry->block,
							.xid = entry->xid,
							.must_be_dirty = !is_filled,
							.must_be_full = is_filled && entry->stage == STAGE_WAITING};
	}
	batch->regions[batch->region_count++] = (BatchRegion){.file = region->key.file,
														  .number = region->key.number,
														  .first_page = first,
														  .page_count = batch->page_count - first};
}

void
backlog_fill(const Forecast *now, Batch *batch)
{
	TransactionId running = compat_oldest_running_xid();
	HASH_SEQ_STATUS position;
	Region *region;

	batch->region_count = batch->page_count = 0;
	hash_seq_init(&position, regions);
	while ((region = hash_seq_search(&position)) != NULL)
	{
		int pages;

		if (region->key.file.dbOid != batch->database || batch->region_count == BATCH_REGIONS)
			continue;
		pages = weigh(region, now, running).pages;
		if (pages > 0 && batch->page_count + pages <= BATCH_PAGES)
			add_to_batch(region, now, running, batch);
	}
}

/* Results */

/* We read on during a pass, so the entry may tell of a change that came after the visit. */
static void
settle_page(Region *region, const BatchPage *page)
{
	Entry *entry = entries_lookup(region->entries, page->block);

	if (entry == NULL || entry->stage >= STAGE_MARKED)
		return;

	if (page->visit == VISIT_MARKED)
	{
		bool has_changed = !TransactionIdPrecedes(entry->xid, page->xid);

		region->is_imaged = true;
		entry->kind = page->must_be_dirty ? KIND_CHANGED : KIND_FILLED;
		entry->stage = STAGE_MARKED;
		entry->cohort = cycle % 2;
		rest_count_marked(&region->rests[entry->kind], cycle);
		if (has_changed)
			reopen(region, entry);
		else
			entry->xid = page->xid;
	}
	else if (page->visit == VISIT_PRUNED)
		entry->stage = STAGE_SPENT;
	else if (!TransactionIdPrecedes(entry->xid, page->xid))
		return;
	else if (page->visit == VISIT_FILLING)
		entry->stage = STAGE_FILLING;
	else
		entries_delete_item(region->entries, entry);
}

int
backlog_settle(const Batch *batch)
{
	int settled = 0;

	for (int i = 0; i < batch->region_count && regions != NULL; i++)
	{
		const BatchRegion *part = &batch->regions[i];
		const BatchPage *pages = &batch->pages[part->first_page];
		Region *region =
			hash_search(regions, &(RegionKey){part->file, part->number}, HASH_FIND, NULL);

		if (region == NULL)
			continue;
		region->is_refused |= part->is_refused;
		for (int j = 0; j < part->page_count; j++)
		{
			settled += part->is_refused || pages[j].visit != VISIT_LATER;
			if (pages[j].visit != VISIT_LATER)
				settle_page(region, &pages[j]);
		}
	}
	return settled;
}
