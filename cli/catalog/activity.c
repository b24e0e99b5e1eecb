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

/* An autovacuum worker is recognized by having no role, since any user may see that column. */
static const char activity_query[] =
	"SELECT p.pid, p.datname, a.usesysid IS NULL, a.query LIKE '%(to prevent wraparound)',"
	" coalesce(p.relid, 0), p.phase, p.heap_blks_total, p.heap_blks_scanned,"
	" greatest(extract(epoch FROM now() - a.xact_start), CASE WHEN p.relid > 0 THEN 0 END)"
	" FROM pg_stat_progress_vacuum p JOIN pg_stat_activity a USING (pid)"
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

const char *
describe_vacuum_progress(const RunningVacuum *vacuum)
{
	if (vacuum->phase == NULL)
		return "progress hidden from this role";
	return format("%s, %s scanned", vacuum->phase,
				  format_percent(vacuum->scanned_pages, vacuum->pages));
}
