/*
 * quantity.c
 *	  Numbers, percentages, durations and sizes as people type them.
 *
 * A value is one term, or for a duration several, and a term is a number and
 * perhaps a unit.  What could be meant in two ways is refused, never guessed.
 * The program stays in the C locale, where strtod takes a point for fractions.
 */
#include "postgres_fe.h"

#include <ctype.h>
#include <math.h>

#include "base/quantity.h"

/* Up to here a double holds every whole number. */
#define LARGEST_EXACT 9007199254740992.0

typedef struct Unit
{
	const char *names; /* separated by spaces */
	double factor;
} Unit;

typedef struct Term
{
	double number;
	double factor;		 /* of the unit, or 0 if there is none */
	bool three_decimals; /* as in 1.000, which is a thousand in much of the world */
} Term;

typedef struct Kind
{
	const Unit *units; /* ends with zeroes */
	const char *bad_unit;
} Kind;

static const Unit multipliers[] = {
	{"k thousand", 1e3},
	{"m mio million millions", 1e6},
	{"b bn g billion billions", 1e9},
	{0},
};

static const Unit percent_signs[] = {{"% pct percent", 1}, {0}};

static const Unit time_units[] = {
	{"us usec microsecond microseconds", 1e-6},
	{"ms msec msecs millisecond milliseconds", 1e-3},
	{"s sec secs second seconds", 1},
	{"m min mins minute minutes", 60},
	{"h hr hrs hour hours", 3600},
	{"d day days", 86400},
	{"w wk wks week weeks", 7 * 86400},
	{0},
};

static const Unit size_units[] = {
	{"b byte bytes", 1},
	{"k kb ki kib kilobyte kilobytes", 0x1p10},
	{"m mb mi mib megabyte megabytes", 0x1p20},
	{"g gb gi gib gigabyte gigabytes", 0x1p30},
	{"t tb ti tib terabyte terabytes", 0x1p40},
	{0},
};

static const Kind counts = {multipliers, "only k, M or B (billion) may follow the number"};
static const Kind percentages = {percent_signs, "only a percent sign may follow the number"};
static const Kind durations = {time_units, "the unit is not one of ms, s, min, h, d and w"};
static const Kind sizes = {size_units, "the unit is not one of B, kB, MB, GB and TB"};

static const char *const too_large = "the number is too large";

static const char *
skip(const char *text, const char *characters)
{
	return text + strspn(text, characters);
}

static bool
is_at_end(const char *text)
{
	return *skip(text, SPACES ",") == '\0';
}

/* Returns the character that separates the thousands in these digits, or 0 if there is none. */
static char
thousands_separator(const char *digits)
{
	size_t leading = strspn(digits, DIGITS);
	const char *mark = digits + leading;

	if (leading < 1 || leading > 3 || digits[0] == '0' || *mark == '\0' ||
		strchr(",_' .", *mark) == NULL || strspn(mark + 1, DIGITS) != 3)
		return 0;

	/* A single point begins a fraction. */
	return *mark != '.' || (mark[4] == '.' && isdigit((unsigned char) mark[5])) ? *mark : 0;
}

static const char *
scan_number(const char **cursor, Term *term)
{
	const char *start = skip(*cursor, SPACES);
	const char *digits = start + (*start == '+');
	const char *rest = digits + strspn(digits, DIGITS);
	char separator = thousands_separator(digits);
	char *end;

	term->number = strtod(start, &end);
	if (end == start || isalpha((unsigned char) *digits))
		return is_at_end(start) ? "the value is empty" : "a number is expected";
	term->three_decimals =
		*digits != '0' && *rest == '.' && strspn(rest + 1, DIGITS) == 3 && end == rest + 4;

	if (separator == 0)
		rest = end;
	else
	{
		term->three_decimals = false;
		term->number = (double) strtol(digits, NULL, 10);
		for (; *rest == separator && strspn(rest + 1, DIGITS) == 3; rest += 4)
			term->number = 1000 * term->number + (double) strtol(rest + 1, NULL, 10);
		if (*rest == '.' && separator != '.' && isdigit((unsigned char) rest[1]))
		{
			double place = 1;

			for (rest++; isdigit((unsigned char) *rest); rest++)
				term->number += (*rest - '0') / (place *= 10);
		}
	}

	if (*rest != '\0' && strchr(",_' .", *rest) != NULL && isdigit((unsigned char) rest[1]))
		return "the digits are ambiguous: write a fraction as 1.5, and thousands as 1,500";
	if (!(term->number >= 0))
		return "the number is negative";
	*cursor = rest;
	return NULL;
}

