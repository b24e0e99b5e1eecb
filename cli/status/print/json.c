/*
 * json.c
 *	  The report as one line of JSON.  Fields are only ever added, and what is
 *	  unknown is null.  docs/status.md describes each.
 */
#include "postgres_fe.h"

#include "base/json_writer.h"
#include "base/units.h"
#include "status/print/json.h"

static void
put_findings(const char *key, const char *code_key, const FindingList *findings)
{
	json_begin(key, "[");
	for (int i = 0; i < findings->count; i++)
	{
		json_begin(NULL, "{");
		put_text(code_key, findings->items[i].code);
		put_text("message", findings->items[i].message);
		put_text("command", findings->items[i].command);
		put_text("cause", findings->items[i].cause);
		put_text("prevention", findings->items[i].prevention);
		put_text("database", findings->items[i].database);
		json_end("}");
	}
	json_end("]");
}

static void
put_chores(const FindingList *chores)
{
	json_begin("housekeeping", "[");
	for (const Finding *chore = chores->items; chore < chores->items + chores->count; chore++)
	{
		json_begin(NULL, "{");
		put_text("code", chore->code);
		put_text("database", chore->database);
		put_text("relation", chore->relation);
		put_count("gain_bytes", chore->gain);
		put_text("message", chore->message);
		put_text("command", chore->command);
		json_end("}");
	}
	json_end("]");
}

static void
put_limits(const Report *report)
{
	json_begin("limits", "{");
	for (const Gauge *gauge = report->figures.gauges;
		 gauge < report->figures.gauges + RESOURCE_COUNT; gauge++)
	{
		json_begin(gauge->key, "{");
		put_count("used", gauge->used);
		put_count("limit", gauge->limit == NO_LIMIT ? UNKNOWN : gauge->limit);
		put_flag("estimated", gauge->is_estimate);
		put_real("per_second", gauge->per_second);
		put_real("seconds_left", gauge->seconds_left);
		json_end("}");
	}
	json_end("}");
}

static void
put_databases(const Report *report)
{
	json_begin("databases", "[");
	for (int i = 0; i < report->facts->ages.database_count; i++)
	{
		const Database *database = &report->facts->ages.databases[i];
		const DatabaseTotals *totals = &report->figures.totals[i];

		json_begin(NULL, "{");
		put_text("name", database->name);
		put_text("state", database->is_invalid			? "invalid" :
						  !database->allows_connections ? "closed" :
						  !report->facts->has_tables[i] ? "unreachable" :
														  "read");
		put_age("xid_age", database->xid_age);
		put_age("multixact_age", database->mxid_age);
		put_count("members", database_members(report->facts, database));
		put_count("overdue_tables", totals->overdue_tables);
		put_count("overdue_bytes", pages_to_bytes(report->facts, totals->overdue_pages));
		json_end("}");
	}
	json_end("]");
}

static void
put_storage(const Report *report, const Storage *storage)
{
	bool is_counted = storage->is_counted || storage->pages == 0;

	put_age("xid_age", storage->xid_age);
	put_age("multixact_age", storage->mxid_age);
	put_count("bytes", pages_to_bytes(report->facts, storage->pages));
	put_count("pages_to_freeze", unfrozen_pages(storage));
	put_count("live_rows", is_counted ? storage->live_rows : UNKNOWN);
	put_count("dead_rows", is_counted ? storage->dead_rows : UNKNOWN);
}

static void
put_table_name(const Table *table)
{
	put_text("schema", table != NULL ? table->shown_schema : NULL);
	put_text("name", table != NULL ? table->shown_name : NULL);
}

static void
put_tables(const Report *report, const char *key, const TableRanking *ranking)
{
	json_begin(key, "[");
	for (int i = 0; i < ranking->count; i++)
	{
		const Table *table = ranking->items[i];

		json_begin(NULL, "{");
		put_text("database", table->database->name);
		put_table_name(table);
		put_storage(report, &table->heap);
		if (OidIsValid(table->toast.oid))
		{
			json_begin("toast", "{");
			put_storage(report, &table->toast);
			json_end("}");
		}
		else
			put_null("toast");
		json_end("}");
	}
	json_end("]");
}

