/*
 * upkeep.h
 *	  The rules about whether tables are being vacuumed.
 */
#ifndef UPKEEP_STATUS_RULES_UPKEEP_H
#define UPKEEP_STATUS_RULES_UPKEEP_H

#include "status/rules/evidence.h"

extern void check_holders(const Evidence *evidence, FindingList *findings);
extern void check_stuck_vacuums(const Evidence *evidence, FindingList *findings);
extern void check_scheduler(const Evidence *evidence, FindingList *findings);
extern void check_autovacuum(const Evidence *evidence, FindingList *findings);
extern void check_freezing(const Evidence *evidence, FindingList *findings);
extern void check_dead_rows(const Evidence *evidence, FindingList *findings);
extern void check_counters(const Evidence *evidence, FindingList *findings);

#endif
