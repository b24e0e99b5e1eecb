/*
 * values.c
 *	  The values of options, as people type them.
 *
 * A forgotten value lets an option swallow a connection string, so no message
 * repeats a value that we could not make sense of.
 */
#include "postgres_fe.h"

#include <ctype.h>

#include "common/logging.h"

#include "base/fail.h"
#include "base/quantity.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/values.h"

/* The latest values that were parsed with a unit, which may have been typed as a second word. */
static const char *latest_duration;
static const char *latest_percentage;
static const char *latest_size;

const char *
trim_value(const char *value)
{
	size_t length;

	value += strspn(value, SPACES);
	length = strlen(value);
	while (length > 0 && strchr(SPACES ",", value[length - 1]) != NULL)
		length--;
	return format("%.*s", (int) length, value);
}

/* For "-j=4", getopt gives the value "=4". */
static const char *
without_equals_sign(const char *value)
{
	return value + (value[0] == '=');
}

static void
reject_value(const char *name, const char *wanted, const char *cause)
{
	usage_error(
		format("%s must be %s%s", name, wanted, cause != NULL ? format(": %s", cause) : ""));
}

int64
parse_number(const char *name, const char *value, int64 least, int64 most)
{
	int64 number = 0;
	const char *cause = read_whole_number(without_equals_sign(value), &number);

	if (cause != NULL || number < least || number > most)
		reject_value(
			name, format("a whole number from %s to %s", format_count(least), format_count(most)),
			cause);
	return number;
}

double
parse_percentage(const char *name, const char *value)
{
	double percent = 0;
	const char *cause = read_percentage(value, &percent);

	if (cause != NULL || percent > 100)
		reject_value(name, "a percentage from 0 to 100", cause);
	latest_percentage = value;
	return percent;
}

double
parse_duration(const char *name, const char *value)
{
	double seconds = 0;
	const char *cause = read_duration(value, 1, &seconds);

	if (cause != NULL)
		reject_value(name, "a duration, such as 90s, 30min, 2h or 1d", cause);
	latest_duration = value;
	return seconds;
}

int64
parse_size(const char *name, const char *value, int64 bare_unit)
{
	int64 bytes = 0;
	const char *cause = read_size(value, bare_unit, &bytes);

	if (cause != NULL)
		reject_value(name, "a size, such as 256kB or 16MB", cause);
	latest_size = value;
	return bytes;
}

int64
parse_rate(const char *name, const char *value, int64 bare_unit)
{
	const char *slash = strchr(value, '/');

	if (slash == NULL)
		return parse_size(name, value, bare_unit);
	if (pg_strcasecmp(trim_value(slash + 1), "s") != 0 &&
		pg_strcasecmp(trim_value(slash + 1), "sec") != 0)
		reject_value(name, "a size for each second, such as 40MB or 40MB/s", NULL);
	return parse_size(name, format("%.*s", (int) (slash - value), value), bare_unit);
}

/* Turns the server's other spellings of on and off into those two. */
static const char *
plain_switch(const char *word)
{
	static const char *const words[] = {"false", "true", "no", "yes", "0", "1"};

	for (int i = 0; i < lengthof(words); i++)
		if (pg_strcasecmp(word, words[i]) == 0)
			return i % 2 == 0 ? "off" : "on";
	return word;
}

int
parse_choice(const char *name, const char *value, const char *choices)
{
	const char *word = plain_switch(trim_value(value));
	const char *choice = choices;

	for (int position = 0; *choice != '\0'; position++)
	{
		size_t length = strcspn(choice, "|");

		if (strlen(word) == length && pg_strncasecmp(word, choice, length) == 0)
			return position;
		choice += length + (choice[length] == '|');
	}
	usage_error(format("%s must be one of %s", name, choices));
}

/* An empty value is one empty word. */
static WordList
split_words(const char *value)
{
	WordList words = {0};

	while (*(value += strspn(value, SPACES ",")) != '\0')
	{
		int length = (int) strcspn(value, SPACES ",");

		*append_item(words.items, words.count) = format("%.*s", length, value);
		value += length;
	}
	if (words.count == 0)
		*append_item(words.items, words.count) = "";
	return words;
}

/* A misread process ID would end the wrong session, so only plain digits are accepted. */
PidList
parse_process_ids(const char *name, const char *value)
{
	WordList words = split_words(value);
	PidList pids = {0};
	int64 as_one;

	if (words.count > 1 && read_whole_number(value, &as_one) == NULL)
		usage_error(format("%s=%s is ambiguous: write one process ID as %lld, or repeat the option",
						   name, printable(value), (long long) as_one));
	for (int i = 0; i < words.count; i++)
	{
		const char *digits = words.items[i] + (words.items[i][0] == '+');

		if (digits[strspn(digits, DIGITS)] != '\0')
			reject_value(name, "a process ID, in digits", NULL);
		*append_item(pids.items, pids.count) = (int) parse_number(name, digits, 1, PG_INT32_MAX);
	}
	return pids;
}

/* A slot's name has no capitals, spaces or commas, so it is safe to split and fold the value. */
WordList
parse_slot_names(const char *name, const char *value)
{
	WordList words = split_words(value);

	for (int i = 0; i < words.count; i++)
	{
		char *folded = scratch_zeroed(strlen(words.items[i]) + 1);

		for (int at = 0; words.items[i][at] != '\0'; at++)
			folded[at] = (char) pg_ascii_tolower(words.items[i][at]);
		words.items[i] = folded;
	}
	return words;
}

bool
looks_like_duration(const char *word)
{
	double seconds;

	return read_duration(word, 1, &seconds) == NULL ||
		   (isdigit((unsigned char) word[0]) && word[strspn(word, DIGITS ".,: hms")] == '\0');
}

/*
 * In "--time-limit 90 min", the word "min" may be a unit or the name of a database.
 * Either guess could be wrong, so we make neither silently.
 */
void
check_for_split_value(const char *name, const char *value, bool is_own_word, const char *next_word)
{
	const char *whole = format("%s %s", value, next_word);
	const char *hint;
	double real;
	int64 bytes;

	if (!(value == latest_duration && read_duration(whole, 1, &real) == NULL) &&
		!(value == latest_percentage && read_percentage(whole, &real) == NULL) &&
		!(value == latest_size && read_size(whole, 1, &bytes) == NULL))
		return;
	hint = format("A value with a space needs quotes: %s=%s. Name a database with -d.", name,
				  shell_word(whole));
	if (is_own_word)
		fail(format("\"%s\" is ambiguous: it may be a database's name or a part of %s",
					printable(next_word), name),
			 hint);
	pg_log_warning("\"%s\" is taken for a database's name, and not as a part of %s",
				   printable(next_word), name);
	pg_log_warning_hint("%s", hint);
}
