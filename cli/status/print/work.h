/*
 * work.h
 *	  The sections of the screen about vacuums, the scheduler, the work done and replay.
 */
#ifndef UPKEEP_STATUS_PRINT_WORK_H
#define UPKEEP_STATUS_PRINT_WORK_H

#include "status/rules/report.h"

/* Each prints nothing if there is no such work. */
extern void print_vacuums(const Report *report);
extern void print_scheduler(const Report *report);
extern void print_work_done(const Report *report);
extern void print_replay(const Report *report);

#endif
