/*
 * hours.c
 *	  Lists of times of day, such as "22:00-06:00, 12:00-12:30".
 *
 * A range includes its start but not its end, and may span midnight.  Spare
 * commas mean nothing, but as with patterns, a list of nothing else is invalid.
 */
#include "postgres.h"

#include <ctype.h>

#include "datatype/timestamp.h"

#include "scheduler/hours.h"

#define MINUTES_PER_DAY (HOURS_PER_DAY * MINS_PER_HOUR)

static const char *
skip_spaces(const char *text)
{
	return text + strspn(text, " \t");
}

static const char *
skip_separators(const char *text)
{
	return text + strspn(text, ", \t");
}

static bool
read_sign(const char **text, char sign)
{
	if (**text != sign)
		return false;
	(*text)++;
	return true;
}

static bool
read_number(const char **text, int least_digits, int *number)
{
	int digits = 0;

	for (*number = 0; digits < 2 && isdigit((unsigned char) **text); digits++)
		*number = *number * 10 + *(*text)++ - '0';
	return digits >= least_digits;
}

static bool
read_time(const char **text, int *minute_of_day)
{
	int hour;
	int minute;

	*text = skip_spaces(*text);
	if (!read_number(text, 1, &hour) || !read_sign(text, ':') || !read_number(text, 2, &minute))
		return false;
	*text = skip_spaces(*text);
	*minute_of_day = hour * MINS_PER_HOUR + minute;
	return minute < MINS_PER_HOUR && *minute_of_day <= MINUTES_PER_DAY;
}

/* Returns whether the list is valid. */
static bool
search(const char *text, int minute, bool *found)
{
	*found = false;
	if (*skip_spaces(text) == '\0')
		return true;

	text = skip_separators(text);
	do
	{
		int start;
		int end;

		if (!read_time(&text, &start) || !read_sign(&text, '-') || !read_time(&text, &end) ||
			start == end || start == MINUTES_PER_DAY)
			return false;
		*found |= start < end ? minute >= start && minute < end : minute >= start || minute < end;
	} while (*text == ',' && *(text = skip_separators(text)) != '\0');
	return *text == '\0';
}

bool
hours_are_valid(const char *list)
{
	bool found;

	return search(list, 0, &found);
}

bool
hours_contain(const char *list, int minute_of_day)
{
	bool found;

	return search(list, minute_of_day, &found) && found;
}
