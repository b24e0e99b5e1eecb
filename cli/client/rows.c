/*
 * rows.c
 *	  Reads the rows of a result, column by column.
 */
#include "postgres_fe.h"

#include "base/units.h"
#include "client/rows.h"

Row
first_row(const PGresult *result)
{
	return (Row){.result = result};
}

const char *
next_text(Row *row)
{
	int column = row->column++;

	Assert(PQntuples(row->result) == 0 || column < PQnfields(row->result));
	if (PQgetisnull(row->result, row->number, column))
		return NULL;
	return PQgetvalue(row->result, row->number, column);
}

int64
next_number(Row *row)
{
	const char *text = next_text(row);

	return text != NULL ? strtoi64(text, NULL, 10) : UNKNOWN;
}

double
next_real(Row *row)
{
	const char *text = next_text(row);

	return text != NULL ? strtod(text, NULL) : UNKNOWN;
}

bool
next_flag(Row *row)
{
	const char *text = next_text(row);

	return text != NULL && text[0] == 't';
}
