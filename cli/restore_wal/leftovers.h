/*
 * leftovers.h
 *	  What a killed run has left.
 */
#ifndef UPKEEP_RESTORE_LEFTOVERS_H
#define UPKEEP_RESTORE_LEFTOVERS_H

#include "data_directory.h"
#include "options.h"

/* Nothing depends on this cleanup, so its failures are not reported. */
extern void restore_remove_leftovers(const RestoreOptions *options, const DataDirectory *cluster);

#endif
