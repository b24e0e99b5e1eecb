/*
 * unmatched.h
 *	  Warns of patterns that match no table in any database.
 */
#ifndef UPKEEP_SCHEDULER_UNMATCHED_H
#define UPKEEP_SCHEDULER_UNMATCHED_H

#include "scheduler/patterns.h"

/* An inspector names a pattern to the launcher by this hash of its text. */
extern uint64 unmatched_key(const Pattern *pattern);

/* For the launcher. */
extern void unmatched_follow_settings(void);
extern void unmatched_forget(Oid database);
extern void unmatched_note_match(Oid database, uint64 key);
extern void unmatched_begin_round(void);
extern void unmatched_end_round(bool complete);

#endif
