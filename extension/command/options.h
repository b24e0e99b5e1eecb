/*
 * options.h
 *	  The option list of a VACUUM statement.
 */
#ifndef UPKEEP_OPTIONS_H
#define UPKEEP_OPTIONS_H

#include "nodes/parsenodes.h"

#include "vacuum/engine.h"

typedef struct StatementOptions
{
	EngineOptions engine;

	/* The user's options, for the parts of the statement that go down the hook chain. */
	List *for_stock_vacuum;
	List *for_analyze;
} StatementOptions;

extern bool options_parse(const VacuumStmt *statement, StatementOptions *options);

#endif
