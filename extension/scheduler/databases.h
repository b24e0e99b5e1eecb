/*
 * databases.h
 *	  Which databases the launcher should have inspected.
 */
#ifndef UPKEEP_SCHEDULER_DATABASES_H
#define UPKEEP_SCHEDULER_DATABASES_H

#include "scheduler/records.h"

extern bool databases_begin_round(void);
extern Oid databases_next(void);
extern void databases_take(Oid database);
extern Scope databases_scope(Oid database);
extern void databases_note_inspection(const Job *job);
extern bool databases_have_surge(void);
extern void databases_recheck(Oid database);
extern void databases_recheck_all(void);

#endif
