/*
 * options.h
 *	  The option list of a VACUUM statement.
 */
#ifndef UPKEEP_COMMAND_OPTIONS_H
#define UPKEEP_COMMAND_OPTIONS_H

#include "nodes/parsenodes.h"

#include "vacuum/engine.h"

/* Lays the statement's options over the defaults.  Returns false if it is not for the engine. */
extern bool options_parse(const VacuumStmt *statement, EngineOptions *options);

#endif
