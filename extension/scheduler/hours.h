/*
 * hours.h
 *	  Lists of times of the week, such as "22:00-06:00, Sat-Sun 00:00-24:00".
 */
#ifndef UPKEEP_SCHEDULER_HOURS_H
#define UPKEEP_SCHEDULER_HOURS_H

/* Returns NULL for a valid list, and otherwise words to follow "expected". */
extern const char *hours_expected(const char *list);

/* The week begins on Sunday, and "now" is in the process's time zone.  An invalid list is empty. */
extern bool hours_contain(const char *list, int minute_of_week);
extern bool hours_contain_now(const char *list);

#endif
