/*
 * removal.h
 *	  Lists the holders that are in the way, and removes those that the user named.
 */
#ifndef UPKEEP_RESCUE_REMOVAL_H
#define UPKEEP_RESCUE_REMOVAL_H

#include "rescue/settings.h"
#include "rescue/situation.h"

/* Returns false after it has reported a removal that failed, or that would do harm. */
extern bool remove_named_holders(Situation *situation, const RescueSettings *settings);

extern bool is_any_holder_behind(const Situation *situation, Line line);

/* Prints nothing, not even the heading, if no holder is behind the line. */
extern void print_holders_behind(const Situation *situation, Line line, const char *heading);

#endif
