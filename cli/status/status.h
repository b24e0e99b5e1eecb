/*
 * status.h
 *	  The entry point of pg_upkeep status.
 */
#ifndef UPKEEP_STATUS_STATUS_H
#define UPKEEP_STATUS_STATUS_H

/* argv[0] is the command's name, and the result is the program's exit code. */
extern int status_main(int argc, char **argv);

#endif