static void
put_holders(const Report *report)
{
	const HolderList *holders = &report->facts->holders;

	json_begin("holders", "[");
	for (const Holder *holder = holders->items; holder < holders->items + holders->count; holder++)
	{
		json_begin(NULL, "{");
		put_text("kind", holder_kind_name(holder->kind));
		put_text("name", holder->name);
		put_text("database", holder->database);
		put_count("pid", holder->pid);
		put_age("xid_age", holder->xid_age);
		put_count("multixact_age", is_temporary_table(holder) ? holder->mxid_age : UNKNOWN);
		put_age("gain", holder->gain);
		put_real("seconds", holder->seconds);
		put_flag("harmful", report->diagnoses.is_harmful[holder - holders->items]);
		put_text("description", holder->description);
		put_text("instruction", holder->instruction);
		put_text("command", holder->command);
		put_flag("command_only_looks", holder->only_looks);
		json_end("}");
	}
	json_end("]");
}

static void
put_diagnosis(const Diagnosis *diagnosis)
{
	put_text("cause", diagnosis->cause);
	put_text("explanation", diagnosis->explanation);
	put_text("command", diagnosis->command);
	put_text("prevention", diagnosis->prevention);
}

static void
put_patients(const Report *report)
{
	const Diagnoses *diagnoses = &report->diagnoses;

	json_begin("tables", "[");
	for (int i = 0; i < Min(diagnoses->patient_count, Max(report->settings->top, 1)); i++)
	{
		const Patient *patient = &diagnoses->patients[i];
		const Dueness *dueness = &patient->part->dueness;

		json_begin(NULL, "{");
		put_text("database", patient->details->table->database->name);
		put_table_name(patient->details->table);
		put_flag("is_toast", patient->part->is_toast);
		put_storage(report, patient->part->storage);
		put_count("due_above_dead_rows", dueness->triggers[DUE_DEAD_ROWS].threshold);
		put_real("seconds_since_vacuum", seconds_since(report->facts, patient->part->vacuumed_at));
		put_diagnosis(&patient->diagnosis);
		json_end("}");
	}
	json_end("]");
}

static void
put_vacuums(const Report *report)
{
	json_begin("vacuums", "[");
	for (int i = 0; i < report->figures.vacuum_count; i++)
	{
		const ShownVacuum *shown = &report->figures.vacuums[i];

		json_begin(NULL, "{");
		put_count("pid", shown->vacuum.pid);
		put_text("database", shown->vacuum.database);
		put_table_name(shown->table);
		put_flag("autovacuum", shown->vacuum.is_autovacuum);
		if (shown->vacuum.phase != NULL)
			put_flag("prevents_wraparound", shown->vacuum.prevents_wraparound);
		else
			put_null("prevents_wraparound");
		put_text("phase", shown->vacuum.phase);
		put_count("pages", shown->vacuum.pages);
		put_count("pages_scanned", shown->vacuum.scanned_pages);
		put_real("seconds", shown->vacuum.seconds);
		put_real("scan_seconds_left", shown->scan_seconds_left);
		put_real("done", shown->done);
		put_real("seconds_left", shown->seconds_left);
		put_diagnosis(&report->diagnoses.vacuums[i]);
		json_end("}");
	}
	json_end("]");
}

static void
put_scheduler(const Report *report)
{
	const Scheduler *scheduler = &report->facts->scheduler;

	if (scheduler->state == NULL)
	{
		put_null("scheduler");
		return;
	}
	json_begin("scheduler", "{");
	put_text("state", scheduler->state);
	put_text("reason", scheduler->reason);
	put_count("tables_due", scheduler->tables_due);
	put_count("tables_failing", count_failing_tables(scheduler));
	put_count("running_jobs", scheduler->running_jobs);
	put_count("queued_bytes", pages_to_bytes(report->facts, scheduler->due_pages));
	put_real("longest_wait_seconds", scheduler->longest_wait);
	put_real("pace", scheduler->pace_reason != NULL ? scheduler->pace : UNKNOWN);
	put_text("pace_reason", scheduler->pace_reason);
	json_begin("last_hour", "{");
	put_count("jobs_done", scheduler->jobs_done);
	put_count("jobs_failed", scheduler->jobs_failed);
	put_count("bytes_scanned", pages_to_bytes(report->facts, scheduler->pages_scanned));
	put_count("rows_removed", scheduler->rows_removed);
	put_count("wal_bytes", scheduler->wal_bytes);
	json_end("}");
	json_end("}");
}

