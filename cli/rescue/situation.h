/*
 * situation.h
 *	  What a rescue knows of the server, as of its latest reading.
 */
#ifndef UPKEEP_RESCUE_SITUATION_H
#define UPKEEP_RESCUE_SITUATION_H

#include "catalog/tables.h"
#include "rescue/line.h"

typedef struct Situation
{
	Server *server;
	Target target;
	Ages ages;
	Line goal; /* the target's line, as of the latest round of work */
	HolderList holders;
	Omissions omissions;
} Situation;

/* Reads the ages, but not yet the holders.  The target age may be UNKNOWN, for the default. */
extern Situation read_situation(Server *server, int64 target_age);
extern void refresh_ages(Situation *situation);
extern void renew_goal(Situation *situation);
extern void find_holders(Situation *situation);

/* How far towards the goal VACUUM can get while the present holders stay. */
extern Line reachable_goal(const Situation *situation);

/* On failure this returns false, and notes an omission unless the database is closed. */
extern bool read_tables_behind(Situation *situation, const Database *database, Line line,
							   TableList *tables);
extern void note_closed_database(Situation *situation, const Database *database);
extern void print_danger(const Ages *ages);

#endif
