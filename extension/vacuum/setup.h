/*
 * setup.h
 *	  Gathers the facts about a table, and prepares its vacuum accordingly.
 */
#ifndef UPKEEP_SETUP_H
#define UPKEEP_SETUP_H

#include "vacuum/run/state.h"

extern void setup_vacuum(Vacuum *vacuum, Relation table);

#endif