static void
put_early_passes(const Facts *facts, const EarlyPasses *early)
{
	json_begin("early_passes", "{");
	put_text("state", early->state);
	put_text("reason", early->reason);
	put_count("passes", early->passes);
	put_count("failures", early->failures);
	put_count("pages_marked", early->pages_marked);
	put_count("pages_reopened", early->pages_reopened);
	put_count("spared_bytes", pages_to_bytes(facts, spared_pages(early)));
	json_end("}");
}

static void
put_work(const Facts *facts, const Work *work)
{
	if (!work->is_read)
	{
		put_null("work");
		return;
	}
	json_begin("work", "{");
	put_real("seconds_counted", work->seconds_counted);
	json_begin("sources", "[");
	for (const WorkSource *each = work->sources; each < work->sources + work->source_count; each++)
	{
		json_begin(NULL, "{");
		put_text("source", each->name);
		for (int i = 0; i < WORK_SECONDS; i++)
			put_count(work_figure_titles[i].name, (int64) each->figures[i]);
		for (int i = WORK_SECONDS; i < WORK_FIGURE_COUNT; i++)
			put_real(work_figure_titles[i].name, each->figures[i]);
		json_end("}");
	}
	json_end("]");
	put_early_passes(facts, &work->early);
	json_end("}");
}

static void
put_standby(const Report *report)
{
	const Standby *standby = &report->facts->standby;
	const Replay *replay = &report->diagnoses.replay;
	const Parameter *prefetch = find_parameter(&report->facts->parameters, "recovery_prefetch");

	json_begin("standby", "{");
	put_flag("streaming", replay->is_streaming);
	put_count("lag_bytes", replay->lag_bytes);
	put_real("lag_seconds", replay->lag_seconds);
	put_real("lag_beyond_delay_seconds",
			 replay->lag_seconds == UNKNOWN ? UNKNOWN : replay->excess_seconds);
	put_diagnosis(&replay->diagnosis);
	put_text("recovery_prefetch", prefetch != NULL ? prefetch->value : NULL);
	if (standby->prefetch_state != NULL)
	{
		json_begin("prefetch", "{");
		put_text("state", standby->prefetch_state);
		put_count("distance_bytes", standby->distance_bytes);
		put_count("blocks_seen", standby->blocks_seen);
		put_count("blocks_requested", standby->blocks_requested);
		put_count("reads_issued", standby->reads_issued);
		json_end("}");
	}
	else
		put_null("prefetch");
	json_end("}");
}

void
print_json(const Report *report)
{
	json_begin(NULL, "{");
	put_flag("healthy", is_healthy(report));
	put_text("verdict", verdict_name(verdict_of(report)));
	put_text("server_version", report->facts->server->version);
	put_text("engine", availability_name(report->facts->engine));
	put_real("sample_seconds", report->figures.sample_seconds);
	put_findings("findings", "code", &report->findings);
	put_limits(report);
	put_databases(report);
	put_tables(report, "oldest_tables", &report->figures.oldest);
	put_tables(report, "bloated_tables", &report->figures.most_dead);
	put_holders(report);
	put_patients(report);
	put_vacuums(report);
	put_scheduler(report);
	put_work(report->facts, &report->facts->work);
	if (report->facts->server->is_standby)
		put_standby(report);
	else
		put_null("standby");
	put_chores(&report->diagnoses.chores);
	put_findings("advice", "setting", &report->advice);
	put_omissions("not_seen", &report->facts->omissions);
	json_end("}\n");
}
