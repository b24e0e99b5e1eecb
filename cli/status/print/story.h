/*
 * story.h
 *	  The screen for --table: all that bears on the vacuuming of one table.
 */
#ifndef UPKEEP_STATUS_PRINT_STORY_H
#define UPKEEP_STATUS_PRINT_STORY_H

#include "status/rules/report.h"

extern void print_stories(const Report *report);

#endif
