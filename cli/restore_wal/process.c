/*
 * process.c
 *	  Exit codes, signals, waiting, and running a shell command.
 *
 * A postmaster that is process 1 of a container inherits every orphan, and
 * takes one that dies by a signal, or exits above 1, for a crashed backend.  So
 * we reap all that we kill, and whatever may be orphaned exits with 0 or 1.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "common/logging.h"

#include "process.h"

#define GRACE_MS 1000
#define GRACE_POLL_MS 5
#define LONGEST_POLL_MS 60000
#define PARENT_POLL_MS 50
#define FIRST_NOTICE_MS 2000
#define NOTICE_INTERVAL_MS 30000
#define SHELL_SIGNAL_BASE 128
#define SHELL_NOT_FOUND 127

static const int caught_signals[] = {SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGCHLD};

static int guarded_exit_code;
static volatile sig_atomic_t stop_signal;
static volatile sig_atomic_t stopped_by_process_one;
static int wakeup_pipe[2] = {-1, -1};
static pid_t needed_parent;

static struct
{
	const char *name; /* NULL if waits are not logged */
	int64 since;
	int64 next_notice;
} awaited;

static void
exit_with_guarded_code(void)
{
	restore_exit(guarded_exit_code);
}

void
restore_guard_exit(int code)
{
	guarded_exit_code = code;
	if (atexit(exit_with_guarded_code) != 0)
		restore_exit(code);
}

void
restore_exit(int code)
{
	fflush(NULL);
	_exit(code);
}

/*
 * Exits with 128 plus the signal, as a shell does, which the server understands.
 * But a fast shutdown ends the startup process without waiting for us.  A
 * postmaster that is process 1 then inherits us, and would take that code for a
 * crash, so in that case we exit with 1.
 */
void
restore_exit_on_signal(void)
{
	Assert(restore_stop_requested());
	if (stop_signal == SIGTERM && stopped_by_process_one)
	{
		int64 deadline = restore_now_ms() + GRACE_MS;

		while (getppid() != 1 && restore_now_ms() < deadline)
			restore_wait(-1, restore_now_ms() + GRACE_POLL_MS);
		if (getppid() == 1)
			restore_exit(1);
	}
	restore_exit(SHELL_SIGNAL_BASE + stop_signal);
}

static void
handle_signal(int number, siginfo_t *information, void *context)
{
	int saved_errno = errno;
	ssize_t ignored pg_attribute_unused();

	if (number != SIGCHLD)
	{
		stop_signal = number;
		stopped_by_process_one = information->si_pid == 1;
	}
	ignored = write(wakeup_pipe[1], "", 1); /* A full pipe wakes just as well. */
	errno = saved_errno;
}

static void
open_wakeup_pipe(void)
{
	if (pipe(wakeup_pipe) != 0)
		pg_fatal("could not create pipe: %m");
	for (int end = 0; end < 2; end++)
		if (fcntl(wakeup_pipe[end], F_SETFL, O_NONBLOCK) != 0 ||
			fcntl(wakeup_pipe[end], F_SETFD, FD_CLOEXEC) != 0)
			pg_fatal("could not set up pipe: %m");
}

void
restore_catch_signals(void)
{
	struct sigaction action = {.sa_sigaction = handle_signal, .sa_flags = SA_SIGINFO | SA_RESTART};

	open_wakeup_pipe();
	sigemptyset(&action.sa_mask);
	for (size_t i = 0; i < lengthof(caught_signals); i++)
		sigaction(caught_signals[i], &action, NULL);
}

bool
restore_stop_requested(void)
{
	return stop_signal != 0 || (needed_parent != 0 && getppid() != needed_parent);
}

void
restore_stop_with_parent(pid_t parent)
{
	needed_parent = parent;
}

static void
adopt_orphans(void)
{
#ifdef PR_SET_CHILD_SUBREAPER
	prctl(PR_SET_CHILD_SUBREAPER, 1);
#endif
}

pid_t
restore_fork(void)
{
	pid_t child;

	fflush(NULL);
	child = fork();
	if (child == 0)
	{
		guarded_exit_code = 1;
		awaited.name = NULL;
		adopt_orphans();
		close(wakeup_pipe[0]);
		close(wakeup_pipe[1]);
		wakeup_pipe[1] = -1;
		open_wakeup_pipe();
	}
	return child;
}

int64
restore_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64
restore_deadline(int limit_ms)
{
	return limit_ms > 0 ? restore_now_ms() + limit_ms : RESTORE_NO_DEADLINE;
}

void
restore_log_waits_for(const char *name)
{
	awaited.name = name;
	awaited.since = restore_now_ms();
	awaited.next_notice = awaited.since + FIRST_NOTICE_MS;
}

/* Returns the time at which to look again. */
static int64
log_long_wait(void)
{
	int64 now = restore_now_ms();

	if (awaited.name == NULL)
		return RESTORE_NO_DEADLINE;
	if (now >= awaited.next_notice)
	{
		pg_log_info("still waiting for \"%s\" from the archive after %d s", awaited.name,
					(int) ((now - awaited.since) / 1000));
		awaited.next_notice = now + NOTICE_INTERVAL_MS;
	}
	return awaited.next_notice;
}

