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
#include "status/print/story.h"
#include "status/print/verdict.h"
#include "status/print/work.h"
#include "status/print/screen.h"

/* Any table has this much in dead rows on a normal day, so less is not shown. */
#define LEAST_DEAD_BYTES_SHOWN (64 * 1024)

/* The note that the rest does not fit takes one row, and the cursor another. */
#define FOOT_ROWS 2

static void
print_section(const Grid *grid)
{
	if (grid->count < 2)
		return;
	print_line("");
	print_grid(grid);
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

/* A harmless holder comes without its command, so that nobody ends it in haste. */
static void
print_harmless_holders(const Report *report)
{
	const HolderList *holders = &report->facts->holders;
	int top = report->settings->top;
	int count = 0;

	for (int i = 0; i < holders->count; i++)
	{
		if (report->diagnoses.is_harmful[i])
			continue;
		if (count == 0)
			print_heading("Other holders of the horizon");
		if (count++ < top)
			print_paragraph("  - ", format("%s: XID age %s.", holders->items[i].description,
										   format_count(holders->items[i].xid_age)));
	}
	print_rest(count, top);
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

		if (i >= report->settings->top && !database->is_invalid)
			continue;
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
	if (grid.count > 1)
		print_rest(report->facts->ages.database_count, grid.count - 1);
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
print_cluster(const Report *report)
{
	print_replay(report);
	print_limits(report);
	print_vacuums(report);
	print_scheduler(report);
	print_work_done(report);
	print_harmless_holders(report);
	print_databases(report);
	print_oldest_tables(report);
	print_bloated_tables(report);
}

/*
 * The verdict must stay in sight.  So a terminal that is being watched gets only what
 * fits, and on any other that has scrolled, the verdict is repeated at the end.
 */
void
print_screen(const Report *report)
{
	int rows = terminal_rows(stdout);
	bool is_watched = report->settings->watch_seconds > 0 && rows > FOOT_ROWS;

	begin_page(is_watched ? rows - FOOT_ROWS : 0);
	print_verdict(report);
	if (report->settings->table != NULL)
		print_stories(report);
	else
		print_cluster(report);
	print_advice("Housekeeping", &report->diagnoses.chores, report->settings->top);
	print_advice("Costly settings", &report->advice, report->advice.count);
	print_omissions(&report->facts->omissions, "Not seen");

	if (end_page() <= rows - (is_watched ? FOOT_ROWS : 1) || rows == 0)
		return;
	if (is_watched)
		print_line("The rest does not fit. Run it without --watch to see all.");
	else
		repeat_verdict(report);
}
