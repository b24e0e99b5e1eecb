/*
 * json.c
 *	  The report as one line of JSON.  Fields are only ever added, and what is
 *	  unknown is null.  docs/status.md describes each.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/print/json.h"

static bool needs_comma;

/* The key is NULL inside an array. */
static void
put(const char *key, const char *json)
{
	if (needs_comma)
		putchar(',');
	if (key != NULL)
		printf("\"%s\":", key);
	fputs(json, stdout);
	needs_comma = true;
}

static void
begin(const char *key, const char *bracket)
{
	put(key, bracket);
	needs_comma = false;
}

static void
end(const char *bracket)
{
	fputs(bracket, stdout);
	needs_comma = true;
}

static void
put_text(const char *key, const char *text)
{
	put(key, text != NULL ? json_string(text) : "null");
}

static void
put_flag(const char *key, bool flag)
{
	put(key, flag ? "true" : "false");
}

/* An age is always known, and may be negative if the catalog is damaged. */
static void
put_age(const char *key, int64 age)
{
	put(key, format(INT64_FORMAT, age));
}

static void
put_count(const char *key, int64 count)
{
	put(key, count == UNKNOWN ? "null" : format(INT64_FORMAT, count));
}

static void
put_real(const char *key, double value)
{
	put(key, value < 0 ? "null" : format("%.3f", value));
}

static void
put_findings(const char *key, const char *code_key, const FindingList *findings)
{
	begin(key, "[");
	for (int i = 0; i < findings->count; i++)
	{
		begin(NULL, "{");
		put_text(code_key, findings->items[i].code);
		put_text("message", findings->items[i].message);
		put_text("command", findings->items[i].command);
		end("}");
	}
	end("]");
}

static void
put_limits(const Report *report)
{
	begin("limits", "{");
	for (const Gauge *gauge = report->figures.gauges;
		 gauge < report->figures.gauges + RESOURCE_COUNT; gauge++)
	{
		begin(gauge->key, "{");
		put_count("used", gauge->used);
		put_count("limit", gauge->limit == NO_LIMIT ? UNKNOWN : gauge->limit);
		put_flag("estimated", gauge->is_estimate);
		put_real("per_second", gauge->per_second);
		put_real("seconds_left", gauge->seconds_left);
		end("}");
	}
	end("}");
}

static void
put_databases(const Report *report)
{
	begin("databases", "[");
	for (int i = 0; i < report->facts->ages.database_count; i++)
	{
		const Database *database = &report->facts->ages.databases[i];
		const DatabaseTotals *totals = &report->figures.totals[i];

		begin(NULL, "{");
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
		end("}");
	}
	end("]");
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
put_tables(const Report *report, const char *key, const TableRanking *ranking)
{
	begin(key, "[");
	for (int i = 0; i < ranking->count; i++)
	{
		const Table *table = ranking->items[i];

		begin(NULL, "{");
		put_text("database", table->database->name);
		put_text("schema", table->shown_schema);
		put_text("name", table->shown_name);
		put_storage(report, &table->heap);
		if (OidIsValid(table->toast.oid))
		{
			begin("toast", "{");
			put_storage(report, &table->toast);
			end("}");
		}
		else
			put("toast", "null");
		end("}");
	}
	end("]");
}

static void
put_holders(const HolderList *holders)
{
	begin("holders", "[");
	for (const Holder *holder = holders->items; holder < holders->items + holders->count; holder++)
	{
		begin(NULL, "{");
		put_text("kind", holder_kind_name(holder->kind));
		put_text("name", holder->name);
		put_text("database", holder->database);
		put_count("pid", holder->pid);
		put_age("xid_age", holder->xid_age);
		put_count("multixact_age", is_temporary_table(holder) ? holder->mxid_age : UNKNOWN);
		put_age("gain", holder->gain);
		put_text("description", holder->description);
		put_text("instruction", holder->instruction);
		put_text("command", holder->command);
		end("}");
	}
	end("]");
}

static void
put_vacuums(const Report *report)
{
	begin("vacuums", "[");
	for (const ShownVacuum *shown = report->figures.vacuums;
		 shown < report->figures.vacuums + report->figures.vacuum_count; shown++)
	{
		begin(NULL, "{");
		put_count("pid", shown->vacuum.pid);
		put_text("database", shown->vacuum.database);
		put_text("schema", shown->table != NULL ? shown->table->shown_schema : NULL);
		put_text("name", shown->table != NULL ? shown->table->shown_name : NULL);
		put_flag("autovacuum", shown->vacuum.is_autovacuum);
		put("prevents_wraparound", shown->vacuum.phase == NULL		 ? "null" :
								   shown->vacuum.prevents_wraparound ? "true" :
																	   "false");
		put_text("phase", shown->vacuum.phase);
		put_count("pages", shown->vacuum.pages);
		put_count("pages_scanned", shown->vacuum.scanned_pages);
		put_real("seconds", shown->vacuum.seconds);
		put_real("scan_seconds_left", shown->scan_seconds_left);
		end("}");
	}
	end("]");
}

static void
put_standby(const Standby *standby)
{
	begin("standby", "{");
	put_flag("streaming", standby->is_streaming);
	put_count("lag_bytes", standby->lag_bytes);
	put_real("lag_seconds", standby->lag_seconds);
	put_text("recovery_prefetch", standby->recovery_prefetch);
	if (standby->prefetch_state != NULL)
	{
		begin("prefetch", "{");
		put_text("state", standby->prefetch_state);
		put_count("distance_bytes", standby->distance_bytes);
		put_count("blocks_seen", standby->blocks_seen);
		put_count("blocks_requested", standby->blocks_requested);
		put_count("reads_issued", standby->reads_issued);
		end("}");
	}
	else
		put("prefetch", "null");
	end("}");
}

static void
put_omissions(const Omissions *omissions)
{
	begin("not_seen", "[");
	for (int i = 0; i < omissions->count; i++)
	{
		begin(NULL, "{");
		put_text("message", omissions->items[i].what);
		put_text("command", omissions->items[i].remedy);
		end("}");
	}
	end("]");
}

void
print_json(const Report *report)
{
	needs_comma = false;
	begin(NULL, "{");
	put_flag("healthy", is_healthy(report));
	put_text("server_version", report->facts->server->version);
	put_text("engine", availability_name(report->facts->engine));
	put_real("sample_seconds", report->figures.sample_seconds);
	put_findings("findings", "code", &report->findings);
	put_limits(report);
	put_databases(report);
	put_tables(report, "oldest_tables", &report->figures.oldest);
	put_tables(report, "bloated_tables", &report->figures.most_dead);
	put_holders(&report->facts->holders);
	put_vacuums(report);
	if (report->facts->server->is_standby)
		put_standby(&report->facts->standby);
	else
		put("standby", "null");
	put_findings("advice", "setting", &report->advice);
	put_omissions(&report->facts->omissions);
	end("}\n");
}
