/*
 * results.c
 *	  What a run has yielded in all, and what kept it from yielding more.
 */
#include "postgres_fe.h"

#include "access/transam.h"

#include "base/interrupt.h"
#include "base/scratch.h"
#include "base/units.h"
#include "base/wait.h"
#include "client/query.h"
#include "client/rows.h"
#include "vacuum/results.h"

/* On a busy server, every vacuum leaves a few rows that have only just died. */
#define FEWEST_ROWS_HELD 100

static bool
is_wal_reported(const Server *server, const VacuumSettings *settings)
{
	return server->features.full_report && !settings->full && !settings->analyze_only;
}

/* Once the run has been told to stop, it must not wait for the server again. */
static bool
may_ask_server(void)
{
	return !is_interrupted() && (time_limit() == FOREVER || clock_seconds() < time_limit());
}

int64
mark_wal(const Server *server, const VacuumSettings *settings)
{
	const char *error;
	Row row;

	if (is_wal_reported(server, settings) || !may_ask_server())
		return UNKNOWN;
	row = first_row(run_query(server, server->connection,
							  "SELECT pg_current_wal_insert_lsn() - '0/0'", &error));
	return row.result != NULL ? next_number(&row) : UNKNOWN;
}

static Yield
sum_yields(const TaskList *tasks)
{
	Yield total = {0};

	for (const Task *task = tasks->items; task < tasks->items + tasks->count; task++)
	{
		total.removed_rows += task->yield.removed_rows;
		total.kept_rows += task->yield.kept_rows;
		total.pinned_rows += task->yield.pinned_rows;
		total.wal_bytes += task->yield.wal_bytes;
		total.is_reported |= task->yield.is_reported;
		total.is_estimate |= task->yield.is_estimate;
	}
	return total;
}

static bool
was_in_vain(const Yield *yield, const Yield *total)
{
	return yield->kept_rows > yield->removed_rows &&
		   (yield->kept_rows >= FEWEST_ROWS_HELD || total->removed_rows == 0);
}

/*
 * A transaction that began after the vacuum is not to blame, however old it is by now.
 * The next XID was read before the holders' ages, so we never take one for too young.
 * A slot or a standby moves on by itself, and may still be the cause.  The rows of a
 * distributed table may have been kept on any node, so we blame nobody here.
 */
static const Holder *
find_holder(const HolderList *holders, uint32 next_xid, const Task *task)
{
	const Table *table = task->table;
	const Holder *oldest = NULL;
	int64 oldest_age = 0;

	for (const Holder *holder = holders->items; holder < holders->items + holders->count; holder++)
	{
		int64 age =
			holder_age_for(holder, table->database->name, table->is_catalog, table->is_shared);
		bool is_transaction = holder->kind == HOLDER_SESSION || holder->kind == HOLDER_PREPARED;
		bool is_later = TransactionIdIsValid(task->yield.cutoff) &&
						(int32) (next_xid - (uint32) age - task->yield.cutoff) > 0;

		if (age > oldest_age && !(is_transaction && is_later))
		{
			oldest = holder;
			oldest_age = age;
		}
	}
	return oldest;
}

static void
add_held(Results *results, const Holder *holder, const Task *task)
{
	HeldBack *held = NULL;

	for (int i = 0; i < results->held_count; i++)
		if (results->held[i].holder == holder)
			held = &results->held[i];
	if (held == NULL)
		held = append_item(results->held, results->held_count);

	held->holder = holder;
	held->tables++;
	held->rows += task->yield.kept_rows;
	if (task->yield.kept_rows > held->worst_rows)
	{
		held->worst = task->table;
		held->worst_rows = task->yield.kept_rows;
	}
}

static void
find_held(const Server *server, const TaskList *tasks, Results *results)
{
	HolderList holders = {0};
	Ages ages = {0};
	const char *error;

	for (const Task *task = tasks->items; task < tasks->items + tasks->count; task++)
	{
		if (!was_in_vain(&task->yield, &results->total))
			continue;
		if (results->held_count == 0 && may_ask_server() && try_read_ages(server, &ages, &error))
		{
			holders = read_holders(server, &(Omissions){0});
			rank_holders(&holders, &ages);
		}
		add_held(results, task->is_passed_on ? NULL : find_holder(&holders, ages.next_xid, task),
				 task);
	}
}

Results
gather_results(const Server *server, const VacuumSettings *settings, const Plan *plan,
			   int64 wal_mark)
{
	Results results = {.total = sum_yields(&plan->tables),
					   .is_wal_of_whole_server = !is_wal_reported(server, settings)};

	if (results.is_wal_of_whole_server)
	{
		int64 end = mark_wal(server, settings);

		results.total.wal_bytes = wal_mark == UNKNOWN || end == UNKNOWN ? UNKNOWN : end - wal_mark;
	}
	find_held(server, &plan->tables, &results);
	return results;
}