static double
find_factor(const Unit *units, const char *word, size_t length)
{
	for (; units->names != NULL; units++)
		for (const char *name = units->names; *name != '\0'; name = skip(name, " "))
		{
			size_t name_length = strcspn(name, " ");

			if (name_length == length && pg_strncasecmp(name, word, length) == 0)
				return units->factor;
			name += name_length;
		}
	return 0;
}

static const char *
scan_term(const char **cursor, const Kind *kind, Term *term)
{
	const char *cause = scan_number(cursor, term);
	const char *word = skip(*cursor, SPACES);
	size_t length = strcspn(word, DIGITS SPACES ",");

	if (cause != NULL)
		return cause;
	term->factor = find_factor(kind->units, word, length);
	*cursor = word + length;
	return length > 0 && term->factor == 0 ? kind->bad_unit : NULL;
}

static const char *
read_single_term(const char *text, const Kind *kind, Term *term)
{
	const char *cause = scan_term(&text, kind, term);

	return cause == NULL && !is_at_end(text) ? "only one value is expected" : cause;
}

const char *
read_whole_number(const char *text, int64 *number)
{
	Term term;
	const char *cause = read_single_term(text, &counts, &term);
	double value;

	if (cause != NULL)
		return cause;
	if (term.three_decimals && term.factor == 0)
		return "the point is ambiguous: write thousands as 1500 or 1,500";
	value = term.number * Max(term.factor, 1);
	if (value > LARGEST_EXACT)
		return too_large;

	/* In binary, 1.1k is not exactly 1,100. */
	if (fabs(value - rint(value)) > value * 1e-15)
		return "the number is not whole";
	*number = (int64) rint(value);
	return NULL;
}

const char *
read_percentage(const char *text, double *percent)
{
	Term term;
	const char *cause = read_single_term(text, &percentages, &term);

	if (cause != NULL)
		return cause;
	if (term.factor == 0 && term.number > 0 && term.number < 1)
		return "a fraction below 1 is ambiguous: write 50% or 0.5%";
	if (!isfinite(term.number))
		return too_large;
	*percent = term.number;
	return NULL;
}

/* Reads hours, minutes and seconds in the form in which PostgreSQL prints an interval. */
static const char *
read_clock(const char *text, double *seconds)
{
	double total = 0;
	int fields = 0;

	text = skip(text, SPACES);
	do
	{
		char *end;
		double field;

		text += fields > 0;
		field = strtod(text, &end);
		if (!isdigit((unsigned char) *text) || (fields > 0 && field >= 60) ||
			(*end == ':' && end != skip(text, DIGITS)))
			return "a time with colons is written as 01:30:00";
		total = 60 * total + field;
		text = end;
		fields++;
	} while (*text == ':');

	if (fields == 2)
		return "one colon is ambiguous: write 1h30m or 1m30s";
	if (fields != 3 || !is_at_end(text))
		return "a time with colons is written as 01:30:00";
	if (!isfinite(total))
		return too_large;
	*seconds = total;
	return NULL;
}

const char *
read_duration(const char *text, double bare_unit, double *seconds)
{
	double total = 0;
	double previous_factor = INFINITY;

	if (strchr(text, ':') != NULL)
		return read_clock(text, seconds);
	do
	{
		Term term;
		const char *cause = scan_term(&text, &durations, &term);

		if (cause != NULL)
			return cause;
		if (term.factor == 0 && (isfinite(previous_factor) || !is_at_end(text)))
			return "a number without a unit is ambiguous here: give each its unit, as in 1h30m";
		if (term.factor >= previous_factor)
			return "the units must go from larger to smaller, as in 1h30m";
		total += term.number * (term.factor == 0 ? bare_unit : term.factor);
		previous_factor = term.factor;

		text = skip(text, SPACES ",");
		if (pg_strncasecmp(text, "and ", 4) == 0 && !is_at_end(text + 4))
			text += 4;
	} while (*text != '\0');

	if (!isfinite(total))
		return too_large;
	*seconds = total;
	return NULL;
}

const char *
read_size(const char *text, int64 bare_unit, int64 *bytes)
{
	Term term;
	const char *cause = read_single_term(text, &sizes, &term);
	double value;

	if (cause != NULL)
		return cause;
	value = term.number * (term.factor == 0 ? (double) bare_unit : term.factor);
	if (value > LARGEST_EXACT)
		return too_large;
	*bytes = (int64) rint(value);
	return NULL;
}
