/*
 * fail.h
 *	  The program's exit codes, and ending it with an error.
 */
#ifndef UPKEEP_BASE_FAIL_H
#define UPKEEP_BASE_FAIL_H

/* As in pg_amcheck. */
#define EXIT_CLEAN 0
#define EXIT_FAILED 1
#define EXIT_FINDINGS 2

/* Both exit with EXIT_FAILED.  The hint may be NULL. */
extern void fail(const char *cause, const char *hint) __attribute__((noreturn));
extern void out_of_memory(void) __attribute__((noreturn));

/* Fails with a hint to read the help of the command that name_command was given. */
extern void usage_error(const char *cause) __attribute__((noreturn));
extern void name_command(const char *name);

#endif
