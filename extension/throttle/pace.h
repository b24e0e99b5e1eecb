/*
 * pace.h
 *	  Decides, from what other sessions got done, for what share of the time a vacuum may work.
 */
#ifndef UPKEEP_PACE_H
#define UPKEEP_PACE_H

/* Why a vacuum goes as fast as it does. */
typedef enum PaceReason
{
	PACE_OFF,	   /* no limit is set, or no work is under way */
	PACE_IDLE,	   /* other sessions have next to nothing to do */
	PACE_HARMLESS, /* they are busy, but the vacuum hardly slows them */
	PACE_QUERIES,  /* it slows their statements, or has yet to find that it does not */
	PACE_COMMITS,  /* it slows their commits */
	PACE_FLOOR,	   /* the limit asks for less than the slowest pace */
	PACE_FAILSAFE
} PaceReason;

#define PACE_REASON_COUNT (PACE_FAILSAFE + 1)

/* What other sessions got done in some time. */
typedef struct Yield
{
	double seconds;
	double processor_seconds;
	double commits;
} Yield;

/* The time between two looks at the other sessions. */
typedef struct PaceInterval
{
	Yield yield;
	bool was_pause;
	int busy_sessions; /* at its end */
} PaceInterval;

/* All that is remembered of the intervals so far.  It begins as zeroes. */
typedef struct PaceHistory
{
	double seconds;
	double busy_seconds; /* of those, the time in which some session was busy */
	Yield beside_work;
	Yield in_pauses;
	double spared; /* the share of their speed that sessions are taken to keep beside work */
	bool commits_suffer_most;
} PaceHistory;

typedef struct Pace
{
	double share; /* of the time, in which the vacuum works */
	PaceReason reason;
} Pace;

extern void pace_observe(PaceHistory *history, const PaceInterval *interval);

/* The limit is a fraction, and is divided among that many vacuums. */
extern Pace pace_decide(const PaceHistory *history, double limit, int vacuums);

/* When to call the end of a step, if steps go on for some time after that, as to flush their WAL.
 */
extern double pace_step_seconds(Pace pace, double overrun_seconds);

/* How long to pause after a step that took so long in all. */
extern double pace_pause_seconds(Pace pace, double worked_seconds);

/* A few words in lower case, such as "idle server". */
extern const char *pace_reason_name(PaceReason reason);

#endif
