/*
 * hours.h
 *	  Lists of times of day, such as "22:00-06:00, 12:00-12:30".
 */
#ifndef UPKEEP_SCHEDULER_HOURS_H
#define UPKEEP_SCHEDULER_HOURS_H

extern bool hours_are_valid(const char *list);
extern bool hours_contain(const char *list, int minute_of_day);

#endif
