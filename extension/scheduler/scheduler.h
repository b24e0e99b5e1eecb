/*
 * scheduler.h
 *	  Vacuums large tables in the background.  scheduler.c has a map of the files.
 */
#ifndef UPKEEP_SCHEDULER_SCHEDULER_H
#define UPKEEP_SCHEDULER_SCHEDULER_H

/* These are called only if the library is preloaded. */
extern void scheduler_register(void);
extern void scheduler_request_memory(void);
extern void scheduler_attach_memory(void);

#endif
