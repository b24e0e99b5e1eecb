/*
 * targets.h
 *	  The tables that a VACUUM statement covers.
 */
#ifndef UPKEEP_TARGETS_H
#define UPKEEP_TARGETS_H

#include "nodes/pg_list.h"

extern List *targets_list(List *named, uint32 options);

#endif
