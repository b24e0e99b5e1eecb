/*
 * truncate.h
 *	  Gives the empty pages at the end of a table back to the file system.
 */
#ifndef UPKEEP_TRUNCATE_H
#define UPKEEP_TRUNCATE_H

#include "vacuum/run/state.h"

extern void truncate_empty_tail(Vacuum *vacuum, const Tally *total);

#endif
