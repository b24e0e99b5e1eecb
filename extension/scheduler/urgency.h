/*
 * urgency.h
 *	  How hard a job works against wraparound, as its table goes on ageing.
 */
#ifndef UPKEEP_SCHEDULER_URGENCY_H
#define UPKEEP_SCHEDULER_URGENCY_H

#include "scheduler/records.h"

/* From 0 to 1: how much of its cost delay and its regard for others the job gives up. */
extern double urgency_effort(const Job *job);

/* Whether the job keeps its lock, whoever waits for it. */
extern bool urgency_insists(const Job *job);

#endif
