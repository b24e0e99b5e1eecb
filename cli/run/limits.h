/*
 * limits.h
 *	  --max-wal-rate and --max-slowdown, which vacuum and rescue share.
 */
#ifndef UPKEEP_RUN_LIMITS_H
#define UPKEEP_RUN_LIMITS_H

#include "catalog/ages.h"
#include "run/job.h"
#include "run/queue.h"
#include "run/session.h"

#define LIMITS_HELP                                                                                \
	"      --max-wal-rate=SIZE      write at most this much WAL a second, in all jobs\n"           \
	"      --max-slowdown=PERCENT   slow other sessions by no more (needs the engine)\n"

/* Zero is no limit. */
typedef struct Limits
{
	int wal_rate; /* kilobytes a second */
	int slowdown; /* percent */
} Limits;

/* Both exit on bad input. */
extern int parse_wal_rate(const char *name, const char *value);
extern int parse_slowdown(const char *name, const char *value);

extern bool has_limits(Limits limits);

/* Adds what the limits need to the plan.  Exits if this server or a pooler cannot keep them. */
extern void plan_limits(const Server *server, SessionPlan *sessions, Limits limits);

/* Warns if the server's failsafe will lift the limits for a table of these ages. */
extern void warn_of_failsafe(const Server *server, Limits limits, int64 xid_age, int64 mxid_age);

/* A sentence that says what the limits are, and how they are kept. */
extern const char *describe_limits(const SessionPlan *sessions, Limits limits);

/* The next statement's part of the rate, or 0 if it must wait for another to end. */
extern int choose_wal_share(int rate, JobList jobs, int job_limit, const Queue *queue,
							const Task *task);

/* Whether the cost delay will hold a statement to its share, since the engine cannot. */
extern bool needs_cost_delay(const Job *job, const Task *task);

/* Sets an idle job's session up for a task.  Returns NULL, or a printable error. */
extern const char *apply_wal_share(const Server *server, Job *job, const Task *task, int share);

#endif
