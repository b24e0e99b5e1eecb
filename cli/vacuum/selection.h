/*
 * selection.h
 *	  Finds the tables that the user means, each once, and puts them in order.
 */
#ifndef UPKEEP_VACUUM_SELECTION_H
#define UPKEEP_VACUUM_SELECTION_H

#include "catalog/ages.h"
#include "vacuum/families.h"

typedef struct Selection
{
	Selected **items;
	int count;
	int not_due; /* tables that --due left out */
	NameResults names;
	int databases_read;
	int databases_missed;
	const Database *first_missed;
	int most_workers; /* the highest max_parallel_maintenance_workers of those databases */
} Selection;

/* The tables come in the order in which they should run. */
extern Selection select_tables(Server *server, const VacuumSettings *settings, const Ages *ages,
							   Omissions *omissions);

#endif
