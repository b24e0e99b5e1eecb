/*
 * free_space.h
 *	  Offers the space that a vacuum finds to other sessions.
 */
#ifndef UPKEEP_FREE_SPACE_H
#define UPKEEP_FREE_SPACE_H

#include "vacuum/run/state.h"

/* No buffer lock may be held for either. */
extern void free_space_record(Vacuum *vacuum, BlockNumber block, Size space);
extern void free_space_end_phase(Vacuum *vacuum);

#endif
