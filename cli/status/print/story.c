/*
 * story.c
 *	  The screen for --table: all that bears on the vacuuming of one table, or of each
 *	  of its partitions.
 */
#include "postgres_fe.h"

#include "base/layout.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/print/story.h"
#include "status/print/verdict.h"
#include "status/print/work.h"

static const char *
format_ago(const Facts *facts, double time)
{
	return time == UNKNOWN ? "not on record" :
							 format("%s ago", format_duration(seconds_since(facts, time)));
}

static void
print_triggers(const Dueness *dueness)
{
	Grid grid = {0};

	add_grid_row(&grid, "  Due by", "now", "threshold", "set mostly by");
	for (DueReason reason = 0; reason < DUE_REASONS; reason++)
	{
		const Trigger *trigger = &dueness->triggers[reason];
		bool is_unknown = dueness->has_lost_counters && reason >= DUE_DEAD_ROWS;

		/* Every one of these settings starts with the same word, which would not fit. */
		if (trigger->threshold != UNKNOWN)
			add_grid_row(&grid,
						 format("%s%s", has_fired(trigger) ? "* " : "  ", due_reason_name(reason)),
						 is_unknown ? "unknown" : format_count(trigger->amount),
						 format_count(trigger->threshold),
						 format("%s%s", trigger->is_own ? "its own " : "",
								trigger->setting + strlen("autovacuum_")));
	}
	print_grid(&grid);
}

static void
print_part(const Facts *facts, const Part *part)
{
	const Storage *storage = part->storage;

	print_paragraph("  ", format("%s: %s, %s. Last vacuum: %s.",
								 part->is_toast ? "Its TOAST table" : "The table",
								 format_pages(facts->server, storage->pages),
								 part->dueness.has_lost_counters ?
									 "rows unknown" :
									 format_counted(storage->live_rows, "live row"),
								 format_ago(facts, part->vacuumed_at)));
	print_triggers(&part->dueness);
}

static void
print_oldest_holder(const Facts *facts, const Details *details)
{
	const Table *table = details->table;
	const Holder *oldest = NULL;
	int64 highest = 0;

	for (int i = 0; i < facts->holders.count; i++)
	{
		int64 age = holder_age_for(&facts->holders.items[i], table->database->name,
								   table->is_catalog, details->is_shared);

		if (age > highest)
			oldest = &facts->holders.items[i];
		highest = Max(highest, age);
	}
	if (oldest != NULL)
		print_paragraph("  ", format("Its oldest holder, at XID age %s: %s.", format_count(highest),
									 oldest->description));
}

/* A table that needs a vacuum has its diagnosis among the findings, unless it is one of many. */
static void
print_story(const Report *report, const Patient *patient)
{
	const Facts *facts = report->facts;
	const Details *details = patient->details;
	int64 index_pages = 0;

	print_heading(shown_table_name(details->table));
	if (patient->need == NEEDS_NOTHING || patient != report->diagnoses.patients)
	{
		print_paragraph("  ", format("%s%s", patient->part->is_toast ? "Of its TOAST table: " : "",
									 patient->diagnosis.explanation));
		print_commands(patient->diagnosis.command, patient->diagnosis.prevention,
					   details->table->database->name);
	}
	print_part(facts, &details->heap);
	if (details->table->toast.pages > 0 || patient->part->is_toast)
		print_part(facts, &details->toast);
	for (int i = 0; i < details->index_count; i++)
		index_pages += details->indexes[i].is_on_toast ? 0 : details->indexes[i].pages;
	print_paragraph("  ",
					format("Indexes: %s. Last analysis: %s.",
						   index_pages > 0 ? format_pages(facts->server, index_pages) : "none",
						   format_ago(facts, details->analyzed_at)));
	print_oldest_holder(facts, details);
}

void
print_stories(const Report *report)
{
	const Diagnoses *diagnoses = &report->diagnoses;
	int most = Max(report->settings->top, 1);

	for (int i = 0; i < Min(diagnoses->patient_count, most); i++)
		print_story(report, &diagnoses->patients[i]);
	print_rest(diagnoses->patient_count, most);
	print_vacuums(report);
}
