/*
 * round.h
 *	  Plans one round of a rescue: the work that gets every database past one line.
 */
#ifndef UPKEEP_RESCUE_ROUND_H
#define UPKEEP_RESCUE_ROUND_H

#include "rescue/attempts.h"
#include "rescue/settings.h"
#include "rescue/situation.h"
#include "run/session.h"

/* What lasts from one round to the next. */
typedef struct Campaign
{
	const RescueSettings *settings;
	const SessionPlan *sessions;
	Situation *situation;
	Attempts *attempts;
} Campaign;

typedef struct Round
{
	TaskList tables;	/* in the order in which they should start */
	TaskList databases; /* these update the ages, once the tables are done */
} Round;

extern Round plan_round(const Campaign *campaign, Line line);

#endif
