/*
 * fetcher.h
 *	  The background process that fills the spool.
 */
#ifndef UPKEEP_RESTORE_FETCHER_H
#define UPKEEP_RESTORE_FETCHER_H

#include "data_directory.h"
#include "options.h"

/* Starts fetching what follows the requested segment.  A failure is only a warning. */
extern void restore_fetcher_start(const RestoreOptions *options, const DataDirectory *cluster,
								  uint32 segment_size);

#endif
