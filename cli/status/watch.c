/*
 * watch.c
 *	  Reports again and again, through restarts and failovers.
 *
 * Each report is of one server from start to end.  Between two reports another
 * may take its place, but only one with the same data: the same server after a
 * restart, or a standby that was promoted.  No connection is held meanwhile.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/layout.h"
#include "base/output.h"
#include "base/scratch.h"
#include "base/units.h"
#include "catalog/ages.h"
#include "client/login.h"
#include "client/query.h"
#include "client/rows.h"
#include "status/facts/facts.h"
#include "status/gather/gather.h"
#include "status/print/print.h"
#include "status/rates.h"
#include "status/rules/report.h"
#include "status/watch.h"

/*
 * The control file learns of a promotion only at the next checkpoint, so on a
 * primary the timeline is taken from the name of the current WAL file.
 */
static const char sighting_query[] =
	"SELECT system_identifier, extract(epoch FROM pg_postmaster_start_time()),"
	" extract(epoch FROM now()), pg_is_in_recovery(), CASE WHEN pg_is_in_recovery()"
	" THEN (SELECT timeline_id FROM pg_control_checkpoint())"
	" ELSE ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int END"
	" FROM pg_control_system()";

/* A server at one moment, by its own clock. */
typedef struct Sighting
{
	int64 system_identifier;
	double started_at;
	double at; /* or UNKNOWN if the query failed */
	bool is_standby;
	int64 timeline;
} Sighting;

typedef struct Watch
{
	Server *server;
	const StatusSettings *settings;
	Sighting last;
	bool has_reported;
	RateWindow rates;
	char *last_error;
} Watch;

static Sighting
take_sighting(const Server *server, const char **error)
{
	Row row = first_row(run_query(server, server->connection, sighting_query, error));
	Sighting sighting;

	sighting.system_identifier = next_number(&row);
	sighting.started_at = next_real(&row);
	sighting.at = next_real(&row);
	sighting.is_standby = next_flag(&row);
	sighting.timeline = next_number(&row);
	return sighting;
}

/* Returns why the server that answers is not to be reported on, or NULL. */
static const char *
check_succession(Watch *watch)
{
	const Sighting *last = &watch->last;
	const char *error;
	Sighting now = take_sighting(watch->server, &error);
	bool was_promoted = !now.is_standby && now.timeline > last->timeline;

	if (now.at == UNKNOWN)
		return error;
	if (now.system_identifier != last->system_identifier)
		fail("another cluster answers now than the one that was being watched",
			 "Start again to watch that one.");
	if (now.started_at != last->started_at)
	{
		if (now.started_at < last->at && !was_promoted)
			return "a copy or a standby answers in place of the server that was being watched";
		pg_log_warning("the server has restarted, or another has taken its place");
		watch->rates = (RateWindow){0};
	}
	watch->last = now;
	return NULL;
}

/* Connects again.  We stay with the host that we began on, unless any primary was asked for. */
static const char *
find_server(Watch *watch)
{
	Server *server = watch->server;
	const char *started = format("%s", server->route.server_started);
	const char *error = NULL;

	if (cluster_connection(server, &error) == NULL)
		error = connect_server_anew(server, server->route.seeks_primary ? &watch->settings->common :
																		  server->options);
	if (error == NULL && watch->last.at != UNKNOWN)
		error = check_succession(watch);
	else if (error == NULL && strcmp(started, server->route.server_started) != 0)
		fail("the server has restarted, or another has taken its place",
			 "To tell which, this role must be able to read pg_control_system().");
	return error != NULL ? error : read_server_facts(server);
}

/* Returns what separates two reports. */
static const char *
screen_break(const Watch *watch)
{
	return watch->settings->format == FORMAT_TEXT ? page_break(!watch->has_reported) : "";
}

static void
report_outage(Watch *watch, const char *error)
{
	bool is_news = watch->last_error == NULL || strcmp(error, watch->last_error) != 0;

	if (!is_news)
		return;
	fputs(screen_break(watch), stdout);
	pg_log_error("%s", error);
	pg_log_error_hint("There is no report until the server answers again.");
	pg_free(watch->last_error);
	watch->last_error = pg_strdup(error);
}

/* Returns the exit code for this round. */
static int
watch_once(Watch *watch)
{
	Facts facts = {.error = find_server(watch)};
	Report report;

	if (facts.error == NULL)
		facts = gather_facts(watch->server, watch->settings, watch->rates.older);
	if (facts.error != NULL)
	{
		if (!watch->has_reported)
			fail(facts.error, facts.hint);
		report_outage(watch, facts.error);
		return EXIT_FAILED;
	}

	report = judge_facts(&facts, watch->settings);
	print_report(&report, screen_break(watch));
	keep_reading(&watch->rates, reading_of(&facts.ages));
	watch->has_reported = true;
	pg_free(watch->last_error);
	watch->last_error = NULL;
	return is_healthy(&report) ? EXIT_CLEAN : EXIT_FINDINGS;
}

int
watch_server(Server *server, const StatusSettings *settings)
{
	Watch watch = {.server = server, .settings = settings};
	const char *error;
	int result;

	watch.last = take_sighting(server, &error);
	catch_interrupts();
	do
	{
		size_t mark = scratch_mark();
		double next_at = clock_seconds() + settings->watch_seconds;

		result = watch_once(&watch);
		release_cluster_connection(server);
		scratch_release(mark);
		if (!flush_output())
			return EXIT_FAILED;
		while (!is_interrupted() && clock_seconds() < next_at)
			pause_until(next_at);
	} while (!is_interrupted());
	return result;
}
