/*
 * views.c
 *	  The scheduler's status, the queue, the running jobs and the history, for SQL.
 *
 * Each function copies what it needs, so that it holds the lock only briefly.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "scheduler/budget.h"
#include "scheduler/history.h"
#include "scheduler/queue.h"
#include "scheduler/settings.h"
#include "scheduler/slots.h"
#include "scheduler/status.h"

#define MAX_COLUMNS 24

typedef struct Row
{
	int count;
	Datum values[MAX_COLUMNS];
	bool nulls[MAX_COLUMNS];
} Row;

static void
add_if(Row *row, bool known, Datum value)
{
	row->nulls[row->count] = !known;
	row->values[row->count++] = value;
}

static void
add(Row *row, Datum value)
{
	add_if(row, true, value);
}

/* The text may come from a database with another encoding.  An empty one is NULL. */
static void
add_text(Row *row, const char *text)
{
	char *copy = pstrdup(text);

	if (!pg_verifymbstr(copy, (int) strlen(copy), true))
	{
		for (char *byte = copy; *byte != '\0'; byte++)
			if (IS_HIGHBIT_SET(*byte))
				*byte = '?';
	}
	add_if(row, *copy != '\0', CStringGetTextDatum(copy));
}

/* Members of pg_monitor may read the views, but must not learn the tables' data from an error. */
static void
add_message(Row *row, const Message *message)
{
	if (message->may_quote_data && !superuser())
		add_text(row, psprintf("error with SQLSTATE %s; see the server log",
							   unpack_sql_state(message->error_code)));
	else
		add_text(row, message->text);
}

/* The columns with which every view of tables starts. */
static Row
begin_row(const Target *target, BlockNumber pages, const char *reason)
{
	Row row = {0};

	add_text(&row, NameStr(target->database_name));
	add_text(&row, NameStr(target->schema_name));
	add_text(&row, NameStr(target->table_name));
	add(&row, ObjectIdGetDatum(target->table));
	add(&row, BoolGetDatum(target->table != target->owner));
	add(&row, Int64GetDatum(pages));
	add_text(&row, reason);
	return row;
}

static void
end_row(FunctionCallInfo fcinfo, Row *row)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	if (result->setDesc->natts != row->count)
		elog(ERROR, "function is declared with the wrong result type");
	tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->nulls);
}

static void
begin_result(FunctionCallInfo fcinfo)
{
	if (!state_exists())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the scheduler of pg_upkeep is not loaded"),
				errhint("Add pg_upkeep to \"shared_preload_libraries\" and restart the server."));

	InitMaterializedSRF(fcinfo, 0);
}

/* Without a launcher there is only this session's setting to go by. */
static Status
read_status(int64 *tables_due)
{
	Status status = {0};
	const char *reason = "pg_upkeep is not in \"shared_preload_libraries\"";

	if (state_exists())
	{
		state_lock(LW_SHARED);
		status = status_get();
		*tables_due = queue_tables_due();
		state_unlock();
		if (status.has_launcher)
			return status;
		reason = RecoveryInProgress() ?
					 "the server is in recovery" :
					 "its process is not running; \"max_worker_processes\" may be too low";
	}

	status.enabled = scheduler_is_enabled();
	strlcpy(status.reason, reason, sizeof(status.reason));
	return status;
}

static const char *
state_name(const Status *status)
{
	if (!status->enabled)
		return "off";
	return status->reason[0] != '\0' ? "idle" : "running";
}

PG_FUNCTION_INFO_V1(upkeep_scheduler_status);

Datum
upkeep_scheduler_status(PG_FUNCTION_ARGS)
{
	int64 tables_due = 0;
	Status status = read_status(&tables_due);
	Row row = {0};

	InitMaterializedSRF(fcinfo, 0);
	add_text(&row, state_name(&status));
	add_text(&row, status.reason);
	add_if(&row, status.enabled && status.reason[0] == '\0', Int64GetDatum(tables_due));
	end_row(fcinfo, &row);
	return (Datum) 0;
}

static const char *
entry_state(const QueueEntry *entry, bool backs_off)
{
	if (entry->is_paused)
		return "paused";
	if (entry->need.pinned)
		return "horizon pinned";
	if (entry->was_locked)
		return "locked";
	return backs_off ? "backing off" : "ready";
}

PG_FUNCTION_INFO_V1(upkeep_scheduler_queue);

