/*
 * values.h
 *	  The values of options, as people type them.
 *
 * The functions that take an option's name, as in "--jobs", exit on bad input
 * with the cause and a hint.
 */
#ifndef UPKEEP_CLIENT_VALUES_H
#define UPKEEP_CLIENT_VALUES_H

typedef struct WordList
{
	const char **items;
	int count;
} WordList;

typedef struct PidList
{
	int *items;
	int count;
} PidList;

extern int64 parse_number(const char *name, const char *value, int64 least, int64 most);
extern double parse_percentage(const char *name, const char *value);
extern double parse_duration(const char *name, const char *value);
extern int64 parse_size(const char *name, const char *value, int64 bare_unit);
extern int64 parse_rate(const char *name, const char *value, int64 bare_unit); /* or "40MB/s" */

/* Returns the position of the value in a list such as "auto|on|off". */
extern int parse_choice(const char *name, const char *value, const char *choices);

/* The value is a list, separated by commas or spaces. */
extern PidList parse_process_ids(const char *name, const char *value);
extern WordList parse_slot_names(const char *name, const char *value);

/* Returns the value without the spaces around it, and without a trailing comma. */
extern const char *trim_value(const char *value);

/* Whether a word of the command line is meant as a duration, even if it is a bad one. */
extern bool looks_like_duration(const char *word);

/*
 * Complains if the value that was just parsed could go on in the next word, as in
 * "90 min".  That is an error if the value is a word of its own, and a warning if
 * it was attached to its option.
 */
extern void check_for_split_value(const char *name, const char *value, bool is_own_word,
								  const char *next_word);

#endif
