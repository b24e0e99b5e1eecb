/*
 * rows.h
 *	  Reads the rows of a result, column by column.
 */
#ifndef UPKEEP_CLIENT_ROWS_H
#define UPKEEP_CLIENT_ROWS_H

#include "libpq-fe.h"

/* A position in a result.  Each next_ function reads a column and moves to the next. */
typedef struct Row
{
	const PGresult *result;
	int number;
	int column;
} Row;

/* A NULL result has no rows. */
#define for_each_row(row, rows)                                                                    \
	for (Row row = first_row(rows); row.number < PQntuples(row.result);                            \
		 row.number++, row.column = 0)

/* For an SQL null, these return NULL, UNKNOWN or false. */
extern Row first_row(const PGresult *result);
extern const char *next_text(Row *row);
extern int64 next_number(Row *row);
extern double next_real(Row *row);
extern bool next_flag(Row *row);

#endif
