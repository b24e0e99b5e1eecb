/*
 * watch.c
 *	  Reports again and again, through restarts and failovers.
 *
 * Each report is of one server from start to end.  Between two reports another
 * may take its place, but only one with the same data: the same server after a
 * restart, or a standby that was promoted.  No connection is held meanwhile.
 */
#include "postgres_fe.h"

#include <signal.h>
#include <unistd.h>

#include "common/logging.h"

#include "common/output.h"
#include "common/query.h"
#include "common/scratch.h"
#include "common/units.h"
#include "status/status.h"

/* Rates are taken over one to two of these. */
#define RATE_WINDOW_SECONDS 300

#define CLEAR_SCREEN "\033[H\033[2J"

typedef struct Watch
{
	Server *server;
	const StatusSettings *settings;
	int64 system_identifier; /* or UNKNOWN if this role may not read it */
	bool has_reported;
	Reading older;
	Reading newer;
	char *last_error;
} Watch;

static volatile sig_atomic_t stop_watching;

static void
handle_interrupt(int signal_number)
{
	stop_watching = true;
}

static int64
read_system_identifier(const Server *server, const char **error)
{
	Row row = first_row(run_query(server, server->connection,
								  "SELECT system_identifier FROM pg_control_system()", error));

	return next_number(&row);
}

/* Of a list of hosts we keep to the one that we began with, unless any primary was asked for. */
static const char *
find_server(Watch *watch)
{
	Server *server = watch->server;
	const char *started = format("%s", server->route.server_started);
	const char *error = NULL;
	int64 identifier;

	if (cluster_connection(server, &error) == NULL)
		error = connect_server_anew(server, server->route.seeks_primary ? &watch->settings->common :
																		  server->options);
	if (error != NULL)
		return error;

	if (strcmp(started, server->route.server_started) != 0)
	{
		pg_log_warning("the server has restarted, or another has taken its place");
		watch->older = watch->newer = (Reading){0};
	}
	if (watch->system_identifier != UNKNOWN)
	{
		if ((identifier = read_system_identifier(server, &error)) == UNKNOWN)
			return error;
		if (identifier != watch->system_identifier)
			fail("another cluster answers now than the one that was being watched",
				 "Start again to watch that one.");
	}
	return read_server_facts(server);
}

/* A terminal must not go on showing the last verdict. */
static void
begin_screen(const Watch *watch)
{
	if (watch->settings->format == FORMAT_TEXT)
		fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : watch->has_reported ? "\n" : "", stdout);
}

static void
report_outage(Watch *watch, const char *error)
{
	bool is_news = watch->last_error == NULL || strcmp(error, watch->last_error) != 0;

	if (!is_news)
		return;
	begin_screen(watch);
	pg_log_error("%s", error);
	pg_log_error_hint("There is no report until the server answers again.");
	pg_free(watch->last_error);
	watch->last_error = pg_strdup(error);
}

static void
note_reading(Watch *watch, const Ages *ages)
{
	Reading latest = {ages->read_at, ages->next_xid, ages->next_mxid};

	if (watch->newer.at == 0 || latest.at - watch->newer.at >= RATE_WINDOW_SECONDS)
	{
		watch->older = watch->newer.at == 0 ? latest : watch->newer;
		watch->newer = latest;
	}
}

/* Returns the exit code for this round. */
static int
report_again(Watch *watch)
{
	Report report = {.error = find_server(watch)};
	int result;

	if (report.error == NULL)
		report = gather_report(watch->server, watch->settings, watch->older);
	if (report.error != NULL)
	{
		if (!watch->has_reported)
			fail(report.error, report.hint);
		report_outage(watch, report.error);
		return EXIT_FAILED;
	}

	begin_screen(watch);
	result = present_report(&report);
	note_reading(watch, &report.ages);
	watch->has_reported = true;
	pg_free(watch->last_error);
	watch->last_error = NULL;
	return result;
}

int
watch_server(Server *server, const StatusSettings *settings)
{
	struct sigaction action = {.sa_handler = handle_interrupt,
							   .sa_flags = SA_RESETHAND | SA_RESTART};
	Watch watch = {.server = server, .settings = settings};
	const char *error;
	int result;

	watch.system_identifier = read_system_identifier(server, &error);
	sigemptyset(&action.sa_mask);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	do
	{
		size_t mark = scratch_mark();
		double next_at = clock_seconds() + settings->watch_seconds;

		result = report_again(&watch);
		release_cluster_connection(server);
		scratch_release(mark);
		if (!flush_output())
			return EXIT_FAILED;
		while (!stop_watching && clock_seconds() < next_at)
			pause_until(next_at);
	} while (!stop_watching);
	return result;
}
