/*
 * engine.h
 *	  Vacuums one heap table.  README.md in this folder explains why it is safe.
 */
#ifndef UPKEEP_ENGINE_H
#define UPKEEP_ENGINE_H

#include "utils/relcache.h"

#include "vacuum/options.h"

/* Those of a plain VACUUM in this session.  They last as long as the current memory context. */
extern void engine_default_options(EngineOptions *options);

/* Only the gate in command/ calls this. */
extern void engine_vacuum(Relation table, const EngineOptions *options, EngineTotals *totals);

#endif
