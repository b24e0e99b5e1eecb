/*
 * status.c
 *	  The steps of pg_upkeep status: gather the facts, judge them, and print the
 *	  report.
 *
 *	gather/	reads the server, into the structs of facts/.  Start at gather.c.
 *	rules/	works out figures, diagnoses and findings, all by pure functions.
 *			report.c gives the order, and findings.c has the table of rules.
 *	print/	print.c chooses among screen.c, json.c and prometheus.c.
 *
 * settings.c reads the command line, and watch.c repeats the three steps.  The folder
 * cluster/ takes them on every node of a cluster at once.  Start at cluster.c.
 */
#include "postgres_fe.h"

#include "base/fail.h"
#include "client/login.h"
#include "client/server.h"
#include "status/cluster/cluster.h"
#include "status/facts/facts.h"
#include "status/gather/gather.h"
#include "status/print/print.h"
#include "status/rules/report.h"
#include "status/settings.h"
#include "status/status.h"
#include "status/watch.h"

static int
report_once(Server *server, const StatusSettings *settings)
{
	Facts facts = gather_facts(server, settings, (Reading){0});
	Report report;

	if (facts.error != NULL)
		fail(facts.error, facts.hint);
	report = judge_facts(&facts, settings);
	print_report(&report, "");
	return is_healthy(&report) ? EXIT_CLEAN : EXIT_FINDINGS;
}

int
status_main(int argc, char **argv)
{
	StatusSettings settings;
	Server server;
	int result;

	read_status_settings(argc, argv, &settings);
	if (settings.cluster)
		return report_on_cluster(&settings);
	connect_server(&server, &settings.common, true);
	server.seconds_for_room = STATUS_SECONDS_FOR_ROOM;

	if (settings.watch_seconds > 0)
		result = watch_server(&server, &settings);
	else
		result = report_once(&server, &settings);
	release_cluster_connection(&server);
	return result;
}
