/*
 * vacuum.h
 *	  The entry point of pg_upkeep vacuum.
 */
#ifndef UPKEEP_VACUUM_VACUUM_H
#define UPKEEP_VACUUM_VACUUM_H

/* argv[0] is the command's name, and the result is the program's exit code. */
extern int vacuum_main(int argc, char **argv);

#endif
