/*
 * truncate.h
 *	  Gives the empty pages at the end of a table back to the file system.
 */
#ifndef UPKEEP_TRUNCATE_H
#define UPKEEP_TRUNCATE_H

#include "vacuum/heap/ledger.h"
#include "vacuum/run/process.h"

/* For the leader, outside parallel mode.  Returns the number of pages that remain. */
extern BlockNumber truncate_empty_tail(Process *process, const Ledger *total);

#endif
