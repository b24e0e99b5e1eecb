/*
 * patients.h
 *	  Finds the tables that need a vacuum and are not getting it, and the holders that do harm.
 */
#ifndef UPKEEP_STATUS_RULES_PATIENTS_H
#define UPKEEP_STATUS_RULES_PATIENTS_H

#include "status/rules/evidence.h"

/* Whether autovacuum should long since have frozen a table or a database of these ages. */
extern bool needs_freezing(const Evidence *evidence, int64 xid_age, int64 mxid_age);

/* These fill in the diagnoses that the evidence points to, and are called in this order. */
extern void find_patients(const Evidence *evidence, Diagnoses *diagnoses);
extern void find_harmful_holders(const Evidence *evidence, Diagnoses *diagnoses);

#endif
