/*
 * keeping.c
 *	  Judges holders: by their age, by the clock, and by the dead rows that they keep.
 *
 * No counter says when a table's rows died, so none says whether a snapshot can see
 * them.  A busy server always has snapshots, and most end at once.  We blame one
 * that has lasted, or that a vacuum has already failed to get past.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "base/units.h"
#include "status/rules/keeping.h"

#define PASSING_SECONDS 1
#define LASTING_SECONDS 60

/* With fewer dead rows, a small table is not worth ending a transaction that is not lasting. */
#define MANY_DEAD_ROWS 50000

/* The holders are read by several queries, between which their ages move on. */
#define DRIFT_SECONDS 0.1
#define DRIFT_SHARE 0.01

static bool
is_writer(const Facts *facts, const Holder *holder)
{
	const Process *process = find_process(&facts->processes, holder->pid);

	return holder->kind == HOLDER_PREPARED ||
		   (holder->kind == HOLDER_SESSION && process != NULL && process->writes);
}

static bool
is_feedback(const Holder *holder)
{
	return holder->kind == HOLDER_STANDBY ||
		   (holder->kind == HOLDER_PHYSICAL_SLOT && holder->pid != UNKNOWN);
}

/*
 * While a transaction with an ID is open, each new snapshot is as old as that, and so is
 * every standby's feedback.  These echoes go when it does, and are not to be blamed.
 */
void
find_echoes(const Evidence *evidence, Diagnoses *diagnoses)
{
	const Facts *facts = evidence->facts;
	const Holder *end = facts->holders.items + facts->holders.count;
	const Holder *writer = facts->holders.items;
	double drift = DRIFT_SECONDS * Max(evidence->figures->gauges[RESOURCE_XIDS].per_second, 0);

	diagnoses->is_echo = scratch_zeroed((facts->holders.count + 1) * sizeof(bool));
	while (writer < end && !is_writer(facts, writer))
		writer++;
	if (writer == end)
		return;
	diagnoses->oldest_writer = writer;
	drift += DRIFT_SHARE * writer->xid_age;
	for (const Holder *each = facts->holders.items; each < end; each++)
		diagnoses->is_echo[each - facts->holders.items] =
			llabs(each->xid_age - writer->xid_age) <= drift &&
			(is_feedback(each) || (each->kind == HOLDER_SESSION &&
								   each->seconds < LASTING_SECONDS && !is_writer(facts, each)));
}

/* A standby's own transactions hold nothing on the primary, unless it sends feedback. */
bool
is_old_holder(const Evidence *evidence, const Holder *holder)
{
	const StatusSettings *settings = evidence->settings;
	const Facts *facts = evidence->facts;
	bool reaches_primary = !facts->server->is_standby ||
						   parameter_is(&facts->parameters, "hot_standby_feedback", "on");

	return Max(holder->xid_age, holder->mxid_age) > settings->max_holder_age ||
		   (holder->seconds > settings->max_holder_time && holder->xid_age > 0 && reaches_primary);
}

/* For a holder without a clock, the time follows from how fast transaction IDs are used. */
static Keeping
judge_without_time(const Evidence *evidence, const Holder *holder, int64 age)
{
	double rate = evidence->figures->gauges[RESOURCE_XIDS].per_second;

	if (rate > 0)
		return age / rate >= LASTING_SECONDS ? KEEPS_FOR_LONG :
			   age / rate >= PASSING_SECONDS ? KEEPS_FOR_NOW :
											   KEEPS_NOTHING;
	return rate == UNKNOWN && holder->kind == HOLDER_SESSION ? KEEPS_FOR_NOW : KEEPS_FOR_LONG;
}

static Keeping
judge_by_time(const Evidence *evidence, const Holder *holder, const Patient *patient)
{
	double began_at = evidence->facts->now - holder->seconds;
	bool is_grave =
		patient->need == NEEDS_CLEANING || patient->part->storage->dead_rows >= MANY_DEAD_ROWS;

	if (holder->seconds >= LASTING_SECONDS || (is_grave && patient->part->vacuumed_at > began_at))
		return KEEPS_FOR_LONG;
	return holder->seconds >= PASSING_SECONDS ? KEEPS_FOR_NOW : KEEPS_NOTHING;
}

/* To delete or update a row, a statement must scan its table or one of the indexes. */
static bool
began_after_last_change(const Evidence *evidence, const Holder *holder, const Details *details)
{
	return holder->kind == HOLDER_SESSION && holder->seconds != UNKNOWN &&
		   details->scanned_at != UNKNOWN &&
		   details->scanned_at < evidence->facts->now - holder->seconds - PASSING_SECONDS;
}

static Keeping
judge_holder(const Evidence *evidence, const Holder *holder, const Patient *patient)
{
	const Table *table = patient->details->table;
	int64 age = holder_age_for(holder, table->database->name, table->is_catalog,
							   patient->details->is_shared);

	if (patient->need == NEEDS_FREEZING)
		return age > evidence->facts->server->freeze_max_age ? KEEPS_FOR_LONG : KEEPS_NOTHING;
	if (age <= 0 || patient->part->storage->dead_rows == 0 ||
		began_after_last_change(evidence, holder, patient->details))
		return KEEPS_NOTHING;
	if (is_old_holder(evidence, holder) || holder->kind == HOLDER_SETTING ||
		(is_slot(holder) && holder->pid == UNKNOWN))
		return KEEPS_FOR_LONG;
	return holder->seconds == UNKNOWN ? judge_without_time(evidence, holder, age) :
										judge_by_time(evidence, holder, patient);
}

const Holder *
find_keeper(const Evidence *evidence, const Patient *patient, Keeping least)
{
	const HolderList *holders = &evidence->facts->holders;

	for (int i = 0; i < holders->count; i++)
	{
		Holder holder = holders->items[i];
		const Holder *cause = evidence->diagnoses->is_echo[i] ? evidence->diagnoses->oldest_writer :
																&holders->items[i];

		/* Feedback takes a writer's age to every database, and has no clock of its own. */
		if (is_feedback(&holder))
			holder.seconds = cause->seconds;
		if (judge_holder(evidence, &holder, patient) >= least)
			return cause;
	}
	return NULL;
}
