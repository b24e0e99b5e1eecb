/*
 * wait.h
 *	  The one place where the program waits for a server, so that no wait
 *	  outlasts --time-limit.
 */
#ifndef UPKEEP_WAIT_H
#define UPKEEP_WAIT_H

#define FOREVER 0

typedef enum WaitResult
{
	WAIT_READY,
	WAIT_TIMED_OUT,
	WAIT_STOPPED
} WaitResult;

/*
 * All moments are by clock_seconds.  Call this before connecting.  Until a
 * runner takes over, a wait that reaches the limit ends the program with
 * EXIT_FINDINGS, as nothing has been started.
 */
extern void set_time_limit(double moment);
extern double time_limit(void); /* or FOREVER */

/* From here on this function says when waits must end.  With NULL, none does. */
extern void stop_waits_when(bool (*must_stop)(void *argument), void *argument);

/* A socket of -1 makes this a pause.  The events are those of poll. */
extern WaitResult await_socket(int socket, int events, double until);

/* Puts a call that blocks under the time limit.  Only for use before a runner takes over. */
extern void begin_blocking_call(void);
extern void end_blocking_call(void);

#endif
