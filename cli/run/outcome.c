/*
 * outcome.c
 *	  Judges how a statement ended, and what becomes of its tasks.
 *
 * The server's messages may be in any language, so we go by SQLSTATE.  A SQLSTATE
 * does not say which table of a batch was meant.  So after any trouble the tables
 * of a batch run again one by one, which costs little as they are small.
 */
#include "postgres_fe.h"

#include "common/logging.h"
#include "fe_utils/simple_list.h"

#include "base/display.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "client/encoding.h"
#include "client/query.h"
#include "engine_facts.h"
#include "run/outcome.h"

#define SQLSTATE_SUCCESS "00000"
#define SQLSTATE_PLAIN_WARNING "01000"
#define SQLSTATE_UNDEFINED_SCHEMA "3F000"
#define SQLSTATE_UNDEFINED_TABLE "42P01"
#define SQLSTATE_DISK_FULL "53100"
#define SQLSTATE_OUT_OF_MEMORY "53200"
#define SQLSTATE_LOCK_NOT_AVAILABLE "55P03"
#define SQLSTATE_QUERY_CANCELED "57014"

#define REMEMBERED_WARNINGS 32
#define MOST_TIMES_GIVEN_WAY 3

/* Citus passes on what a shard's server says, as a debug message with the same SQLSTATE. */
static bool
is_from_shard(const PGresult *notice)
{
	return field_is(notice, PG_DIAG_SOURCE_FUNCTION, "DefaultCitusNoticeReceiver");
}

static const char *
read_severity(const PGresult *notice, int field)
{
	if (is_from_shard(notice))
		return has_sqlstate(notice, SQLSTATE_SUCCESS) ? "INFO" : "WARNING";
	return PQresultErrorField(notice, field);
}

static bool
has_severity(const PGresult *notice, const char *wanted)
{
	const char *severity = read_severity(notice, PG_DIAG_SEVERITY_NONLOCALIZED);

	return severity != NULL && strcmp(severity, wanted) == 0;
}

/*
 * The warning of a missing privilege has no SQLSTATE of its own, so we go by the
 * function that raises it.  That function's name depends on the server's version.
 * Of a shard's warning we have only the words.
 */
static bool
is_refusal(const PGresult *notice)
{
	if (is_from_shard(notice))
		return strstr(PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY),
					  "permission denied to ") != NULL;
	return field_is(notice, PG_DIAG_SOURCE_FUNCTION, "vacuum_is_permitted_for_relation") ||
		   field_is(notice, PG_DIAG_SOURCE_FUNCTION, "vacuum_is_relation_owner");
}

/*
 * The warning that a foreign table cannot be analyzed has no SQLSTATE either.  It
 * counts only for the table that was named: a parent's statement gets it for a
 * partition, and has still done its work.
 */
static bool
is_unsupported(const Job *job, const PGresult *notice)
{
	const Table *table = job->batch.tasks[0]->table;

	return table != NULL && table->is_foreign &&
		   field_is(notice, PG_DIAG_SOURCE_FUNCTION, "analyze_rel");
}

/* Some warnings, as of an old removal cutoff, come for every table.  Each is printed only once. */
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

/* Without VERBOSE these would be in the server's log.  With it, nobody but us gets them. */
static bool
tells_of_hindrance(const char *message)
{
	return strncmp(message, UPKEEP_NAME ": ", strlen(UPKEEP_NAME ": ")) == 0 &&
		   (strstr(message, "too little shared memory") != NULL ||
			strstr(message, "could not start") != NULL);
}

static bool
is_shown(const RunOptions *options, const PGresult *notice, const char *message)
{
	if (has_severity(notice, "DEBUG") || has_severity(notice, "LOG"))
		return false;
	if (options->hide_reports && has_severity(notice, "INFO"))
		return tells_of_hindrance(message) ||
			   field_is(notice, PG_DIAG_SOURCE_FUNCTION, "exec_stmt_raise");
	if (options->hide_plain_warnings && has_sqlstate(notice, SQLSTATE_PLAIN_WARNING))
		return false;
	return !(has_severity(notice, "WARNING") && is_repeated(message));
}

static void
print_field(const Outcome *outcome, const char *lead, const PGresult *notice, int field)
{
	const char *text =
		decode_text(outcome->server, outcome->job->connection, PQresultErrorField(notice, field));

	while (text != NULL && *text != '\0')
	{
		int length = strcspn(text, "\n");

		fprintf(stderr, "%s%s\n", lead, printable(format("%.*s", length, text)));
		text += length + (text[length] == '\n');
		lead = "  ";
	}
}

