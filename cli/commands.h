/*
 * commands.h
 *	  The entry point of each command.  argv[0] is the command's name, and the
 *	  result is the program's exit code.
 */
#ifndef UPKEEP_COMMANDS_H
#define UPKEEP_COMMANDS_H

extern int status_main(int argc, char **argv);
extern int vacuum_main(int argc, char **argv);
extern int rescue_main(int argc, char **argv);
extern int restore_wal_main(int argc, char **argv);

#endif
