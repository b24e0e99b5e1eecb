/*
 * commands.h
 *	  The entry point of each command.  argv[0] is the command's name, and the
 *	  result is the program's exit code.
 */
#ifndef UPKEEP_COMMANDS_H
#define UPKEEP_COMMANDS_H

/* Weak while the commands are being written. */
extern int status_main(int argc, char **argv) __attribute__((weak));
extern int vacuum_main(int argc, char **argv) __attribute__((weak));
extern int rescue_main(int argc, char **argv) __attribute__((weak));
extern int restore_wal_main(int argc, char **argv) __attribute__((weak));

#endif
