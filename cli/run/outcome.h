/*
 * outcome.h
 *	  Judges how a statement ended, and what becomes of its tasks.
 */
#ifndef UPKEEP_RUN_OUTCOME_H
#define UPKEEP_RUN_OUTCOME_H

#include "run/job.h"
#include "run/policy.h"
#include "run/report.h"

/* What the server's warnings have said about the statement of one job. */
typedef struct Outcome
{
	const Job *job;
	const Server *server;
	const RunOptions *options;
	ReportReader reports;
	TaskState skipped_as; /* TASK_DONE unless a warning said that a table was skipped */
} Outcome;

/* Call this before each statement is sent.  The outcome must last as long as the connection. */
extern void begin_outcome(Outcome *outcome, const Job *job, const Server *server,
						  const RunOptions *options);

/* Once the whole reply has arrived, these judge it, and end the tasks or queue them again. */
extern TaskState judge_outcome(const Outcome *outcome);
extern void conclude_batch(const Job *job, TaskState state, Queue *queue);

#endif
