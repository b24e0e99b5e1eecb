/*
 * outcome.c
 *	  Judges how a statement ended, and what becomes of its tasks.
 *
 * The server's words may be in any language, so we go by SQLSTATE.  That does
 * not say which table of a batch was meant.  On any trouble the tables of a
 * batch run again one by one, which costs little as they are small.
 */
#include "postgres_fe.h"

#include "common/logging.h"
#include "fe_utils/simple_list.h"

#include "common/display.h"
#include "common/encoding.h"
#include "common/query.h"
#include "common/quote.h"
#include "common/runner.h"
#include "common/scratch.h"

#define SQLSTATE_PLAIN_WARNING "01000"
#define SQLSTATE_UNDEFINED_SCHEMA "3F000"
#define SQLSTATE_UNDEFINED_TABLE "42P01"
#define SQLSTATE_DISK_FULL "53100"
#define SQLSTATE_OUT_OF_MEMORY "53200"
#define SQLSTATE_LOCK_NOT_AVAILABLE "55P03"
#define SQLSTATE_QUERY_CANCELED "57014"

#define REMEMBERED_WARNINGS 32
#define MOST_TIMES_GIVEN_WAY 3

static bool
field_is(const PGresult *result, int field, const char *wanted)
{
	const char *value = PQresultErrorField(result, field);

	return value != NULL && strcmp(value, wanted) == 0;
}

static bool
has_sqlstate(const PGresult *result, const char *sqlstate)
{
	return field_is(result, PG_DIAG_SQLSTATE, sqlstate);
}

/* This warning has no SQLSTATE of its own.  The function that raises it has had two names. */
static bool
is_refusal(const PGresult *notice)
{
	return field_is(notice, PG_DIAG_SOURCE_FUNCTION, "vacuum_is_permitted_for_relation") ||
		   field_is(notice, PG_DIAG_SOURCE_FUNCTION, "vacuum_is_relation_owner");
}

/* Nor has this one.  A parent's statement gets it for a partition, and has still done its work. */
static bool
is_unsupported(const Job *job, const PGresult *notice)
{
	const Table *table = job->batch.tasks[0]->table;

	return table != NULL && table->is_foreign &&
		   field_is(notice, PG_DIAG_SOURCE_FUNCTION, "analyze_rel");
}

/* A warning about the horizon comes once for every table. */
static bool
is_repeated(const char *message)
{
	static SimpleStringList seen;
	static int count;

	if (simple_string_list_member(&seen, message))
		return true;
	if (count++ < REMEMBERED_WARNINGS)
		simple_string_list_append(&seen, message);
	return false;
}

static void
print_field(const Job *job, const char *lead, const PGresult *notice, int field)
{
	const char *text =
		decode_text(job->runner->server, job->connection, PQresultErrorField(notice, field));

	while (text != NULL && *text != '\0')
	{
		int length = strcspn(text, "\n");

		fprintf(stderr, "%s%s\n", lead, printable(format("%.*s", length, text)));
		text += length + (text[length] == '\n');
		lead = "  ";
	}
}

void
receive_notice(void *argument, const PGresult *notice)
{
	Job *job = argument;
	const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
	bool is_warning = field_is(notice, PG_DIAG_SEVERITY_NONLOCALIZED, "WARNING");
	size_t mark = scratch_mark();

	/* The statement for a database names a table only because it must. */
	if (message == NULL || job->batch.count == 0 ||
		(job->batch.tasks[0]->table == NULL && job->batch.tasks[0]->target[0] != '\0'))
		return;

	if (has_sqlstate(notice, SQLSTATE_LOCK_NOT_AVAILABLE))
		job->skipped_as = TASK_LOCKED;
	else if (has_sqlstate(notice, SQLSTATE_UNDEFINED_TABLE))
		job->skipped_as = TASK_VANISHED;
	else if (is_refusal(notice))
		job->skipped_as = TASK_FORBIDDEN;
	else if (is_unsupported(job, notice))
		job->skipped_as = TASK_UNSUPPORTED;
	else if (!(job->runner->options.hide_plain_warnings &&
			   has_sqlstate(notice, SQLSTATE_PLAIN_WARNING)) &&
			 !(is_warning && is_repeated(message)))
	{
		clear_display();
		fflush(stdout);
		print_field(job, format("%s:  ", printable(PQresultErrorField(notice, PG_DIAG_SEVERITY))),
					notice, PG_DIAG_MESSAGE_PRIMARY);
		print_field(job, "  ", notice, PG_DIAG_MESSAGE_DETAIL);
		print_field(job, "  ", notice, PG_DIAG_MESSAGE_HINT);
	}
	scratch_release(mark);
}

