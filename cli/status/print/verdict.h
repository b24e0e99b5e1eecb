/*
 * verdict.h
 *	  The top of the screen: the verdict, the findings, and what to run.
 */
#ifndef UPKEEP_STATUS_PRINT_VERDICT_H
#define UPKEEP_STATUS_PRINT_VERDICT_H

#include "status/rules/report.h"

extern void print_verdict(const Report *report);

/* Prints only the verdict and the first action. */
extern void repeat_verdict(const Report *report);

/* Prints at most so many under a heading, and nothing for an empty list. */
extern void print_advice(const char *heading, const FindingList *advice, int most);

/* Any of the three may be NULL. */
extern void print_commands(const char *command, const char *prevention, const char *database);

/* Says how many of a list were left out, if any. */
extern void print_rest(int count, int shown);

#endif
