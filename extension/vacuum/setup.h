/*
 * setup.h
 *	  Gathers the facts about a table, and prepares its vacuum accordingly.
 */
#ifndef UPKEEP_SETUP_H
#define UPKEEP_SETUP_H

#include "vacuum/options.h"
#include "vacuum/parts.h"

/* What the leader has once it is prepared. */
typedef struct Setup
{
	Parts *parts;
	Launch *launch;
	dsm_segment *segment; /* NULL if there will be no workers */
} Setup;

extern Setup setup_vacuum(Relation table, const EngineOptions *options);
extern void setup_release(Setup *setup);

#endif