static TaskState
judge(const Job *job)
{
	if (job->failure == NULL)
		return job->skipped_as;
	if (has_sqlstate(job->failure, SQLSTATE_QUERY_CANCELED) && job->cancel_reason != CANCEL_NONE)
		return job->cancel_reason == CANCEL_TO_STOP ? TASK_CANCELED : TASK_DEFERRED;

	/* With a context, it was some function of an index that missed a table. */
	if ((has_sqlstate(job->failure, SQLSTATE_UNDEFINED_TABLE) ||
		 has_sqlstate(job->failure, SQLSTATE_UNDEFINED_SCHEMA)) &&
		PQresultErrorField(job->failure, PG_DIAG_CONTEXT) == NULL)
		return TASK_VANISHED;
	return TASK_FAILED;
}

/* Workers need shared memory, of which a container may have very little. */
static bool
might_do_without_workers(const Job *job)
{
	return job->workers > 0 && (has_sqlstate(job->failure, SQLSTATE_DISK_FULL) ||
								has_sqlstate(job->failure, SQLSTATE_OUT_OF_MEMORY));
}

static void
settle_task(Job *job, Task *task, TaskState state)
{
	const char *name = describe_batch(&job->batch);

	clear_display();
	task->state = state;
	if (state == TASK_DEFERRED && job->cancel_reason == CANCEL_TO_GIVE_WAY &&
		++task->times_given_way == MOST_TIMES_GIVEN_WAY)
	{
		task->state = TASK_LOCKED;
		pg_log_warning("skipped %s: %s", name, task->problem = "it kept giving way to others");
	}
	else if (state == TASK_DEFERRED)
	{
		task->keeps_its_turn = true;
		put_back(&job->runner->queue, task, TASK_DEFERRED);
	}
	else if (state == TASK_VANISHED)
		pg_log_warning("skipped %s: %s", name, task->problem = "it was dropped or renamed");
	else if (state == TASK_LOCKED)
		pg_log_warning("skipped %s: %s", name, task->problem = "it is locked");
	else if (state == TASK_FORBIDDEN)
		pg_log_warning("skipped %s: %s", name, task->problem = "this role may not vacuum it");
	else if (state == TASK_UNSUPPORTED)
		pg_log_warning("skipped %s: %s", name,
					   task->problem = "its foreign-data wrapper cannot analyze");
	else if (might_do_without_workers(job))
	{
		pg_log_warning("trying %s again without workers: %s", name,
					   result_error(job->failure, job->connection));
		task->useful_workers = 0;
		put_back(&job->runner->queue, task, TASK_WAITING);
	}
	else
	{
		task->problem = result_error(job->failure, job->connection);
		pg_log_error("could not process %s: %s", name, task->problem);
	}
}

void
finish_job(Job *job)
{
	TaskState state = judge(job);

	if (state == TASK_DONE)
		report_done(job);
	for (int i = 0; i < job->batch.count; i++)
	{
		Task *task = job->batch.tasks[i];

		if (state == TASK_DONE || state == TASK_CANCELED)
			task->state = state;
		else if (job->batch.count == 1)
			settle_task(job, task, state);
		else
		{
			task->runs_alone = true;
			put_back(&job->runner->queue, task, TASK_WAITING);
		}
	}
	PQclear(job->failure);
	job->failure = NULL;
	job->batch.count = 0;
}
