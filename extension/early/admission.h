/*
 * admission.h
 *	  Opens the table that a file belongs to, if a pass may work on it now.
 */
#ifndef UPKEEP_EARLY_ADMISSION_H
#define UPKEEP_EARLY_ADMISSION_H

#include "storage/relfilelocator.h"
#include "utils/relcache.h"

/* Says whether the user leaves a table to us.  The owner differs only for a TOAST table. */
typedef bool (*EarlyFilter)(Oid table, Oid owner);

/* To be called while the library is preloaded, so that every worker has it. */
extern void early_set_filter(EarlyFilter filter);

/* Returns NULL if the table is locked, and also sets is_refused if it is gone or not for us. */
extern Relation admission_open(RelFileLocator file, bool *is_refused);

#endif
