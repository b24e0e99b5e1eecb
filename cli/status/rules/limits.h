/*
 * limits.h
 *	  The rules about the cluster as a whole.
 */
#ifndef UPKEEP_STATUS_RULES_LIMITS_H
#define UPKEEP_STATUS_RULES_LIMITS_H

#include "status/rules/evidence.h"

extern void check_limits(const Evidence *evidence, FindingList *findings);
extern void check_time_left(const Evidence *evidence, FindingList *findings);
extern void check_for_damage(const Evidence *evidence, FindingList *findings);
extern void check_for_unknowns(const Evidence *evidence, FindingList *findings);

#endif
