/*
 * process.h
 *	  Exit codes, signals, waiting, and running a shell command.
 */
#ifndef UPKEEP_RESTORE_PROCESS_H
#define UPKEEP_RESTORE_PROCESS_H

#define RESTORE_NO_DEADLINE PG_INT64_MAX

typedef enum CommandEnd
{
	COMMAND_FINISHED,
	COMMAND_TIMED_OUT,
	COMMAND_STOPPED,	/* we were told to stop */
	COMMAND_NOT_STARTED /* errno says why */
} CommandEnd;

/* From now on exit(), which pg_fatal and pg_malloc call with 1, gives this code. */
extern void restore_guard_exit(int code);
extern void restore_exit(int code) __attribute__((noreturn));
extern void restore_exit_on_signal(void) __attribute__((noreturn));

extern void restore_catch_signals(void);
extern bool restore_stop_requested(void);

/* Like fork(), but it sets this file's state up anew, so that the child can use it. */
extern pid_t restore_fork(void);

/* From now on, restore_stop_requested is also true once this process is no longer our parent. */
extern void restore_stop_with_parent(pid_t parent);

/* From now on a long wait is logged, with the name of the file that is awaited. */
extern void restore_log_waits_for(const char *name);

extern int64 restore_now_ms(void);

/* The time at which a limit ends.  A limit of 0 never does. */
extern int64 restore_deadline(int limit_ms);

/* Whether the descriptor (-1 for none) is readable.  Any signal ends the wait early. */
extern bool restore_wait(int descriptor, int64 deadline);
extern void restore_sleep(int milliseconds);

extern CommandEnd restore_run_command(const char *command, int limit_ms, int *wait_status);

#endif