static void
receive_notice(void *argument, const PGresult *notice)
{
	Outcome *outcome = argument;
	const Job *job = outcome->job;
	const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
	size_t mark = scratch_mark();

	if (message == NULL || job->batch.count == 0 || job->batch.tasks[0]->has_token_target)
		return;

	if (has_severity(notice, "INFO"))
		read_report(&outcome->reports, notice);
	if (has_sqlstate(notice, SQLSTATE_LOCK_NOT_AVAILABLE))
		outcome->skipped_as = TASK_LOCKED;
	else if (has_sqlstate(notice, SQLSTATE_UNDEFINED_TABLE))
		outcome->skipped_as = TASK_VANISHED;
	else if (is_refusal(notice))
		outcome->skipped_as = TASK_FORBIDDEN;
	else if (is_unsupported(job, notice))
		outcome->skipped_as = TASK_UNSUPPORTED;
	else if (is_shown(outcome->options, notice, message))
	{
		clear_display();
		fflush(stdout);
		print_field(outcome, format("%s:  ", printable(read_severity(notice, PG_DIAG_SEVERITY))),
					notice, PG_DIAG_MESSAGE_PRIMARY);
		print_field(outcome, "  ", notice, PG_DIAG_MESSAGE_DETAIL);
		print_field(outcome, "  ", notice, PG_DIAG_MESSAGE_HINT);
	}
	scratch_release(mark);
}

void
begin_outcome(Outcome *outcome, const Job *job, const Server *server, const RunOptions *options)
{
	*outcome = (Outcome){job, server, options, begin_reports(server, &job->batch), TASK_DONE};
	PQsetNoticeReceiver(job->connection, receive_notice, outcome);
}

TaskState
judge_outcome(const Outcome *outcome)
{
	const Job *job = outcome->job;

	Assert(job->reply != NULL);
	if (has_succeeded(job->reply))
		return outcome->skipped_as;
	if (has_sqlstate(job->reply, SQLSTATE_QUERY_CANCELED) && job->cancel_reason != CANCEL_NONE)
		return job->cancel_reason == CANCEL_TO_STOP ? TASK_CANCELED : TASK_POSTPONED;

	/* An error with a context came from an index's function, and is about some other table. */
	if ((has_sqlstate(job->reply, SQLSTATE_UNDEFINED_TABLE) ||
		 has_sqlstate(job->reply, SQLSTATE_UNDEFINED_SCHEMA)) &&
		PQresultErrorField(job->reply, PG_DIAG_CONTEXT) == NULL)
		return TASK_VANISHED;
	return TASK_FAILED;
}

/* Workers need shared memory, of which a container may have very little. */
static bool
might_do_without_workers(const Job *job)
{
	return job->workers > 0 && (has_sqlstate(job->reply, SQLSTATE_DISK_FULL) ||
								has_sqlstate(job->reply, SQLSTATE_OUT_OF_MEMORY));
}

static void
skip_task(Task *task, const char *name, TaskState state, const char *problem)
{
	task->state = state;
	task->problem = problem;
	pg_log_warning("skipped %s: %s", name, problem);
}

static void
conclude_task(const Job *job, Task *task, TaskState state, Queue *queue)
{
	const char *name = describe_batch(&job->batch);

	clear_display();
	if (state == TASK_POSTPONED && job->cancel_reason == CANCEL_TO_GIVE_WAY &&
		++task->times_given_way == MOST_TIMES_GIVEN_WAY)
		skip_task(task, name, TASK_LOCKED, "it kept giving way to others");
	else if (state == TASK_POSTPONED)
	{
		task->keeps_its_turn = true;
		put_back(queue, task, TASK_POSTPONED);
	}
	else if (state == TASK_VANISHED)
		skip_task(task, name, state, "it was dropped or renamed");
	else if (state == TASK_LOCKED)
		skip_task(task, name, state, "it is locked");
	else if (state == TASK_FORBIDDEN)
		skip_task(task, name, state, "this role may not vacuum it");
	else if (state == TASK_UNSUPPORTED)
		skip_task(task, name, state, "its foreign-data wrapper cannot analyze");
	else if (might_do_without_workers(job))
	{
		pg_log_warning("trying %s again without workers: %s", name,
					   result_error(job->reply, job->connection));
		task->useful_workers = 0;
		put_back(queue, task, TASK_WAITING);
	}
	else
	{
		Assert(state == TASK_FAILED);
		task->state = state;
		task->problem = result_error(job->reply, job->connection);
		pg_log_error("could not process %s: %s", name, task->problem);
	}
}

void
conclude_batch(const Job *job, TaskState state, Queue *queue)
{
	for (int i = 0; i < job->batch.count; i++)
	{
		Task *task = job->batch.tasks[i];

		if (state == TASK_DONE || state == TASK_CANCELED)
			task->state = state;
		else if (job->batch.count == 1)
			conclude_task(job, task, state, queue);
		else
		{
			task->runs_alone = true;
			put_back(queue, task, TASK_WAITING);
		}
	}
}
