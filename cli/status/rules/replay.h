/*
 * replay.h
 *	  Says why a standby is behind, or that it is not.
 */
#ifndef UPKEEP_STATUS_RULES_REPLAY_H
#define UPKEEP_STATUS_RULES_REPLAY_H

#include "status/rules/evidence.h"

extern Replay diagnose_replay(const Evidence *evidence);
extern void check_replay(const Evidence *evidence, FindingList *findings);

#endif
