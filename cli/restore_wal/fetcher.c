/*
 * fetcher.c
 *	  The background process that fills the spool.
 *
 * It runs one job process for each segment, and talks to one request at a time,
 * as the server makes them.  It says nothing: a fetch that fails here is made
 * again directly, where its messages reach the server's log.  It removes the
 * spool and leaves when recovery ends, or stops using the archive.
 *
 * Tools such as pg_rewind and tar fail if a file vanishes under them, and they
 * may start as soon as the server has stopped.  So the fetcher stays in the
 * startup process's group, which the postmaster signals when a shutdown begins,
 * and removes the spool before it waits for anything.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "access/xlog_internal.h"
#include "common/logging.h"

#include "channel.h"
#include "fetch.h"
#include "fetcher.h"
#include "identity.h"
#include "process.h"
#include "spool.h"
#include "spool_layout.h"
#include "window.h"

#define CHECK_INTERVAL_MS 200
#define POLL_INTERVAL_MS 20
#define MAX_HELD_FILES 512
#define IDLE_LIMIT_MS 10000

/* The spool shares its disk with pg_wal.  It stops growing, and then goes, to leave this much. */
#define SEGMENTS_FREE_TO_GROW 4
#define SEGMENTS_FREE_TO_STAY 2

typedef struct Fetcher
{
	RestoreOptions options; /* with the command of the latest request */
	const DataDirectory *cluster;
	uint64 identity;
	pid_t startup_process; /* 0 if unknown */
	uint32 segment_size;
	SpoolOwnership spool;
	Window window;
	int client;		 /* -1 between requests */
	Slot *asked_for; /* by that client, and not yet served */
	bool owes_answer;
	bool last_was_served;
	int64 last_request_time;
	int64 next_check_time;
	bool leaving;
} Fetcher;

static SegmentId
parse_name(const char *name, uint32 segment_size)
{
	SegmentId segment;

	XLogFromFileName(name, &segment.timeline, &segment.number, (int) segment_size);
	return segment;
}

static void
locate(const Fetcher *fetcher, const Slot *slot, char *name, char *path)
{
	XLogFileName(name, slot->segment.timeline, slot->segment.number, (int) fetcher->segment_size);
	join_path_components(path, SPOOL_DIRECTORY, name);
}

/* Flushing the file here saves the server from waiting for its own flush later. */
static bool
flush_file(const char *path)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	bool flushed = file >= 0 && fsync(file) == 0;

	if (file >= 0)
		close(file);
	return flushed;
}

static void
run_job(const Fetcher *fetcher, const Slot *slot, pid_t parent)
{
	const RestoreOptions *options = &fetcher->options;
	char name[MAXFNAMELEN];
	char path[MAXPGPATH];
	Fetch fetch;

	restore_stop_with_parent(parent);
	close(fetcher->spool.listener);
	if (fetcher->client >= 0)
		close(fetcher->client);
	locate(fetcher, slot, name, path);
	fetch = restore_fetch(options, fetcher->cluster, name, path, options->timeout_ms);
	if (fetch.outcome != FETCH_DELIVERED || !flush_file(fetch.path))
	{
		restore_fetch_discard(&fetch);
		restore_exit(1);
	}
	restore_fetch_publish(&fetch, path);
	restore_exit(0);
}

static uint64
free_segments(const Fetcher *fetcher)
{
	return restore_free_space(SPOOL_DIRECTORY) / fetcher->segment_size;
}

static void
start_jobs(Fetcher *fetcher)
{
	Window *window = &fetcher->window;
	pid_t self = getpid();
	Slot *slot;

	while ((slot = restore_window_next(window)) != NULL &&
		   free_segments(fetcher) >
			   restore_window_count(window, SLOT_RUNNING) + SEGMENTS_FREE_TO_GROW)
	{
		slot->job = restore_fork();
		if (slot->job == 0)
			run_job(fetcher, slot, self);
		slot->state = slot->job > 0 ? SLOT_RUNNING : SLOT_FAILED;
	}
}

