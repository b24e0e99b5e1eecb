/*
 * vacuums.h
 *	  Says what a running vacuum spends its time on.
 */
#ifndef UPKEEP_STATUS_RULES_VACUUMS_H
#define UPKEEP_STATUS_RULES_VACUUMS_H

#include "status/rules/evidence.h"

/* An obstacle here is a wait that only another session can end. */
extern Diagnosis diagnose_vacuum(const Evidence *evidence, const ShownVacuum *shown);

/* Names the owner of a lock, and has a command only if that session is doing nothing. */
extern void blame_lock_holder(const Facts *facts, int pid, const char *lead, Diagnosis *diagnosis);

#endif
