/*
 * job.c
 *	  Sends and cancels the statement of one job.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/display.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/query.h"
#include "run/job.h"
#include "run/stopping.h"

bool
send_batch(Job *job, const Server *server, int workers)
{
	size_t mark = scratch_mark();
	const char *sql = batch_statement(&job->batch, workers);
	bool sent;

	Assert(job->database == job->batch.tasks[0]->database->oid && job->reply == NULL);
	Assert(workers >= 0 && workers <= Max(job->batch.tasks[0]->useful_workers, 0));
	job->workers = workers;
	job->started_at = clock_seconds();
	job->cancel_reason = CANCEL_NONE;
	if (server->options->echo)
		clear_display();
	echo_statement(server, sql);
	sent = send_statement(job->connection, sql);
	scratch_release(mark);
	return sent;
}

void
cancel_job(Job *job, CancelReason reason)
{
	const char *error;

	Assert(job->batch.count > 0 && reason != CANCEL_NONE);
	job->cancel_reason = reason;
	job->canceled_at = clock_seconds();
	stop_waits_when(should_abandon);
	error = cancel_statement(job->connection, job->canceled_at + CANCEL_SECONDS);
	stop_waits_when(should_stop);
	if (error != NULL)
	{
		clear_display();
		pg_log_warning("could not cancel %s: %s", describe_batch(&job->batch), error);
	}
}

void
clear_job(Job *job)
{
	for (int i = 0; i < job->batch.count; i++)
		Assert(job->batch.tasks[i]->state != TASK_RUNNING);
	job->batch.count = 0;
	PQclear(job->reply);
	job->reply = NULL;
}

void
disconnect_job(Job *job)
{
	Assert(job->batch.count == 0);
	PQfinish(job->connection);
	job->connection = NULL;
	job->own_delay = (CostDelay){0};
}