static void
reap_jobs(Fetcher *fetcher)
{
	Window *window = &fetcher->window;
	pid_t job;
	int status;

	while ((job = waitpid(-1, &status, WNOHANG)) > 0)
		for (Slot *slot = window->slots; slot < window->slots + window->size; slot++)
			if (slot->state == SLOT_RUNNING && slot->job == job)
				restore_window_finish(window, slot, status == 0);
}

static void
drop_unwanted_slots(Fetcher *fetcher)
{
	Window *window = &fetcher->window;
	Slot *end = window->slots + window->size;
	char name[MAXFNAMELEN];
	char path[MAXPGPATH];

	/* Signal every job before waiting for any, since each may take a moment. */
	for (Slot *slot = window->slots; slot < end; slot++)
		if (slot->state == SLOT_RUNNING && !restore_window_contains(window, slot->segment))
			kill(slot->job, SIGTERM);

	for (Slot *slot = window->slots; slot < end; slot++)
	{
		if (slot->state == SLOT_EMPTY || restore_window_contains(window, slot->segment))
			continue;
		if (slot->state == SLOT_RUNNING)
			waitpid(slot->job, NULL, 0);
		locate(fetcher, slot, name, path);
		unlink(path);
		slot->state = SLOT_EMPTY;
	}
}

static void
answer_if_known(Fetcher *fetcher)
{
	Slot *slot = fetcher->asked_for;
	char ready;

	if (!fetcher->owes_answer || (slot != NULL && slot->state == SLOT_RUNNING))
		return;
	ready = (char) (slot != NULL && slot->state == SLOT_READY);
	if (slot != NULL && !ready)
		slot->state = SLOT_DIRECT;
	send(fetcher->client, &ready, 1, MSG_NOSIGNAL);
	fetcher->owes_answer = false;
}

static void
end_conversation(Fetcher *fetcher)
{
	if (fetcher->asked_for != NULL && fetcher->asked_for->state == SLOT_DIRECT)
		restore_window_finish(&fetcher->window, fetcher->asked_for, false);
	close(fetcher->client);
	fetcher->client = -1;
	fetcher->asked_for = NULL;
	fetcher->owes_answer = false;
	fetcher->last_request_time = restore_now_ms();
}

/* Each request brings the command's text anew, because its %r changes with each restartpoint. */
static bool
read_command(Fetcher *fetcher)
{
	ssize_t length = (ssize_t) strlen(fetcher->options.command);
	char *command = pg_malloc0(length + 1);

	if (recv(fetcher->client, command, length, MSG_DONTWAIT) != length)
	{
		pg_free(command);
		return false;
	}
	pg_free(unconstify(char *, fetcher->options.command));
	fetcher->options.command = command;
	return true;
}

static void
read_request(Fetcher *fetcher)
{
	SpoolRequest request;
	SegmentId segment;

	if (recv(fetcher->client, &request, sizeof(request), MSG_DONTWAIT) != sizeof(request))
	{
		end_conversation(fetcher);
		return;
	}
	request.name[sizeof(request.name) - 1] = '\0';
	if (request.identity != fetcher->identity || request.kind == SPOOL_QUIT ||
		!IsXLogFileName(request.name))
	{
		fetcher->leaving = true;
		return;
	}
	if (!read_command(fetcher))
	{
		end_conversation(fetcher);
		return;
	}

	segment = parse_name(request.name, fetcher->segment_size);
	fetcher->last_was_served = request.kind == SPOOL_SERVED;
	fetcher->owes_answer = request.kind == SPOOL_WANT;
	fetcher->asked_for =
		fetcher->owes_answer ? restore_window_slot(&fetcher->window, segment) : NULL;
	if (request.kind == SPOOL_SERVED)
	{
		restore_window_move(&fetcher->window, segment);
		drop_unwanted_slots(fetcher);
	}
}

/*
 * The fetcher is unneeded after it has been idle for a while, unless it holds
 * segments and served the last request: a paused or delayed standby will come back
 * for them, however long it takes.  A standby whose last request failed has
 * probably gone on to streaming.
 */
static bool
is_unneeded(const Fetcher *fetcher)
{
	int held = restore_window_count(&fetcher->window, SLOT_READY) +
			   restore_window_count(&fetcher->window, SLOT_RUNNING);

	return fetcher->client < 0 && (held == 0 || !fetcher->last_was_served) &&
		   restore_now_ms() - fetcher->last_request_time > IDLE_LIMIT_MS;
}

