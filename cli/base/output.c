/*
 * output.c
 *	  Makes sure that output which is lost is noticed, and goes nowhere else.
 *
 * A failed write does not stop the work.  A rescue must not end because the
 * disk of its log is full, and Ctrl-C also ends the tee that reads our output
 * while we still have statements to cancel.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "common/logging.h"

#include "base/fail.h"
#include "base/output.h"

#define HELD_BYTES (1024 * 1024)

static int first_errno;
static bool is_held;

/*
 * If a standard descriptor is closed, the next socket or file would take its number
 * and get what we print.  So /dev/null takes its place.  Standard output is opened
 * read-only, so that the lost output is still noticed.  Standard error is opened
 * for writing, since whoever closes it wants silence.
 */
void
fill_standard_descriptors(void)
{
	for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
		if (fcntl(descriptor, F_GETFD) < 0 &&
			open(DEVNULL, descriptor == STDERR_FILENO ? O_WRONLY : O_RDONLY) < 0)
			return;
}

void
hold_output(void)
{
	static char *buffer;

	if (buffer == NULL)
	{
		buffer = pg_malloc(HELD_BYTES);
		setvbuf(stdout, buffer, _IOFBF, HELD_BYTES);
	}
	is_held = true;
}

bool
flush_output(void)
{
	is_held = false;
	if (fflush(stdout) != 0 && first_errno == 0)
		first_errno = errno;
	return !ferror(stdout);
}

/* Some file systems report a full disk only when the file is closed. */
static void
check_output(void)
{
	bool is_written;

	if (is_held)
		_exit(EXIT_FAILED);
	is_written = flush_output();
	if (is_written && close(STDOUT_FILENO) != 0)
	{
		first_errno = errno;
		is_written = false;
	}
	if (!is_written)
		pg_log_error("could not write to standard output%s%s", first_errno != 0 ? ": " : "",
					 first_errno != 0 ? strerror(first_errno) : "");
	if (!is_written || ferror(stderr))
		_exit(EXIT_FAILED);
}

void
check_output_at_exit(void)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (atexit(check_output) != 0)
		out_of_memory();
}
