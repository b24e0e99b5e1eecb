/*
 * names.h
 *	  The tables and schemas that the user named, as they were typed.
 */
#ifndef UPKEEP_VACUUM_NAMES_H
#define UPKEEP_VACUUM_NAMES_H

#include "client/values.h"
#include "vacuum/patterns.h"

typedef struct GivenName
{
	const char *text;		/* as in SQL */
	const char *whole_list; /* if it came in a list, all of that; otherwise NULL */
	WordList columns;		/* of a table, as in SQL */
} GivenName;

typedef struct GivenNames
{
	GivenName *items;
	int count;
} GivenNames;

/* Adds the names in the value of an option, which may be a list.  Exits on bad input. */
extern void add_names(GivenNames *names, const char *option, const char *value,
					  bool may_have_columns);

/* Does the same for an option that takes only patterns. */
extern void add_patterns(GivenNames *names, const char *option, const char *value,
						 PatternKind kind);

#endif
