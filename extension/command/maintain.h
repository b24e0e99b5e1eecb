/*
 * maintain.h
 *	  Maintains one table: vacuums it, by the engine or by stock, and then analyzes it.
 */
#ifndef UPKEEP_COMMAND_MAINTAIN_H
#define UPKEEP_COMMAND_MAINTAIN_H

#include "nodes/parsenodes.h"

#include "vacuum/engine.h"

typedef struct Maintenance
{
	/* The flags VACOPT_VACUUM and VACOPT_ANALYZE in the parameters say what is to be done. */
	EngineOptions engine;

	bool engine_only;	  /* a table that the engine does not take is skipped */
	MemoryContext memory; /* outlives transactions, and holds the options */
} Maintenance;

/* Asks for a plain VACUUM.  The current memory context must outlive transactions. */
extern Maintenance maintain_defaults(void);

/*
 * Runs transactions of its own, so none may be open.  The target must have an OID.
 * If it also has a name, a table that is locked or gone draws a warning.  What the
 * engine does is added to totals, which may be NULL.  datfrozenxid is left to the caller.
 *
 * Returns false if the table was skipped, as far as that is known: the server
 * does not tell whether it has skipped a table that was left to it.
 */
extern bool maintain_table(VacuumRelation *target, const Maintenance *maintenance,
						   EngineTotals *totals);

#endif
