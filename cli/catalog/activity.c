/*
 * activity.c
 *	  The vacuums that are running on the server.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "base/units.h"
#include "catalog/activity.h"
#include "client/query.h"
#include "client/rows.h"

/*
 * An autovacuum worker is recognized by having no role, since any user may see that
 * column.  The columns that differ between versions are read through JSON.
 */
static const char activity_query[] =
	"SELECT p.pid, p.datname, a.usesysid IS NULL, a.query LIKE '%(to prevent wraparound)',"
	" coalesce(p.relid, 0), p.phase, p.heap_blks_total, p.heap_blks_scanned,"
	" greatest(extract(epoch FROM now() - a.xact_start), CASE WHEN p.relid > 0 THEN 0 END),"
	" p.heap_blks_vacuumed, p.index_vacuum_count, j ->> 'indexes_total', j ->> 'indexes_processed',"
	" coalesce(j ->> 'num_dead_item_ids', j ->> 'num_dead_tuples')"
	" FROM pg_stat_progress_vacuum p JOIN pg_stat_activity a USING (pid), to_jsonb(p) AS j"
	" WHERE p.datname IS NOT NULL AND a.leader_pid IS NULL ORDER BY a.xact_start, p.pid";

Activity
read_activity(const Server *server)
{
	Activity activity = {0};

	for_each_row(row, run_query(server, server->connection, activity_query, &activity.error))
	{
		RunningVacuum *vacuum = append_item(activity.items, activity.count);

		vacuum->pid = next_number(&row);
		vacuum->database = next_text(&row);
		vacuum->is_autovacuum = next_flag(&row);
		vacuum->prevents_wraparound = next_flag(&row) && vacuum->is_autovacuum;
		vacuum->relation = next_number(&row);
		vacuum->phase = next_text(&row);
		vacuum->pages = next_number(&row);
		vacuum->scanned_pages = next_number(&row);
		vacuum->seconds = next_real(&row);
		vacuum->finished_pages = next_number(&row);
		vacuum->index_rounds = next_number(&row);
		vacuum->indexes = next_number(&row);
		vacuum->finished_indexes = next_number(&row);
		vacuum->dead_items = next_number(&row);
	}
	return activity;
}

const RunningVacuum *
find_vacuum(const Activity *activity, int pid)
{
	for (int i = 0; i < activity->count; i++)
		if (activity->items[i].pid == pid)
			return &activity->items[i];
	return NULL;
}

const char *
describe_vacuum_kind(const RunningVacuum *vacuum)
{
	if (vacuum->prevents_wraparound)
		return "anti-wraparound autovacuum";
	return vacuum->is_autovacuum ? "autovacuum" : "VACUUM";
}

bool
is_in_phase(const RunningVacuum *vacuum, const char *phase)
{
	return vacuum->phase != NULL && strcmp(vacuum->phase, phase) == 0;
}

/* Each phase has its own measure, because "100% scanned" would say that the vacuum is done. */
const char *
describe_vacuum_progress(const RunningVacuum *vacuum)
{
	if (vacuum->phase == NULL)
		return "progress hidden from this role";
	if (is_in_phase(vacuum, PHASE_SCANNING))
		return format("%s, %s scanned", vacuum->phase,
					  format_percent(vacuum->scanned_pages, vacuum->pages));
	if (is_in_phase(vacuum, PHASE_FINISHING))
		return format("%s, %s through", vacuum->phase,
					  format_percent(vacuum->finished_pages, vacuum->pages));
	if (vacuum->indexes > 0)
		return format("%s, %s of %s done", vacuum->phase, format_count(vacuum->finished_indexes),
					  format_count(vacuum->indexes));
	return vacuum->phase;
}
