/*
 * pace.h
 *	  Slows a vacuum down as the settings ask, until the failsafe says otherwise.
 */
#ifndef UPKEEP_PACE_H
#define UPKEEP_PACE_H

#include "vacuum/run/state.h"

extern void pace_begin(Vacuum *vacuum);
extern void pace_end(void);

/* These may sleep or report, so no buffer lock may be held. */
extern void pace_check(Vacuum *vacuum);
extern void pace_between_pages(Vacuum *vacuum);
extern void pace_settle(Vacuum *vacuum);

extern bool pace_within_index(Vacuum *vacuum);
extern void pace_exempt_wal(Vacuum *vacuum, uint64 bytes);

#endif
