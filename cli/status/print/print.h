/*
 * print.h
 *	  Prints a report in the format that the user chose.
 */
#ifndef UPKEEP_STATUS_PRINT_H
#define UPKEEP_STATUS_PRINT_H

#include "status/rules/report.h"

/* The lead is text that goes before the report, such as the code that clears the screen. */
extern void print_report(const Report *report, const char *lead);

#endif
