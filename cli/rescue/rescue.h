/*
 * rescue.h
 *	  The entry point of pg_upkeep rescue.
 */
#ifndef UPKEEP_RESCUE_RESCUE_H
#define UPKEEP_RESCUE_RESCUE_H

/* argv[0] is the command's name, and the result is the program's exit code. */
extern int rescue_main(int argc, char **argv);

#endif
