/*
 * identity.h
 *	  Whether two requests belong together.
 */
#ifndef UPKEEP_RESTORE_IDENTITY_H
#define UPKEEP_RESTORE_IDENTITY_H

#include "data_directory.h"
#include "options.h"

/* The same for all requests from one run of the server with one restore_command. */
extern uint64 restore_identity(const RestoreOptions *options, const DataDirectory *cluster);

#endif
