/*
 * orphans.h
 *	  Drops the temporary tables that a session has left behind.
 */
#ifndef UPKEEP_SCHEDULER_ORPHANS_H
#define UPKEEP_SCHEDULER_ORPHANS_H

#include "catalog/pg_class.h"

#include "scheduler/records.h"

extern bool orphans_include(Form_pg_class class);

/* Runs a transaction of its own.  Never waits for the table or its schema. */
extern Outcome orphans_drop(const Target *target);

#endif
