/*
 * identity.h
 *	  Whether two requests belong together.
 */
#ifndef UPKEEP_RESTORE_IDENTITY_H
#define UPKEEP_RESTORE_IDENTITY_H

#include "data_directory.h"
#include "options.h"

/* Returns a hash that is the same for all requests of one server run and one restore_command. */
extern uint64 restore_identity(const RestoreOptions *options, const DataDirectory *cluster);

#endif
