/*
 * upkeep.c
 *	  The rules about whether tables are being vacuumed.  They turn diagnoses into
 *	  findings.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/rules/causes.h"
#include "status/rules/commands.h"
#include "status/rules/patients.h"
#include "status/rules/upkeep.h"

void
check_holders(const Evidence *evidence, FindingList *findings)
{
	int count = 0;

	for (int i = 0; i < evidence->facts->holders.count; i++)
		count += evidence->diagnoses->is_harmful[i];
	if (count > 0)
		add_finding(findings, "horizon_held",
					format("VACUUM is held back by %s of the horizon. Deal with %s first.",
						   format_counted(count, "holder"), count == 1 ? "it" : "them"),
					NULL);
	if (evidence->facts->holders.is_incomplete)
		add_finding(findings, "holders_unknown", "It is unknown what holds the horizon.", NULL);
}

/* With --table, a vacuum without details is of another table. */
void
check_stuck_vacuums(const Evidence *evidence, FindingList *findings)
{
	for (int i = 0; i < evidence->figures->vacuum_count; i++)
	{
		const ShownVacuum *shown = &evidence->figures->vacuums[i];

		if (!evidence->diagnoses->vacuums[i].is_obstacle ||
			(shown->details == NULL && evidence->settings->table != NULL))
			continue;
		add_diagnosed(findings, "vacuum_stuck",
					  format("The %s %s, process %d, is stuck.",
							 describe_vacuum_kind(&shown->vacuum),
							 shown->details != NULL ?
								 format("of %s", shown_table_name(shown->details->table)) :
								 format("in database %s", shown_identifier(shown->vacuum.database)),
							 shown->vacuum.pid),
					  &evidence->diagnoses->vacuums[i]);
	}
}

void
check_scheduler(const Evidence *evidence, FindingList *findings)
{
	const Facts *facts = evidence->facts;
	const Scheduler *scheduler = &facts->scheduler;

	if (scheduler->state != NULL && strcmp(scheduler->state, "idle") == 0)
		add_finding(findings, "scheduler_idle",
					format("pg_upkeep's scheduler is turned on, but cannot work: %s.",
						   scheduler->reason != NULL ? scheduler->reason : "it gives no reason"),
					NULL);
	for (int i = 0; i < scheduler->queue_count; i++)
	{
		const QueuedTable *queued = &scheduler->queue[i];
		const Details *details;
		Diagnosis diagnosis;

		if (queued->failures == 0)
			continue;
		details = find_details(facts, queued->database, queued->relation);
		if (details == NULL && evidence->settings->table != NULL)
			continue;
		diagnosis = diagnose_failure(details, queued);
		add_diagnosed(findings, "scheduler_failing",
					  format("%s is not being vacuumed.", queued->name), &diagnosis)
			->database = queued->database;
	}
}

void
check_autovacuum(const Evidence *evidence, FindingList *findings)
{
	const Facts *facts = evidence->facts;
	const char *setting = setting_against_autovacuum(facts);

	if (setting == NULL)
		return;
	if (strcmp(setting, "autovacuum") == 0 && facts->scheduler.state == NULL &&
		parameter_is(&facts->parameters, SCHEDULER_SETTING, "all"))
		add_finding(findings, "autovacuum_off",
					"Autovacuum is off, and it is unknown whether pg_upkeep's scheduler, which is "
					"to do its work, is running. This lets us see:",
					facts->scheduler.remedy);
	else
		add_finding(
			findings, "autovacuum_off",
			format("The setting %s is off, so autovacuum only acts against wraparound.", setting),
			setting_command(facts, setting, "on"));
}

static bool
is_alike(const Patient *a, const Patient *b)
{
	return a->need == b->need && strcmp(a->diagnosis.cause, b->diagnosis.cause) == 0;
}

static const char *
describe_need(const Evidence *evidence, const Patient *patient)
{
	const Table *table = patient->details->table;
	const Storage *storage = patient->part->storage;
	const Server *server = evidence->facts->server;
	bool is_xid = storage->xid_age / LONG_OVERDUE_FACTOR > server->freeze_max_age;

	if (patient->need == NEEDS_CLEANING)
		return format("is %s dead rows",
					  format_percent(table_dead_pages(table), table_pages(table)));
	if (patient->need == NEEDS_A_TURN)
		return format("has %s beside %s live%s", format_counted(storage->dead_rows, "dead row"),
					  format_count(storage->live_rows),
					  patient->part->is_toast ? " in its TOAST table" : "");
	return format("has %s age %s, %.1f times autovacuum_%sfreeze_max_age",
				  is_xid ? "XID" : "multixact",
				  format_count(is_xid ? storage->xid_age : storage->mxid_age),
				  is_xid ? (double) storage->xid_age / server->freeze_max_age :
						   (double) storage->mxid_age / server->multixact_freeze_max_age,
				  is_xid ? "" : "multixact_");
}

