/*
 * interrupt.c
 *	  Lets the user stop a command in good order.
 */
#include "postgres_fe.h"

#include <signal.h>

#include "base/interrupt.h"

static volatile sig_atomic_t interrupted;

static void
handle_interrupt(int signal_number)
{
	interrupted = true;
}

bool
is_interrupted(void)
{
	return interrupted;
}

void
catch_interrupts(void)
{
	struct sigaction action = {.sa_handler = handle_interrupt,
							   .sa_flags = SA_RESETHAND | SA_RESTART};

	sigemptyset(&action.sa_mask);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}