Datum
upkeep_scheduler_queue(PG_FUNCTION_ARGS)
{
	const QueueEntry *entries;
	TimestampTz now;
	int count;
	int position = 0;

	begin_result(fcinfo);
	entries = queue_copy_shown(&count);
	now = GetCurrentTimestamp();
	for (int i = 0; i < count; i++)
	{
		const QueueEntry *entry = &entries[i];
		Row row;

		if (entry->need.reason == REASON_NONE || entry->running)
			continue;
		row = begin_row(&entry->target, entry->need.pages, policy_reason_name(entry->need.reason));
		add(&row, Int64GetDatum((int64) entry->need.gauge.amount));
		add(&row, Int64GetDatum((int64) entry->need.gauge.threshold));
		add(&row, Int32GetDatum(++position));
		add_text(&row, entry_state(entry, entry->retry_at > now));
		add(&row, TimestampTzGetDatum(entry->due_since));
		add_if(&row, entry->retry_at > now, TimestampTzGetDatum(entry->retry_at));
		add(&row, Int32GetDatum(entry->times_given_way));
		add(&row, Int32GetDatum(entry->failures));
		add_message(&row, &entry->last_error);
		end_row(fcinfo, &row);
	}
	return (Datum) 0;
}

typedef struct RunningJob
{
	Slot slot;
	CostBudget cost;
	JobPace pace;
} RunningJob;

static List *
copy_running_jobs(void)
{
	RunningJob *jobs = palloc_array(RunningJob, SLOTS);
	List *running = NIL;

	state_lock(LW_SHARED);
	for (int i = FIRST_JOB_SLOT; i < SLOTS; i++)
		jobs[i] = (RunningJob){*slots_get(i), budget_of(i), budget_pace_of(i)};
	state_unlock();

	for (int i = FIRST_JOB_SLOT; i < SLOTS; i++)
		if (jobs[i].slot.ticket != 0 && jobs[i].slot.phase != PHASE_DISMISSED)
			running = lappend(running, &jobs[i]);
	return running;
}

static Row
begin_running_row(const Slot *slot)
{
	Row row = begin_row(&slot->job.target, slot->job.need.pages,
						policy_reason_name(slot->job.need.reason));

	add_if(&row, slot->pid != 0, Int32GetDatum(slot->pid));
	return row;
}

PG_FUNCTION_INFO_V1(upkeep_scheduler_jobs);

Datum
upkeep_scheduler_jobs(PG_FUNCTION_ARGS)
{
	begin_result(fcinfo);
	foreach_ptr(RunningJob, running, copy_running_jobs())
	{
		Row row = begin_running_row(&running->slot);

		add(&row, TimestampTzGetDatum(running->slot.job.started_at));
		add(&row, Float8GetDatum(running->cost.delay));
		add(&row, Int32GetDatum(running->cost.limit));
		add(&row, Int32GetDatum(running->slot.job.times_given_way));
		end_row(fcinfo, &row);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(upkeep_scheduler_pace);

Datum
upkeep_scheduler_pace(PG_FUNCTION_ARGS)
{
	begin_result(fcinfo);
	foreach_ptr(RunningJob, running, copy_running_jobs())
	{
		Row row = begin_running_row(&running->slot);
		const JobPace *pace = &running->pace;
		bool is_paced = running->slot.pid != 0 && pace->reading.reason != PACE_OFF;

		add_if(&row, running->slot.job.max_slowdown > 0, Int32GetDatum(pace->max_slowdown));
		add(&row, Int32GetDatum(pace->effort));
		add_if(&row, is_paced, Int32GetDatum(pace->reading.percent));
		add_text(&row, is_paced ? pace_reason_name(pace->reading.reason) : "");
		end_row(fcinfo, &row);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(upkeep_scheduler_history);

Datum
upkeep_scheduler_history(PG_FUNCTION_ARGS)
{
	const PastJob *jobs;
	int count;

	begin_result(fcinfo);
	jobs = history_copy(&count);
	for (int i = 0; i < count; i++)
	{
		const PastJob *job = &jobs[i];
		Row row = begin_row(&job->target, job->table_pages, job->reason);

		add(&row, TimestampTzGetDatum(job->started_at));
		add(&row, DirectFunctionCall2(timestamp_mi, TimestampTzGetDatum(job->finished_at),
									  TimestampTzGetDatum(job->started_at)));
		add_text(&row, job->outcome);
		add(&row, BoolGetDatum(job->vacuumed));
		add(&row, BoolGetDatum(job->analyzed));
		add_if(&row, job->has_totals, Int64GetDatum(job->pages_scanned));
		add_if(&row, job->has_totals, Int64GetDatum(job->pages_dirtied));
		add_if(&row, job->has_totals, Int64GetDatum(job->rows_removed));
		add_if(&row, job->has_totals, Int64GetDatum(job->rows_not_removable));
		add_if(&row, job->has_totals, Int64GetDatum(job->wal_bytes));
		add_if(&row, job->has_totals, Int32GetDatum(job->parallel_workers));
		add(&row, Int32GetDatum(job->times_given_way));
		add_message(&row, &job->message);
		end_row(fcinfo, &row);
	}
	return (Datum) 0;
}
