/*
 * progress.c
 *	  How far a running vacuum is, over all its phases.
 *
 * Work is counted in pages: the heap once for the scan, and if there are dead items,
 * the indexes and the heap once more.  A page need not take equally long in each
 * phase, so the time left is only a guide until the last of them.
 */
#include "postgres_fe.h"

#include "base/units.h"
#include "status/rules/progress.h"

/* The cleanup of indexes and the truncation show no progress, and may take long. */
#define MOST_DONE 0.99

bool
is_index_of(const ShownVacuum *shown, const TableIndex *index)
{
	return index->is_ready && index->is_on_toast == shown->is_on_toast;
}

/* If the table is unknown, its indexes are taken to be as large as it is. */
static int64
index_pages(const ShownVacuum *shown)
{
	int64 pages = 0;

	if (shown->details == NULL)
		return shown->vacuum.pages;
	for (int i = 0; i < shown->details->index_count; i++)
		if (is_index_of(shown, &shown->details->indexes[i]))
			pages += Max(shown->details->indexes[i].pages, 1);
	return pages;
}

/* Gives the share of the work that was done at one look.  With no index pages it is all scan. */
static double
share_done(const RunningVacuum *look, double indexes)
{
	double pages = Max(look->pages, 1);
	double round = look->scanned_pages - look->finished_pages;
	double through_indexes = look->finished_pages;

	if (is_in_phase(look, "initializing"))
		return 0;
	if (is_in_phase(look, PHASE_INDEXES))
		through_indexes += look->indexes > 0 ? round * look->finished_indexes / look->indexes : 0;
	else if (is_in_phase(look, PHASE_FINISHING))
		through_indexes += round;
	else if (!is_in_phase(look, PHASE_SCANNING))
		return 1;
	if (indexes == 0)
		return look->scanned_pages / pages;
	return (look->scanned_pages + indexes * through_indexes / pages + look->finished_pages) /
		   (2 * pages + indexes);
}

/* Without movement in our sample, the pace since the start serves. */
static void
estimate_time_left(const Facts *facts, ShownVacuum *shown, const RunningVacuum *before,
				   double indexes)
{
	const RunningVacuum *now = &shown->vacuum;
	double done = share_done(now, indexes);
	double gained = before != NULL ? done - share_done(before, indexes) : 0;

	shown->done = Min(done, MOST_DONE);
	shown->has_moved = before == NULL || gained != 0;
	if (before != NULL && now->scanned_pages > before->scanned_pages)
		shown->scan_seconds_left = facts->activity_seconds * (now->pages - now->scanned_pages) /
								   (now->scanned_pages - before->scanned_pages);
	if (done >= 1)
		return;
	if (before != NULL && gained > 0 && is_in_phase(before, now->phase))
		shown->seconds_left = facts->activity_seconds * (1 - done) / gained;
	else if (done > 0 && now->seconds > 0)
		shown->seconds_left = now->seconds * (1 - done) / done;
}

static const Table *
find_table(const Facts *facts, const RunningVacuum *vacuum)
{
	for (int i = 0; i < facts->tables.count && OidIsValid(vacuum->relation); i++)
	{
		const Table *table = &facts->tables.items[i];

		if ((table->heap.oid == vacuum->relation || table->toast.oid == vacuum->relation) &&
			strcmp(table->database->name, vacuum->database) == 0)
			return table;
	}
	return NULL;
}

ShownVacuum
measure_vacuum(const Facts *facts, const RunningVacuum *vacuum)
{
	const RunningVacuum *before = find_vacuum(&facts->first_activity, vacuum->pid);
	ShownVacuum shown = {*vacuum,
						 find_table(facts, vacuum),
						 find_details(facts, vacuum->database, vacuum->relation),
						 .done = UNKNOWN,
						 .seconds_left = UNKNOWN,
						 .scan_seconds_left = UNKNOWN};
	bool has_index_work =
		vacuum->dead_items > 0 || vacuum->index_rounds > 0 || !is_in_phase(vacuum, PHASE_SCANNING);

	shown.is_on_toast = shown.table != NULL && shown.table->toast.oid == vacuum->relation;
	if (before != NULL &&
		(before->relation != vacuum->relation || before->seconds > vacuum->seconds))
		before = NULL;
	if (vacuum->phase != NULL)
		estimate_time_left(facts, &shown, before, has_index_work ? index_pages(&shown) : 0);
	return shown;
}
