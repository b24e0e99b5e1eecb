/*
 * patterns.h
 *	  Lists of table name patterns, such as 'orders, shop.*, sales.public."Big"*'.
 */
#ifndef UPKEEP_SCHEDULER_PATTERNS_H
#define UPKEEP_SCHEDULER_PATTERNS_H

#include "nodes/pg_list.h"

#define PATTERN_MAX_PARTS 3

/* Bytes and wildcards, ended by 0. */
typedef struct PatternPart
{
	int16 symbols[2 * NAMEDATALEN + 1];
} PatternPart;

typedef struct Pattern
{
	const char *text; /* points into the list, so it does not end with the pattern */
	int length;
	int part_count;
	PatternPart parts[PATTERN_MAX_PARTS];
} Pattern;

extern bool patterns_are_valid(const char *list);
extern List *patterns_parse(const char *list);
extern bool patterns_match(const char *list, const char *database, const char *schema,
						   const char *table);

extern bool pattern_matches(const Pattern *pattern, const char *database, const char *schema,
							const char *table);
extern bool pattern_has_table_wildcard(const Pattern *pattern);
extern bool pattern_spells_out(const Pattern *pattern, const char *prefix);

#endif
