/*
 * children.c
 *	  Runs a function in several processes at once, and collects what each prints.
 *
 * A node can hang at any point, even in the lookup of its name, and only a process can
 * be stopped wherever it is.  So no node delays another, or outlasts the time limit.
 */
#include "postgres_fe.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/output.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/cluster/children.h"

#define TICK_MILLISECONDS 50
#define READ_BYTES 65536

/* The alarm ends a child whose parent was killed.  Otherwise the parent comes first. */
static void
be_child(const Child *child, void (*work)(const void *argument), int output, double until)
{
	if (dup2(output, STDOUT_FILENO) < 0)
		_exit(EXIT_FAILED);
	close(output);
	signal(SIGALRM, SIG_DFL);
	alarm((unsigned int) Min(Max(ceil(until - clock_seconds()), 0) + 1, PG_INT32_MAX));
	work(child->argument);
	_exit(flush_output() ? EXIT_CLEAN : EXIT_FAILED);
}

/* Returns the end of the pipe to read from, or -1 on failure. */
static int
start_child(Child *child, void (*work)(const void *argument), double until, pid_t *pid)
{
	int ends[2] = {-1, -1};

	child->output = scratch_buffer();
	child->failure = NULL;
	if (pipe(ends) != 0 || (*pid = fork()) < 0)
	{
		child->failure = format("no process could be started for it: %s", strerror(errno));
		close(ends[0]);
		ends[0] = -1;
	}
	else if (*pid == 0)
	{
		close(ends[0]);
		be_child(child, work, ends[1], until);
	}
	close(ends[1]);
	return ends[0];
}

/* Returns whether there may be more. */
static bool
read_output(Child *child, int descriptor)
{
	char bytes[READ_BYTES];
	ssize_t length = read(descriptor, bytes, sizeof(bytes));

	if (length > 0)
		appendBinaryPQExpBuffer(child->output, bytes, length);
	else if (length < 0 && errno != EINTR)
		fail(format("could not read a node's report: %s", strerror(errno)), NULL);
	return length != 0;
}

/* Returns whether the child exited in good order.  poll passes over the descriptor from now on. */
static bool
reap_child(struct pollfd *pipe_end, pid_t pid)
{
	int status;
	pid_t reaped;

	close(pipe_end->fd);
	pipe_end->fd = -1;
	while ((reaped = waitpid(pid, &status, 0)) < 0 && errno == EINTR)
		continue;
	return reaped == pid && WIFEXITED(status) && WEXITSTATUS(status) == EXIT_CLEAN;
}

void
run_children(Child *children, int count, void (*work)(const void *argument), double until)
{
	struct pollfd *pipes = scratch_zeroed(Max(count, 1) * sizeof(struct pollfd));
	pid_t *pids = scratch_zeroed(Max(count, 1) * sizeof(pid_t));
	int running = 0;

	/* A child would print again what is in our buffer, and an ignored SIGCHLD loses its status. */
	flush_output();
	signal(SIGCHLD, SIG_DFL);
	for (int i = 0; i < count; i++)
	{
		pipes[i] = (struct pollfd){start_child(&children[i], work, until, &pids[i]), POLLIN, 0};
		running += pipes[i].fd >= 0;
	}

	while (running > 0 && clock_seconds() < until && !is_interrupted())
	{
		if (poll(pipes, count, TICK_MILLISECONDS) <= 0)
			continue;
		for (int i = 0; i < count; i++)
		{
			if (pipes[i].revents == 0 || read_output(&children[i], pipes[i].fd))
				continue;
			if (!reap_child(&pipes[i], pids[i]))
				children[i].failure = "its check failed, as standard error shows";
			running--;
		}
	}

	for (int i = 0; i < count; i++)
	{
		if (pipes[i].fd < 0)
			continue;
		kill(pids[i], SIGKILL);
		reap_child(&pipes[i], pids[i]);
		children[i].failure = "it did not answer within --time-limit";
	}
}
