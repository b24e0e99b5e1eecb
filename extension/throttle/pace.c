/*
 * pace.c
 *	  Decides, from what other sessions got done, for what share of the time a vacuum may work.
 *
 * A paced vacuum works in steps of a few milliseconds, and pauses in between.  That is
 * also an experiment, repeated dozens of times a second: other sessions get a certain
 * amount done in the pauses, and less beside the steps.  The share that they lose beside a
 * step is the harm.  If they lose 60% there, and may lose 15% in all, the vacuum may work a
 * quarter of the time.  Nothing need be known of the cause, or of the time before the vacuum.
 *
 * The measure is noisy, so it is used with caution.  The harm is at first taken to be
 * total.  It follows a worse measurement at once, and a better one only gradually.
 *
 * The functions here are pure: they read no clock, no setting and no shared memory.
 */
#include "postgres.h"

#include <math.h>

#include "throttle/pace.h"

/* The slowest pace, and the fastest that still leaves pauses to compare the steps with. */
#define LEAST_SHARE 0.01
#define MOST_SHARE_WHILE_BUSY 0.9

/* Sessions count not at all if they are busy for less of the time, and in full if for more. */
#define IDLE_LOAD 0.05
#define FULL_LOAD 0.25

/* Fewer commits than this count in proportion, since their rate is mostly chance. */
#define FULL_COMMITS_A_SECOND 100.0

/* In each of these times, what is remembered fades to 1/e. */
#define LOAD_MEMORY_SECONDS 0.25
#define WORK_MEMORY_SECONDS 0.1	 /* of work alone */
#define PAUSE_MEMORY_SECONDS 0.5 /* of pauses alone */
#define HARM_MEMORY_SECONDS 0.7

/* A longer interval was a wait for something else, and says no more than one of this length. */
#define LONGEST_EVIDENCE_SECONDS 0.05

#define USUAL_PAUSE_SECONDS 0.02
#define LONGEST_PAUSE_SECONDS 0.5
#define SHORTEST_STEP_SECONDS 0.001

/* On a disk whose every flush is slow, shortening the steps further would only waste flushes. */
#define MOST_OVERRUN_FOR_WORK 10.0

static double
fraction(double value)
{
	return Max(0.0, Min(value, 1.0));
}

/* How much the other sessions count, from 0 to 1. */
static double
presence(const PaceHistory *history)
{
	double load = history->seconds > 0 ? history->busy_seconds / history->seconds : 0;

	return fraction((load - IDLE_LOAD) / (FULL_LOAD - IDLE_LOAD));
}

static void
observe_load(PaceHistory *history, const PaceInterval *interval)
{
	const Yield *yield = &interval->yield;
	double kept = exp(-yield->seconds / LOAD_MEMORY_SECONDS);
	double load = fraction(Max(interval->busy_sessions, yield->processor_seconds / yield->seconds));

	history->seconds = history->seconds * kept + (1 - kept);
	history->busy_seconds = history->busy_seconds * kept + (1 - kept) * load;
}

static void
add_yield(Yield *sum, const Yield *yield, double seconds, double memory_seconds)
{
	double kept = exp(-seconds / memory_seconds);
	double part = seconds / yield->seconds;

	sum->seconds = sum->seconds * kept + seconds;
	sum->processor_seconds = sum->processor_seconds * kept + part * yield->processor_seconds;
	sum->commits = sum->commits * kept + part * yield->commits;
}

/* Sessions that got nothing done even in the pauses cannot be measured, so the worst is assumed. */
static double
loss(double rate_beside_work, double rate_in_pauses)
{
	return rate_in_pauses > 0 ? fraction(1 - rate_beside_work / rate_in_pauses) : 1;
}

/* Commits are judged apart, or many readers that are not slowed would hide a few writers. */
static void
judge_harm(PaceHistory *history, double seconds)
{
	const Yield *work = &history->beside_work;
	const Yield *pauses = &history->in_pauses;
	double commit_rate = pauses->commits / pauses->seconds;
	double to_queries =
		loss(work->processor_seconds / work->seconds, pauses->processor_seconds / pauses->seconds);
	double to_commits = loss(work->commits / work->seconds, commit_rate) *
						fraction(commit_rate / FULL_COMMITS_A_SECOND);
	double remembered = (1 - history->spared) * exp(-seconds / HARM_MEMORY_SECONDS);

	history->spared = 1 - Max(remembered, Max(to_queries, to_commits));

	/* A session that waits for its commit runs no statement either, so commits win a near tie. */
	history->commits_suffer_most = to_commits > 0.5 * to_queries;
}

void
pace_observe(PaceHistory *history, const PaceInterval *interval)
{
	double seconds = Min(interval->yield.seconds, LONGEST_EVIDENCE_SECONDS);

	if (seconds <= 0)
		return;

	observe_load(history, interval);
	if (presence(history) == 0)
	{
		/* The next load may be of another kind. */
		*history =
			(PaceHistory){.seconds = history->seconds, .busy_seconds = history->busy_seconds};
		return;
	}

	if (interval->was_pause)
		add_yield(&history->in_pauses, &interval->yield, seconds, PAUSE_MEMORY_SECONDS);
	else
		add_yield(&history->beside_work, &interval->yield, seconds, WORK_MEMORY_SECONDS);
	if (history->in_pauses.seconds > 0 && history->beside_work.seconds > 0)
		judge_harm(history, seconds);
}

Pace
pace_decide(const PaceHistory *history, double limit, int vacuums)
{
	double harm_of_all = presence(history) * (1 - history->spared) * vacuums;

	Assert(limit > 0 && vacuums > 0);
	if (presence(history) <= limit)
		return (Pace){1, presence(history) < 1 ? PACE_IDLE : PACE_HARMLESS};
	if (harm_of_all * MOST_SHARE_WHILE_BUSY <= limit)
		return (Pace){MOST_SHARE_WHILE_BUSY, PACE_HARMLESS};
	if (harm_of_all * LEAST_SHARE > limit)
		return (Pace){LEAST_SHARE, PACE_FLOOR};
	return (Pace){limit / harm_of_all, history->commits_suffer_most ? PACE_COMMITS : PACE_QUERIES};
}

/* Other sessions may stand still for a whole step, so its length sets their worst latency. */
double
pace_step_seconds(Pace pace, double overrun_seconds)
{
	double whole = Max(USUAL_PAUSE_SECONDS * pace.share / (1 - pace.share), SHORTEST_STEP_SECONDS);

	Assert(pace.share < 1);
	return Min(Max(whole - overrun_seconds, overrun_seconds / MOST_OVERRUN_FOR_WORK), whole);
}

double
pace_pause_seconds(Pace pace, double worked_seconds)
{
	return Min(worked_seconds * (1 - pace.share) / pace.share, LONGEST_PAUSE_SECONDS);
}

const char *
pace_reason_name(PaceReason reason)
{
	static const char *const names[PACE_REASON_COUNT] = {
		[PACE_OFF] = "not paced",			[PACE_IDLE] = "idle server",
		[PACE_HARMLESS] = "little harm",	[PACE_QUERIES] = "sparing queries",
		[PACE_COMMITS] = "sparing commits", [PACE_FLOOR] = "slowest pace",
		[PACE_FAILSAFE] = "failsafe",
	};

	Assert(reason < PACE_REASON_COUNT);
	return names[reason];
}
