/*
 * databases.h
 *	  Which databases the launcher should have inspected.
 */
#ifndef UPKEEP_SCHEDULER_DATABASES_H
#define UPKEEP_SCHEDULER_DATABASES_H

extern bool databases_begin_round(void);
extern Oid databases_next(void);
extern void databases_take(Oid database);
extern void databases_disregard_age(Oid database);
extern void databases_recheck(Oid database);
extern void databases_recheck_all(void);

#endif
