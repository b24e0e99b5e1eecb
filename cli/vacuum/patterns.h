/*
 * patterns.h
 *	  Patterns of names, in the language of psql and pg_amcheck.
 */
#ifndef UPKEEP_VACUUM_PATTERNS_H
#define UPKEEP_VACUUM_PATTERNS_H

#include "libpq-fe.h"

#define PATTERN_HINT "In a pattern, capitals and literal * ? + | ( ) [ ] { } need double quotes."

/* The value is the most parts that a pattern of this kind has, as in database.schema.table. */
typedef enum PatternKind
{
	PATTERN_DATABASE = 1,
	PATTERN_SCHEMA,
	PATTERN_TABLE
} PatternKind;

/* Whether, read as a pattern, the text could match other names than itself. */
extern bool has_wildcards(const char *text);
extern int count_name_parts(const char *text);

/*
 * Returns an SQL condition for this connection's database, on d of pg_database, n of
 * pg_namespace, or n and c of pg_class.  The server judges its regular expressions.
 */
extern const char *pattern_condition(PGconn *connection, const char *text, PatternKind kind);

/* Reports an exclusion that matched nothing.  With is_fatal it exits. */
extern void report_idle_exclusion(const char *option, const char *text, bool is_fatal, bool quiet);

#endif
