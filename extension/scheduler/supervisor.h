/*
 * supervisor.h
 *	  Starts, cancels and collects the launcher's workers.
 */
#ifndef UPKEEP_SCHEDULER_SUPERVISOR_H
#define UPKEEP_SCHEDULER_SUPERVISOR_H

#include "scheduler/slots.h"

extern void supervisor_take_over(void);
extern bool supervisor_has_worker(int slot_number);
extern bool supervisor_start(int slot_number, const Job *job);
extern bool supervisor_collect(int slot_number, Job *job);
extern bool supervisor_hand_over(int slot_number, const Job *job);
extern void supervisor_note_reload(void);
extern void supervisor_watch(void);
extern bool supervisor_has_stalled_job(void);
extern void supervisor_cancel_stalled_job(void);
extern void supervisor_stop_all(const char *reason);
extern void supervisor_stop_unless_freezing(const char *reason);
extern void supervisor_stop_excluded(const Target *excluded);

#endif
