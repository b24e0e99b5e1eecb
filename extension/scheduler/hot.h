/*
 * hot.h
 *	  Watches the tables that have just been vacuumed, and may soon be due again.
 */
#ifndef UPKEEP_SCHEDULER_HOT_H
#define UPKEEP_SCHEDULER_HOT_H

#include "scheduler/records.h"

/* All of these are for the launcher. */
extern void hot_note_job(const Job *job);
extern void hot_glance(void);
extern void hot_clear(void);

#endif
