/*
 * patients.h
 *	  Finds the tables that need a vacuum and are not getting it, and the holders that do harm.
 */
#ifndef UPKEEP_STATUS_RULES_PATIENTS_H
#define UPKEEP_STATUS_RULES_PATIENTS_H

#include "status/rules/evidence.h"

/* These fill in the diagnoses that the evidence points to, and are called in this order. */
extern void find_patients(const Evidence *evidence, Diagnoses *diagnoses);
extern void find_harmful_holders(const Evidence *evidence, Diagnoses *diagnoses);

#endif