/* The startup process sends no signal when it fails, or ends the server at a recovery target. */
static bool
may_stay(Fetcher *fetcher)
{
	if (fetcher->leaving || restore_stop_requested() ||
		(fetcher->startup_process != 0 && kill(fetcher->startup_process, 0) != 0))
		return false;
	if (restore_now_ms() < fetcher->next_check_time)
		return true;
	fetcher->next_check_time = restore_now_ms() + CHECK_INTERVAL_MS;
	return !is_unneeded(fetcher) && restore_recovery_goes_on(fetcher->cluster) &&
		   free_segments(fetcher) >= SEGMENTS_FREE_TO_STAY;
}

static void
serve(Fetcher *fetcher)
{
	while (may_stay(fetcher))
	{
		int watched = fetcher->client >= 0 ? fetcher->client : fetcher->spool.listener;

		reap_jobs(fetcher);
		if (fetcher->client >= 0)
			answer_if_known(fetcher);
		start_jobs(fetcher);
		if (!restore_wait(watched, restore_now_ms() + POLL_INTERVAL_MS))
			continue;
		if (fetcher->client >= 0)
			read_request(fetcher);
		else if (!restore_channel_accept(watched, &fetcher->client))
			break;
	}
}

static void
leave(Fetcher *fetcher)
{
	Slot *end = fetcher->window.slots + fetcher->window.size;
	int held[MAX_HELD_FILES];
	int held_count = 0;
	char name[MAXFNAMELEN];
	char path[MAXPGPATH];
	bool removed;

	restore_channel_close(fetcher->spool.listener);

	/* We hold the files open, so that removing them is quick and their space is freed later. */
	for (Slot *slot = fetcher->window.slots; slot < end; slot++)
	{
		locate(fetcher, slot, name, path);
		if (slot->state == SLOT_RUNNING)
			kill(slot->job, SIGTERM);
		else if (slot->state == SLOT_READY && held_count < MAX_HELD_FILES &&
				 (held[held_count] = open(path, O_RDONLY | O_NONBLOCK)) >= 0)
			held_count++;
	}
	removed = restore_spool_remove();
	while (held_count > 0)
		close(held[--held_count]);

	for (Slot *slot = fetcher->window.slots; slot < end; slot++)
		if (slot->state == SLOT_RUNNING)
			waitpid(slot->job, NULL, 0);

	/* A command may have added a file at the last moment. */
	if (!removed)
		restore_spool_remove();
}

/* A logging collector would stay for as long as we hold the server's log open. */
static void
detach(void)
{
	int nowhere = open(DEVNULL, O_RDWR);

	if (nowhere < 0)
		return;
	for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
		dup2(nowhere, standard);
	if (nowhere > STDERR_FILENO)
		close(nowhere);
}

void
restore_fetcher_start(const RestoreOptions *options, const DataDirectory *cluster,
					  uint32 segment_size)
{
	Fetcher fetcher = {.options = *options,
					   .cluster = cluster,
					   .identity = restore_identity(options, cluster),
					   .segment_size = segment_size,
					   .client = -1,
					   .last_was_served = true,
					   .last_request_time = restore_now_ms()};
	pid_t child;

	Assert(cluster->called_by_server && segment_size > 0);
	if (!restore_spool_create(&fetcher.spool))
		return;
	child = restore_fork();
	if (child < 0)
	{
		pg_log_warning("not fetching ahead: could not start a process: %m");
		restore_spool_remove();
	}
	if (child != 0)
	{
		/* If the parent kept the listener open, it could wait for a fetcher that has died. */
		close(fetcher.spool.listener);
		close(fetcher.spool.lock);
		return;
	}

	detach();
	fetcher.options.command = pg_strdup(options->command);
	fetcher.startup_process = restore_startup_process(cluster);
	fetcher.window =
		restore_window_create(parse_name(options->file, segment_size),
							  options->spool_bytes / segment_size, options->jobs, cluster->standby);
	serve(&fetcher);
	leave(&fetcher);
	close(fetcher.spool.lock);
	restore_exit(0);
}
