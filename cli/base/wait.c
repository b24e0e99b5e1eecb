/*
 * wait.c
 *	  The one place where the program waits for a server.
 */
#include "postgres_fe.h"

#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/units.h"
#include "base/wait.h"

#define TICK_SECONDS 0.05

/*
 * Preparation may overrun the limit by this much, so that even a very short run
 * lists its tables.
 */
#define PREPARATION_GRACE_SECONDS 1

static bool exit_at_time_limit(void);

static double limit = FOREVER;
static bool (*stop_test)(void) = exit_at_time_limit;

/* This is also the handler of SIGALRM, so it calls only what is safe in one. */
static void
give_up(int signal_number)
{
	static const char message[] =
		"pg_upkeep: error: nothing was done, as the time limit came while waiting for the server\n"
		"pg_upkeep: hint: A full connection pool or a lock on a catalog can be the cause.\n";

	_exit(write(STDERR_FILENO, message, sizeof(message) - 1) < 0 ? EXIT_FAILED : EXIT_FINDINGS);
}

static bool
exit_at_time_limit(void)
{
	if (limit != FOREVER && clock_seconds() >= limit + PREPARATION_GRACE_SECONDS)
		give_up(0);
	return false;
}

void
set_time_limit(double moment)
{
	Assert(stop_test == exit_at_time_limit);
	limit = moment;
}

double
time_limit(void)
{
	return limit;
}

void
stop_waits_when(bool (*must_stop)(void))
{
	Assert(must_stop != NULL);
	stop_test = must_stop;
}

WaitResult
await_socket(int socket, int events, double until)
{
	for (;;)
	{
		struct pollfd watched = {.fd = socket, .events = events};
		double left = until == FOREVER ? TICK_SECONDS : until - clock_seconds();
		int ready;

		if (stop_test())
			return WAIT_STOPPED;
		ready = poll(&watched, 1, (int) ceil(Min(Max(left, 0), TICK_SECONDS) * 1000));
		if (ready > 0)
			return WAIT_READY;
		if (ready < 0 && errno == ENOMEM)
			out_of_memory();
		if (left <= 0)
			return WAIT_TIMED_OUT;
	}
}

void
begin_blocking_call(void)
{
	double left = limit + PREPARATION_GRACE_SECONDS - clock_seconds();

	Assert(stop_test == exit_at_time_limit);
	if (limit == FOREVER)
		return;
	signal(SIGALRM, give_up);
	alarm((unsigned int) Min(Max(ceil(left), 1), INT_MAX));
}

void
end_blocking_call(void)
{
	if (limit != FOREVER)
		alarm(0);
}
