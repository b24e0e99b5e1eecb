/*
 * database.h
 *	  Whether a worker may enter a database, and stay there.
 */
#ifndef UPKEEP_EARLY_DATABASE_H
#define UPKEEP_EARLY_DATABASE_H

/* Whether a command is dropping, renaming, moving or copying it. */
extern bool database_is_wanted(Oid database);

/* Outside a transaction.  Returns the owner, or InvalidOid if no worker should connect now. */
extern Oid database_admits(Oid database);

#endif
