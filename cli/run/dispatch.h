/*
 * dispatch.h
 *	  Finds each statement a connection, within what the server has room for.
 */
#ifndef UPKEEP_RUN_DISPATCH_H
#define UPKEEP_RUN_DISPATCH_H

#include "run/engine_use.h"
#include "run/job.h"
#include "run/queue.h"
#include "run/session.h"

typedef struct Dispatcher Dispatcher;

extern Dispatcher *create_dispatcher(Server *server, SessionPlan *sessions, EngineUse *engine_use,
									 JobList jobs, Queue *queue, bool may_move);

/* How many jobs may run at once.  A review lifts a lowered limit once its pause is over. */
extern int job_limit(const Dispatcher *dispatcher);
extern void review_job_limit(Dispatcher *dispatcher);

/*
 * Returns an idle job that is connected to the database.  After a failure it
 * returns NULL, and has lowered the job limit or ended the database's tasks,
 * unless the work is stopping anyway.
 */
extern Job *connect_job(Dispatcher *dispatcher, const Database *database, int running);

/* Gives a connected job its share of --max-wal-rate.  A failure is handled as in connect_job. */
extern bool limit_job(Dispatcher *dispatcher, Job *job, const Task *task, int share, int running);

/* Closes the connections that are not needed.  Call this once all jobs that can start have. */
extern void tidy_connections(Dispatcher *dispatcher);

#endif
