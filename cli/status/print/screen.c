/*
 * screen.c
 *	  The report for people: the verdict and what to run first, then the evidence.
 */
#include "postgres_fe.h"

#include <math.h>

#include "base/layout.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/rules/findings.h"
#include "status/print/screen.h"

/* Any table has this much in dead rows on a normal day, so less is not shown. */
#define LEAST_DEAD_BYTES_SHOWN (64 * 1024)

static void
print_section(const Grid *grid)
{
	if (grid->count < 2)
		return;
	putchar('\n');
	print_grid(grid);
}

static void
print_findings(const FindingList *findings, const char *lead)
{
	for (int i = 0; i < findings->count; i++)
	{
		print_paragraph(lead, findings->items[i].message);
		if (findings->items[i].command != NULL)
			printf("      %s\n", findings->items[i].command);
	}
}

static void
print_verdict(const Report *report)
{
	const Server *server = report->facts->server;
	const char *verdict = "Healthy";

	if (are_writes_refused(&report->facts->ages))
		verdict = "EMERGENCY";
	else if (!is_healthy(report))
		verdict = "Needs attention";
	printf("%s (PostgreSQL %s %s, engine %s)\n", emphasized(verdict), server->version,
		   server->is_standby ? "standby" : "primary", availability_name(report->facts->engine));
	print_findings(&report->findings, "  ! ");
}

static const char *
format_time_left(const Gauge *gauge)
{
	if (gauge->seconds_left == 0)
		return "none";
	return gauge->per_second == 0 || gauge->limit == NO_LIMIT ?
			   "-" :
			   format_duration(gauge->seconds_left);
}

static void
print_limits(const Report *report)
{
	Grid grid = {0};

	add_grid_row(&grid, "Limits", "used", "of limit", "per second", "time left");
	for (const Gauge *gauge = report->figures.gauges;
		 gauge < report->figures.gauges + RESOURCE_COUNT; gauge++)
		add_grid_row(
			&grid, format("%s%s", gauge->title, gauge->is_estimate ? " (estimate)" : ""),
			gauge->used == UNKNOWN ? "unknown" : format_count(gauge->used),
			gauge->limit == NO_LIMIT ? "no limit" : format_percent(gauge->used, gauge->limit),
			gauge->per_second == UNKNOWN ? "unknown" : format_count(ceil(gauge->per_second)),
			format_time_left(gauge));
	print_section(&grid);
	if (report->figures.total.overdue_tables > 0)
		print_paragraph(
			"  ", format("Work left: up to %s to freeze in %s.",
						 format_pages(report->facts->server, report->figures.total.overdue_pages),
						 format_counted(report->figures.total.overdue_tables, "overdue table")));
}

/* Only an old holder comes with its command, so that nobody ends a harmless session in haste. */
static void
print_holders(const Report *report)
{
	const Holder *end = report->facts->holders.items + report->facts->holders.count;
	int old = 0;
	int young = 0;

	for (const Holder *holder = report->facts->holders.items; holder < end; holder++)
	{
		if (!is_old_holder(report->settings, holder))
			continue;
		if (old == 0)
			print_heading("Holding the horizon");
		print_holder(holder, ++old);
	}
	for (const Holder *holder = report->facts->holders.items; holder < end; holder++)
	{
		if (is_old_holder(report->settings, holder))
			continue;
		if (young == 0)
			print_heading("Holders too young to matter");
		if (young++ < report->settings->top)
			print_paragraph("  - ", format("%s: XID age %s.", holder->description,
										   format_count(holder->xid_age)));
	}
	if (young > report->settings->top)
		printf("  - %d more, which --top=%d shows.\n", young - report->settings->top, young);
}

static void
print_databases(const Report *report)
{
	Grid grid = {0};

	add_grid_row(&grid, "Databases", "XID age", "", "multixact age", "", "members", "to freeze");
	for (int i = 0; i < report->facts->ages.database_count; i++)
	{
		const Database *database = &report->facts->ages.databases[i];
		int64 pages = report->figures.totals[i].overdue_pages;

		add_grid_row(
			&grid, shown_identifier(database->name), format_count(database->xid_age),
			format_percent(database->xid_age, STOP_AGE), format_count(database->mxid_age),
			format_percent(database->mxid_age, STOP_AGE),
			format_members(&report->facts->ages, database_members(report->facts, database)),
			pages == UNKNOWN ? "?" :
			pages == 0		 ? "-" :
							   format_pages(report->facts->server, pages));

		/* Every cluster has template0, and it is only worth a word once it is overdue. */
		if (strcmp(database->name, "template0") != 0 ||
			database->xid_age > report->facts->server->freeze_max_age)
			grid.rows[grid.count - 1].note = closed_database_note(database);
	}
	print_section(&grid);
}

