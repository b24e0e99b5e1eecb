/*
 * launcher.h
 *	  The process that decides when which table is vacuumed.
 */
#ifndef UPKEEP_SCHEDULER_LAUNCHER_H
#define UPKEEP_SCHEDULER_LAUNCHER_H

extern void launcher_register(void);
extern PGDLLEXPORT void upkeep_scheduler_main(Datum unused);

#endif
