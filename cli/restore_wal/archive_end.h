/*
 * archive_end.h
 *	  Whether an incomplete segment is where the archive ends.
 */
#ifndef UPKEEP_RESTORE_ARCHIVE_END_H
#define UPKEEP_RESTORE_ARCHIVE_END_H

#include "outage.h"

/* Gives an incomplete fetch its final outcome.  This may run the command for other files. */
extern void restore_judge_incomplete(const Patience *patience, Fetch *fetch);

#endif