static void
add_storage_row(Grid *grid, const Report *report, const char *name, const Storage *storage)
{
	add_grid_row(grid, name, format_count(storage->xid_age), format_count(storage->mxid_age),
				 format_count(unfrozen_pages(storage)));
}

static void
print_oldest_tables(const Report *report)
{
	Grid grid = {0};

	add_grid_row(&grid, "Oldest tables", "XID age", "multixact age",
				 report->facts->server->features.frozen_page_count ? "unfrozen pages" : "pages");
	for (int i = 0; i < report->figures.oldest.count; i++)
	{
		const Table *table = report->figures.oldest.items[i];

		add_storage_row(&grid, report, shown_table_name(table), &table->heap);
		if (table->toast.pages > 0 || table->toast.xid_age > table->heap.xid_age ||
			table->toast.mxid_age > table->heap.mxid_age)
			add_storage_row(&grid, report, "  its TOAST table", &table->toast);
	}
	print_section(&grid);
}

static void
add_dead_row(Grid *grid, const Report *report, const char *name, const Storage *storage)
{
	add_grid_row(grid, name, format_count(storage->dead_rows),
				 format_percent(storage->dead_rows, storage->live_rows + storage->dead_rows),
				 format_pages(report->facts->server, storage->pages));
}

static void
print_bloated_tables(const Report *report)
{
	Grid grid = {0};

	add_grid_row(&grid, "Most bloated tables", "dead rows", "of all", "size");
	for (int i = 0; i < report->figures.most_dead.count; i++)
	{
		const Table *table = report->figures.most_dead.items[i];

		if (pages_to_bytes(report->facts, table_dead_pages(table)) < LEAST_DEAD_BYTES_SHOWN)
			break;
		add_dead_row(&grid, report, shown_table_name(table), &table->heap);
		if (table->toast.dead_rows > 0)
			add_dead_row(&grid, report, "  its TOAST table", &table->toast);
	}
	print_section(&grid);
}

static void
print_vacuums(const Report *report)
{
	if (report->figures.vacuum_count > 0)
		print_heading("Running vacuums");
	for (const ShownVacuum *shown = report->figures.vacuums;
		 shown < report->figures.vacuums + report->figures.vacuum_count; shown++)
	{
		const RunningVacuum *vacuum = &shown->vacuum;
		PQExpBuffer text = scratch_buffer();

		if (shown->table == NULL)
			appendPQExpBuffer(text, "In database %s", shown_identifier(vacuum->database));
		else
			appendPQExpBuffer(text, "%s%s", shown_table_name(shown->table),
							  vacuum->relation == shown->table->toast.oid ? " (TOAST)" : "");
		appendPQExpBuffer(text, ": %s, process %d", describe_vacuum_kind(vacuum), vacuum->pid);
		if (vacuum->seconds >= 0)
			appendPQExpBuffer(text, ", for %s", format_duration(vacuum->seconds));
		appendPQExpBuffer(text, "; %s", describe_vacuum_progress(vacuum));
		if (shown->scan_seconds_left > 0)
			appendPQExpBuffer(text, ", the rest in about %s",
							  format_duration(shown->scan_seconds_left));
		print_paragraph("  - ", format("%s.", text->data));
	}
}

static void
print_standby(const Standby *standby)
{
	print_heading("Replay");
	if (standby->is_streaming)
		printf("  Streaming. Lag: %s of WAL, %s.\n", format_bytes(standby->lag_bytes),
			   format_duration(standby->lag_seconds));
	else
		printf("  Not streaming. Age of the last commit replayed: %s.\n",
			   format_duration(standby->lag_seconds));

	if (standby->prefetch_state == NULL)
		printf("  pg_upkeep's prefetcher: not seen.\n");
	else if (standby->blocks_seen <= 0)
		print_paragraph("  ",
						format("pg_upkeep's prefetcher: %s.", printable(standby->prefetch_state)));
	else
		print_paragraph(
			"  ", format("pg_upkeep's prefetcher: %s, %s ahead; asked for %s of %s in %s.",
						 printable(standby->prefetch_state), format_bytes(standby->distance_bytes),
						 format_count(standby->blocks_requested),
						 format_counted(standby->blocks_seen, "block"),
						 format_counted(standby->reads_issued, "read")));
	if (standby->recovery_prefetch != NULL)
		printf("  The server's recovery_prefetch: %s.\n", printable(standby->recovery_prefetch));
	printf("  Dead rows and temporary tables are only known on the primary.\n");
}

void
print_screen(const Report *report)
{
	print_verdict(report);
	print_limits(report);
	print_holders(report);
	print_vacuums(report);
	if (report->facts->server->is_standby)
		print_standby(&report->facts->standby);
	print_databases(report);
	print_oldest_tables(report);
	print_bloated_tables(report);
	if (report->advice.count > 0)
		print_heading("Costly settings");
	print_findings(&report->advice, "  - ");
	print_omissions(&report->facts->omissions, "Not seen");
}