bool
restore_wait(int descriptor, int64 deadline)
{
	struct pollfd watched[] = {{.fd = descriptor, .events = POLLIN},
							   {.fd = wakeup_pipe[0], .events = POLLIN}};
	int64 next_notice = log_long_wait();
	int64 left = Min(deadline, next_notice) - restore_now_ms();
	int longest = needed_parent != 0 ? PARENT_POLL_MS : LONGEST_POLL_MS;
	char drained[64];

	Assert(wakeup_pipe[0] >= 0);
	if (poll(watched, lengthof(watched), (int) Min(Max(left, 0), longest)) <= 0)
		return false;
	while (read(wakeup_pipe[0], drained, sizeof(drained)) > 0)
		continue;
	return watched[0].revents != 0;
}

void
restore_sleep(int milliseconds)
{
	int64 deadline = restore_now_ms() + milliseconds;

	while (!restore_stop_requested() && restore_now_ms() < deadline)
		restore_wait(-1, deadline);
}

/* Forks a child that will call exec.  It joins this process group, or for 0, leads a new one. */
static pid_t
fork_into_group(pid_t group)
{
	sigset_t all;
	sigset_t before;
	pid_t child;
	int fork_errno;

	/* Our handler must not swallow a signal that is meant to end the child. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	fflush(NULL);
	child = fork();
	fork_errno = errno;
	if (child == 0)
		for (size_t i = 0; i < lengthof(caught_signals); i++)
			signal(caught_signals[i], SIG_DFL);
	if (child >= 0)
		setpgid(child, group); /* On both sides, since either may run first. */
	sigprocmask(SIG_SETMASK, &before, NULL);
	errno = fork_errno;
	return child;
}

/*
 * The command gets a process group, so that a whole pipeline can be ended.  But
 * then a SIGKILL for our own group misses it.  So the group is led by a guard,
 * which kills it when the pipe that only we hold open is closed.  The guard has
 * no environment, where TMOUT would make some shells give up reading.
 */
static pid_t
start_guard(int *lifeline)
{
	char *const no_environment[] = {NULL};
	int ends[2];
	pid_t guard;

	if (pipe(ends) != 0)
		return -1;
	*lifeline = ends[1];
	guard = fcntl(*lifeline, F_SETFD, FD_CLOEXEC) == 0 ? fork_into_group(0) : -1;
	if (guard == 0)
	{
		if (getpgrp() == getpid() && dup2(ends[0], STDIN_FILENO) >= 0)
			execle("/bin/sh", "sh", "-c", "read line; kill -s KILL 0", (char *) NULL,
				   no_environment);
		_exit(SHELL_NOT_FOUND);
	}
	close(ends[0]);
	if (guard < 0)
		close(*lifeline);
	return guard;
}

static bool
signal_and_reap(pid_t group, pid_t own_group, int number)
{
	int64 deadline = restore_now_ms() + GRACE_MS;

	kill(-group, number);
	kill(-own_group, number);
	for (;;)
	{
		while (waitpid(-1, NULL, WNOHANG) > 0)
			continue;
		if (kill(-group, 0) != 0 && kill(-own_group, 0) != 0)
			return true;
		if (restore_now_ms() >= deadline)
			return false;
		restore_wait(-1, restore_now_ms() + GRACE_POLL_MS);
	}
}

/* A program that has taken the shell's place, such as timeout, may lead a group of its own. */
static void
end_group(pid_t group, pid_t shell)
{
	if (!signal_and_reap(group, shell, SIGTERM))
		signal_and_reap(group, shell, SIGKILL);
}

static CommandEnd
run_in_group(const char *command, pid_t group, int64 deadline, int *wait_status)
{
	pid_t shell = fork_into_group(group);

	if (shell < 0)
		return COMMAND_NOT_STARTED;
	if (shell == 0)
	{
		execl("/bin/sh", "sh", "-c", command, (char *) NULL);
		_exit(SHELL_NOT_FOUND);
	}

	while (waitpid(shell, wait_status, WNOHANG) != shell)
	{
		if (restore_stop_requested() || restore_now_ms() >= deadline)
		{
			end_group(group, shell);
			return restore_stop_requested() ? COMMAND_STOPPED : COMMAND_TIMED_OUT;
		}
		restore_wait(-1, deadline);
	}

	/*
	 * A killed shell leaves its pipeline running, so we end that.  After a normal
	 * exit we do not, as a tool may leave a process behind on purpose.
	 */
	if (WIFSIGNALED(*wait_status))
		end_group(group, shell);
	return restore_stop_requested() ? COMMAND_STOPPED : COMMAND_FINISHED;
}

CommandEnd
restore_run_command(const char *command, int limit_ms, int *wait_status)
{
	CommandEnd end;
	int lifeline;
	int saved_errno;
	pid_t guard;

	if (restore_stop_requested())
		return COMMAND_STOPPED;
	adopt_orphans();
	if ((guard = start_guard(&lifeline)) < 0)
		return COMMAND_NOT_STARTED;
	end = run_in_group(command, guard, restore_deadline(limit_ms), wait_status);

	saved_errno = errno;
	if (waitpid(guard, NULL, WNOHANG) == 0 && kill(guard, SIGKILL) == 0)
		waitpid(guard, NULL, 0);
	close(lifeline);
	errno = saved_errno;
	return end;
}