/* Makes one finding for each cause, of its worst table.  Many overdue tables call for rescue. */
static void
report_patients(const Evidence *evidence, FindingList *findings, Need need, const char *code)
{
	const Patient *end = evidence->diagnoses->patients + evidence->diagnoses->patient_count;
	int first = findings->count;

	for (const Patient *worst = evidence->diagnoses->patients; worst < end; worst++)
	{
		bool is_new = worst->need == need;
		Finding *finding;
		int count = 0;

		for (int i = first; i < findings->count && is_new; i++)
			is_new = strcmp(findings->items[i].cause, worst->diagnosis.cause) != 0;
		if (!is_new)
			continue;
		for (const Patient *other = worst; other < end; other++)
			count += is_alike(worst, other);
		finding = add_diagnosed(
			findings, code,
			format("%s %s%s.", shown_table_name(worst->details->table),
				   describe_need(evidence, worst),
				   count > 1 ? format(", the worst of %s", format_counted(count, "table")) : ""),
			&worst->diagnosis);
		finding->database = worst->details->table->database->name;
		if (need == NEEDS_FREEZING && count > 1 && evidence->settings->table == NULL &&
			finding->command != NULL &&
			strncmp(finding->command, UPKEEP_NAME, strlen(UPKEEP_NAME)) == 0)
		{
			finding->message = format("%s " RESCUE_WARNING, finding->message);
			finding->command = suggest_command(evidence->facts->server->options, "rescue", NULL);
		}
	}
}

/* The age of a database is known even where its tables are not. */
static void
check_unseen_databases(const Evidence *evidence, FindingList *findings)
{
	const Facts *facts = evidence->facts;

	for (int i = 0; i < facts->ages.database_count; i++)
	{
		const Database *database = &facts->ages.databases[i];

		if (!facts->has_tables[i] && !database->is_invalid &&
			needs_freezing(evidence, database->xid_age, database->mxid_age))
			add_finding(findings, "freeze_overdue",
						format("Database %s, whose tables we cannot see, has XID age %s and "
							   "multixact age %s. Autovacuum should have frozen it long ago.",
							   shown_identifier(database->name), format_count(database->xid_age),
							   format_count(database->mxid_age)),
						NULL);
	}
}

/* Past the thresholds for the whole cluster, the finding about that says all. */
void
check_freezing(const Evidence *evidence, FindingList *findings)
{
	const Ages *ages = &evidence->facts->ages;
	const StatusSettings *settings = evidence->settings;

	if (settings->table == NULL &&
		(ages->xid_age > settings->max_xid_age || ages->mxid_age > settings->max_mxid_age ||
		 are_writes_refused(ages)))
		return;
	report_patients(evidence, findings, NEEDS_FREEZING, "freeze_overdue");
	if (settings->table == NULL)
		check_unseen_databases(evidence, findings);
}

void
check_dead_rows(const Evidence *evidence, FindingList *findings)
{
	report_patients(evidence, findings, NEEDS_CLEANING, "dead_rows");
	report_patients(evidence, findings, NEEDS_A_TURN, "vacuum_starved");
}

/*
 * ANALYZE passes over TOAST tables, so only a vacuum gives them counters again.  Nothing
 * does while track_counts is off, which has a finding of its own.
 */
static const char *
recount_command(const Facts *facts, const Database *database)
{
	const char *command = "vacuum --analyze-only";

	if (parameter_is(&facts->parameters, "track_counts", "off"))
		return NULL;
	for (const Table *table = facts->tables.items;
		 table < facts->tables.items + facts->tables.count; table++)
		if (table->database == database && table->toast.pages > 0 && !table->toast.is_counted &&
			pages_to_bytes(facts, table_pages(table)) >= NOTABLE_BYTES)
			command = "vacuum --due --analyze";
	return suggest_command(facts->server->options, command,
						   route_name(facts->server, database->name));
}

void
check_counters(const Evidence *evidence, FindingList *findings)
{
	const Facts *facts = evidence->facts;

	for (int i = 0; i < facts->ages.database_count; i++)
	{
		const char *name = facts->ages.databases[i].name;

		if (evidence->figures->totals[i].uncounted_tables > 0)
			add_finding(
				findings, "counters_missing",
				format("The dead rows of %s in database %s are unknown, to autovacuum too. "
					   "A crash, a failover or a reset empties the counters.",
					   format_counted(evidence->figures->totals[i].uncounted_tables, "large table"),
					   shown_identifier(name)),
				recount_command(facts, &facts->ages.databases[i]));
	}
}
