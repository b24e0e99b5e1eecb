/*
 * housekeeping.h
 *	  Finds chores: wasted space, invalid indexes and bad statistics.
 */
#ifndef UPKEEP_STATUS_RULES_HOUSEKEEPING_H
#define UPKEEP_STATUS_RULES_HOUSEKEEPING_H

#include "status/rules/evidence.h"

/* The largest gains come first. */
extern FindingList find_chores(const Evidence *evidence);

/* The one finding that chores can raise, if the user gave a threshold. */
extern void check_waste(const Evidence *evidence, FindingList *findings);

extern int64 total_gain(const FindingList *chores);

#endif
