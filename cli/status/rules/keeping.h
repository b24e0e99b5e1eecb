/*
 * keeping.h
 *	  Judges holders: by their age, by the clock, and by the dead rows that they keep.
 */
#ifndef UPKEEP_STATUS_RULES_KEEPING_H
#define UPKEEP_STATUS_RULES_KEEPING_H

#include "status/rules/evidence.h"

typedef enum Keeping
{
	KEEPS_NOTHING,
	KEEPS_FOR_NOW, /* it may see the dead rows, but may well end in a moment */
	KEEPS_FOR_LONG
} Keeping;

/* Fills in the diagnoses that the evidence points to.  Call it before find_keeper. */
extern void find_echoes(const Evidence *evidence, Diagnoses *diagnoses);

/* Whether a holder is past the threshold for its age, or for its time. */
extern bool is_old_holder(const Evidence *evidence, const Holder *holder);

/* Gives the oldest holder that keeps this table at least so firmly from being helped, or NULL. */
extern const Holder *find_keeper(const Evidence *evidence, const Patient *patient, Keeping least);

#endif
