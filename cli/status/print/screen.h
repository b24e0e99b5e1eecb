/*
 * screen.h
 *	  The report for people.
 */
#ifndef UPKEEP_STATUS_SCREEN_H
#define UPKEEP_STATUS_SCREEN_H

#include "status/rules/report.h"

extern void print_screen(const Report *report);

#endif
