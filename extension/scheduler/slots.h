/*
 * slots.h
 *	  The launcher's hold on its workers.
 */
#ifndef UPKEEP_SCHEDULER_SLOTS_H
#define UPKEEP_SCHEDULER_SLOTS_H

#include "scheduler/state.h"

extern void slots_take_over(void);
extern bool slots_in_use(int slot_number);
extern bool slots_start(int slot_number, const Job *job);
extern bool slots_collect(int slot_number, Job *job);
extern void slots_watch(void);
extern bool slots_have_stalled(void);
extern void slots_free_stalled(void);
extern void slots_stop_all(const char *reason);
extern void slots_stop_excluded(const Target *excluded);

#endif
