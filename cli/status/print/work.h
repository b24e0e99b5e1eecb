/*
 * work.h
 *	  The sections of the screen about work in progress: vacuums, the scheduler and replay.
 */
#ifndef UPKEEP_STATUS_PRINT_WORK_H
#define UPKEEP_STATUS_PRINT_WORK_H

#include "status/rules/report.h"

/* Each prints nothing if there is no such work. */
extern void print_vacuums(const Report *report);
extern void print_scheduler(const Report *report);
extern void print_replay(const Report *report);

#endif
