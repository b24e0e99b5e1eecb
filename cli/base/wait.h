/*
 * wait.h
 *	  The one place where the program waits for a server, so that no wait
 *	  outlasts --time-limit.
 */
#ifndef UPKEEP_BASE_WAIT_H
#define UPKEEP_BASE_WAIT_H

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

/* From here on, a wait ends with WAIT_STOPPED when this function returns true. */
extern void stop_waits_when(bool (*must_stop)(void));

/* Waits for poll's events on a socket.  With a socket of -1, it only pauses. */
extern WaitResult await_socket(int socket, int events, double until);

/*
 * These enclose a blocking call, and end the program if it outlasts the time limit.
 * They are only for use before stop_waits_when.
 */
extern void begin_blocking_call(void);
extern void end_blocking_call(void);

#endif
