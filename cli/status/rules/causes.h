/*
 * causes.h
 *	  Names the one cause for which a table is not being vacuumed.
 */
#ifndef UPKEEP_STATUS_RULES_CAUSES_H
#define UPKEEP_STATUS_RULES_CAUSES_H

#include "status/rules/evidence.h"

/* The running vacuums must have been diagnosed. */
extern Diagnosis diagnose_table(const Evidence *evidence, const Patient *patient);

/* Says how a job of the scheduler failed.  The details may be NULL. */
extern Diagnosis diagnose_failure(const Details *details, const QueuedTable *queued);

#endif
