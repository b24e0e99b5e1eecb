/*
 * restore_wal.h
 *	  The entry point of pg_upkeep restore-wal.
 */
#ifndef UPKEEP_RESTORE_WAL_H
#define UPKEEP_RESTORE_WAL_H

/* argv[0] is the command's name, and the result is the program's exit code. */
extern int restore_wal_main(int argc, char **argv);

#endif
