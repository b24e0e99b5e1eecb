/*
 * examine.c
 *	  Asks all nodes at once how they are, each in a process of its own.
 *
 * Whoever can write to Citus's catalog chooses addresses that we connect to.  A password
 * that the user gave for one host must not be readable there, so those addresses get only
 * a proof of it, by SCRAM.  A line of ~/.pgpass names its own hosts, and is used as it is.
 */
#include "postgres_fe.h"

#include "base/fail.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/login.h"
#include "client/query.h"
#include "status/cluster/children.h"
#include "status/cluster/examine.h"
#include "status/gather/gather.h"
#include "status/print/print.h"
#include "status/rules/report.h"

#define SAFE_METHODS "!password,!md5"

typedef struct Errand
{
	const Examiner *examiner;
	const Node *node;
} Errand;

/* If the user has chosen the methods, with require_auth, that choice stands. */
static const char *
try_password(Server *server, const Errand *errand, char *password, bool *needs_password)
{
	const Node *node = errand->node;
	bool is_guarded =
		node->entry != NULL && (password != NULL || errand->examiner->hosts.has_password);
	const char *error;

	if (is_guarded && setenv("PGREQUIREAUTH", SAFE_METHODS, false) != 0)
		out_of_memory();
	error = try_connect_server(server, &node->options, password, needs_password);
	if (error != NULL && is_guarded && strstr(error, "\"" SAFE_METHODS "\"") != NULL)
		return "it asks for your password by a weaker method than SCRAM, and only Citus has named "
			   "it. List the nodes with -h, or give the password only in ~/.pgpass";
	return error;
}

/* Without -W, the password from the prompt is only for nodes that ask for one and have none. */
static const char *
connect_node(Server *server, const Errand *errand, bool *needs_password)
{
	const Examiner *examiner = errand->examiner;
	char *password = examiner->settings->common.always_prompt ? examiner->password : NULL;
	const char *error = try_password(server, errand, password, needs_password);

	if (error != NULL && *needs_password && password != examiner->password)
		error = try_password(server, errand, examiner->password, needs_password);
	server->seconds_for_room = STATUS_SECONDS_FOR_ROOM;
	return error;
}

static Answer
introduce_node(Server *server, const Errand *errand)
{
	Answer answer = {0};
	const char *error;

	if ((answer.error = connect_node(server, errand, &answer.needs_password)) != NULL)
		return answer;
	answer.system_identifier = read_system_identifier(server);
	answer.started = server->route.server_started;
	answer.is_standby = server->is_standby;
	answer.has_citus = server->has_citus;
	error = read_citus_nodes(server, errand->node->entry == NULL, &answer.citus_nodes);
	if (error == NULL)
		error = read_followers(server, &answer.followers);
	if (error != NULL)
		answer.error = format(STATE_ERROR, error);
	return answer;
}

/* As on the node's own screen, a holder comes first, since no vacuum helps until it is gone. */
static Finding
choose_first_action(const Report *report)
{
	const HolderList *holders = &report->facts->holders;

	for (const Holder *holder = holders->items; holder < holders->items + holders->count; holder++)
		if (report->diagnoses.is_harmful[holder - holders->items])
			return (Finding){
				.code = "horizon_held",
				.message =
					format("VACUUM is held back, at XID age %s, by: %s. %s:",
						   format_count(holder->xid_age), holder->description, holder->instruction),
				.command = holder->command,
			};
	return report->findings.items[0];
}

static void
sum_up(Answer *answer, const Report *report)
{
	const Facts *facts = report->facts;

	answer->verdict = verdict_of(report);
	if (answer->verdict == VERDICT_UNSURE)
		answer->doubt = report->diagnoses.replay.diagnosis.explanation;
	answer->has_engine = facts->engine == AVAILABILITY_LOADED;
	answer->has_receiver = answer->is_standby && facts->standby.last.has_receiver;
	answer->xid_age = facts->ages.xid_age;
	answer->lag_seconds = answer->is_standby ? report->diagnoses.replay.lag_seconds : UNKNOWN;
	answer->finding_count = report->findings.count;
	answer->omission_count = facts->omissions.count;
	answer->reading = reading_of(&facts->ages);
	if (!is_healthy(report))
		answer->first = choose_first_action(report);
}

static void
report_on_node(const void *argument)
{
	const Errand *errand = argument;
	const Node *node = errand->node;
	StatusSettings settings = *errand->examiner->settings;
	Server server;
	Answer answer = introduce_node(&server, errand);
	Facts facts;
	Report report;

	settings.common = node->options;
	if (answer.error == NULL)
	{
		bool has_run_since = node->since_started != NULL && answer.started[0] != '\0' &&
							 strcmp(node->since_started, answer.started) == 0;

		facts = gather_facts(&server, &settings, has_run_since ? node->since : (Reading){0});
		answer.error = facts.error;
	}
	if (answer.error == NULL)
	{
		report = judge_facts(&facts, &settings);
		sum_up(&answer, &report);
	}
	send_answer(&answer);
	if (answer.error == NULL && settings.format != FORMAT_TEXT)
		print_report(&report, "");
	release_cluster_connection(&server);
}

static void
list_nodes(const void *argument)
{
	Server server;
	Answer answer = introduce_node(&server, argument);

	send_answer(&answer);
	release_cluster_connection(&server);
}

static Answer
answer_of(const Child *child)
{
	return child->failure != NULL ? (Answer){.error = child->failure} :
									receive_answer(child->output);
}

void
examine_nodes(const Examiner *examiner, NodeList nodes, double until)
{
	Errand *errands = scratch_zeroed(nodes.count * sizeof(Errand));
	Child *children = scratch_zeroed(nodes.count * sizeof(Child));
	int count = 0;

	for_each_node(node, nodes)
	{
		if (node->answer.error != NULL)
			continue;
		errands[count] = (Errand){examiner, node};
		children[count].argument = &errands[count];
		count++;
	}
	run_children(children, count, report_on_node, until);
	for (int i = 0; i < count; i++)
		nodes.items[errands[i].node - nodes.items].answer = answer_of(&children[i]);
}

PQExpBuffer
ask_for_nodes(const Examiner *examiner, Node *node, double until)
{
	Child child = {.argument = &(Errand){examiner, node}};

	run_children(&child, 1, list_nodes, until);
	node->answer = answer_of(&child);
	return node->answer.error == NULL ? child.output : NULL;
}
