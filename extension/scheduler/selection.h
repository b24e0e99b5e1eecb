/*
 * selection.h
 *	  Applies the lists of patterns to the tables of the current database.
 */
#ifndef UPKEEP_SCHEDULER_SELECTION_H
#define UPKEEP_SCHEDULER_SELECTION_H

#include "catalog/pg_class.h"

#include "scheduler/patterns.h"
#include "scheduler/records.h"

extern bool selection_takes(const Target *target);
extern bool selection_names(const Pattern *pattern, const FormData_pg_class *class);

#endif
