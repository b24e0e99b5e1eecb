/*
 * findings.h
 *	  Judges the facts against the thresholds.  Any finding makes the exit code 2.
 */
#ifndef UPKEEP_STATUS_FINDINGS_H
#define UPKEEP_STATUS_FINDINGS_H

#include "status/rules/evidence.h"

/* The gravest come first, and those with one code are next to each other. */
extern FindingList find_findings(const Evidence *evidence);

#endif
