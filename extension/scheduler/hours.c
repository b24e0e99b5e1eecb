/*
 * hours.c
 *	  Lists of times of the week, such as "22:00-06:00, Sat-Sun 00:00-24:00".
 *
 * A range includes its start but not its end.  It may span midnight, and then belongs
 * to the day on which it starts.  Without days it holds on every day.  Spare commas
 * mean nothing, but as with patterns, a list of nothing else is invalid.
 *
 * People read "Sat, Sun 1:00-5:00" and "Mon 9:00-12:00, 13:00-17:00" in two ways each,
 * so both are refused.
 */
#include "postgres.h"

#include <ctype.h>
#include <time.h>

#include "pgtime.h"
#include "utils/datetime.h"

#include "scheduler/hours.h"

#define MINUTES_PER_DAY (HOURS_PER_DAY * MINS_PER_HOUR)
#define MINUTES_PER_WEEK (DAYS_PER_WEEK * MINUTES_PER_DAY)
#define SHORTEST_DAY_NAME 3

#define ANY_LIST                                                                                   \
	"a comma-separated list of ranges such as \"22:00-06:00\" or \"Mon-Fri 09:00-17:00\""
#define TIMES_WITH_DAYS "times after each day or span of days, as in \"Sat-Sun 00:00-24:00\""
#define DAYS_AFTER_DAYS "days before each range that follows one with days"

/* Day 0 is Sunday.  Either span may wrap around. */
typedef struct WeeklyRange
{
	int first_day;
	int last_day;
	int start;
	int end;
} WeeklyRange;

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

/* Takes an English name, or its first three or more letters, in any case. */
static bool
read_day(const char **text, int *day)
{
	const char *name = skip_spaces(*text);
	size_t length = 0;

	while (pg_ascii_tolower(name[length]) >= 'a' && pg_ascii_tolower(name[length]) <= 'z')
		length++;
	for (int i = 0; i < DAYS_PER_WEEK && length >= SHORTEST_DAY_NAME; i++)
	{
		if (pg_strncasecmp(name, days[i], length) == 0)
		{
			*day = i;
			*text = skip_spaces(name + length);
			return true;
		}
	}
	return false;
}

/* Returns what was expected, or NULL.  The flag says whether any range so far has had days. */
static const char *
read_range(const char **text, WeeklyRange *range, bool *days_were_named)
{
	bool has_days;

	*range = (WeeklyRange){.last_day = DAYS_PER_WEEK - 1};
	has_days = read_day(text, &range->first_day);
	if (has_days)
	{
		range->last_day = range->first_day;
		if (read_sign(text, '-') && !read_day(text, &range->last_day))
			return ANY_LIST;
		if (**text == ',' || **text == '\0')
			return TIMES_WITH_DAYS;
	}
	if (!read_time(text, &range->start) || !read_sign(text, '-') || !read_time(text, &range->end) ||
		range->start == range->end || range->start == MINUTES_PER_DAY)
		return ANY_LIST;
	if (*days_were_named && !has_days)
		return DAYS_AFTER_DAYS;
	*days_were_named = has_days;
	return NULL;
}

/* How far it is from one value forwards to another, on a circle of this size. */
static int
distance(int from, int to, int circle)
{
	return (to - from + circle) % circle;
}

static bool
is_within(const WeeklyRange *range, int minute_of_week)
{
	int length = range->end - range->start + (range->end < range->start ? MINUTES_PER_DAY : 0);
	int since_first_start = distance(range->first_day * MINUTES_PER_DAY + range->start,
									 minute_of_week, MINUTES_PER_WEEK);

	return since_first_start % MINUTES_PER_DAY < length &&
		   since_first_start / MINUTES_PER_DAY <=
			   distance(range->first_day, range->last_day, DAYS_PER_WEEK);
}

/* Returns what was expected, or NULL if the list is valid. */
static const char *
search(const char *text, int minute_of_week, bool *found)
{
	bool days_were_named = false;

	*found = false;
	if (*skip_spaces(text) == '\0')
		return NULL;

	text = skip_separators(text);
	do
	{
		WeeklyRange range;
		const char *expected = read_range(&text, &range, &days_were_named);

		if (expected != NULL)
			return expected;
		*found |= is_within(&range, minute_of_week);
	} while (*text == ',' && *(text = skip_separators(text)) != '\0');
	return *text == '\0' ? NULL : ANY_LIST;
}

const char *
hours_expected(const char *list)
{
	bool found;

	return search(list, 0, &found);
}

bool
hours_contain(const char *list, int minute_of_week)
{
	bool found;

	return search(list, minute_of_week, &found) == NULL && found;
}

bool
hours_contain_now(const char *list)
{
	pg_time_t now = (pg_time_t) time(NULL);
	const struct pg_tm *local = pg_localtime(&now, session_timezone);

	return local != NULL && hours_contain(list, local->tm_wday * MINUTES_PER_DAY +
													local->tm_hour * MINS_PER_HOUR + local->tm_min);
}
