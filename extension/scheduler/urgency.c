/*
 * urgency.c
 *	  How hard a job works against wraparound, as its table goes on ageing.
 *
 * This holds only with "all".  Otherwise autovacuum is there to take over.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/transam.h"
#include "postmaster/autovacuum.h"

#include "scheduler/settings.h"
#include "scheduler/urgency.h"

static bool
applies_to(const Job *job)
{
	return scheduler_takes_all() && job->freezing && policy_is_wraparound(job->need.reason);
}

/* The age that is the reason for the job. */
static double
present_age(const Need *need)
{
	return (int32) (need->reason == REASON_XID_AGE ?
						ReadNextTransactionId() - need->frozen.xid :
						ReadNextMultiXactId() - need->frozen.multixact);
}

/* A table's own, lower maximum age says when to freeze it, and not that there is danger. */
double
urgency_effort(const Job *job)
{
	if (!applies_to(job))
		return 0;
	return policy_effort(present_age(&job->need),
						 job->need.reason == REASON_XID_AGE ? autovacuum_freeze_max_age :
															  MultiXactMemberFreezeThreshold(),
						 job->need.pages);
}

bool
urgency_insists(const Job *job)
{
	return applies_to(job) && policy_insists(present_age(&job->need), job->need.gauge.threshold);
}
