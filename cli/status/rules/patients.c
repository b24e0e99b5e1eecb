/*
 * patients.c
 *	  Finds the tables that need a vacuum and are not getting it, and the holders that
 *	  do harm.
 *
 * To be due is not enough: on a busy server some table always is.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "base/units.h"
#include "status/rules/causes.h"
#include "status/rules/keeping.h"
#include "status/rules/patients.h"

/* A due table with an obstacle is reported once this share of its rows is dead. */
#define STARVED_SHARE 0.2

/* With a low autovacuum_freeze_max_age, a busy server passes it many times in one naptime. */
#define NAPTIMES_OF_GRACE 3

bool
needs_freezing(const Evidence *evidence, int64 xid_age, int64 mxid_age)
{
	const Facts *facts = evidence->facts;
	const Gauge *gauges = evidence->figures->gauges;
	double grace = NAPTIMES_OF_GRACE * parameter_number(&facts->parameters, "autovacuum_naptime");

	return is_long_overdue(facts, xid_age, mxid_age) &&
		   is_overdue(facts->server, xid_age - grace * Max(gauges[RESOURCE_XIDS].per_second, 0),
					  mxid_age - grace * Max(gauges[RESOURCE_MULTIXACTS].per_second, 0));
}

static bool
needs_cleaning(const Evidence *evidence, const Table *table)
{
	return pages_to_bytes(evidence->facts, table_pages(table)) >= NOTABLE_BYTES &&
		   table_dead_pages(table) * 100 >
			   table_pages(table) * evidence->settings->max_dead_percent;
}

static double
dead_share(const Storage *storage)
{
	return (double) storage->dead_rows / Max(storage->live_rows + storage->dead_rows, 1);
}

static bool
may_starve(const Part *part)
{
	return has_fired(&part->dueness.triggers[DUE_DEAD_ROWS]) && part->storage->is_counted &&
		   part->storage->dead_rows >= NOTABLE_ROWS && dead_share(part->storage) >= STARVED_SHARE;
}

static Patient
examine(const Evidence *evidence, const Details *details)
{
	const Table *table = details->table;
	const Part *parts[] = {&details->heap, &details->toast};
	const Part *deader = parts[dead_share(&table->toast) * table->toast.pages >
							   dead_share(&table->heap) * table->heap.pages];

	if (needs_cleaning(evidence, table))
		return (Patient){details, deader, .need = NEEDS_CLEANING};
	for (int i = 0; i < lengthof(parts); i++)
		if (needs_freezing(evidence, parts[i]->storage->xid_age, parts[i]->storage->mxid_age))
			return (Patient){details, parts[i], .need = NEEDS_FREEZING};
	for (int i = 0; i < lengthof(parts); i++)
		if (may_starve(parts[i]))
			return (Patient){details, parts[i], .need = NEEDS_A_TURN};
	return (Patient){details, deader, .need = NEEDS_NOTHING};
}

static int
compare_patients(const void *left, const void *right)
{
	const Patient *a = left;
	const Patient *b = right;
	const Table *first = a->details->table;
	const Table *second = b->details->table;
	int64 order = (int64) a->need - (int64) b->need;

	if (order == 0 && a->need == NEEDS_FREEZING)
		order = first->is_catalog - second->is_catalog;
	if (order == 0 && a->need == NEEDS_FREEZING)
		order = table_xid_age(second) - table_xid_age(first);
	if (order == 0)
		order = table_dead_pages(second) - table_dead_pages(first);
	return order != 0 ? (order > 0 ? 1 : -1) : (first > second) - (first < second);
}

/* A standby keeps no counters, and vacuums nothing. */
void
find_patients(const Evidence *evidence, Diagnoses *diagnoses)
{
	const Facts *facts = evidence->facts;
	bool wants_all = evidence->settings->table != NULL;

	for (int i = 0; i < facts->details_count && !facts->server->is_standby; i++)
	{
		Patient patient = examine(evidence, &facts->details[i]);

		if (patient.need == NEEDS_NOTHING && !wants_all)
			continue;
		patient.diagnosis = diagnose_table(evidence, &patient);
		if (patient.need == NEEDS_A_TURN && !patient.diagnosis.is_obstacle)
			patient.need = NEEDS_NOTHING;
		if (patient.need != NEEDS_NOTHING || wants_all)
			*append_item(diagnoses->patients, diagnoses->patient_count) = patient;
	}
	if (diagnoses->patient_count > 0)
		qsort(diagnoses->patients, diagnoses->patient_count, sizeof(Patient), compare_patients);
}

/* With --table, only what holds that table back is of interest. */
void
find_harmful_holders(const Evidence *evidence, Diagnoses *diagnoses)
{
	const HolderList *holders = &evidence->facts->holders;

	diagnoses->is_harmful = scratch_zeroed((holders->count + 1) * sizeof(bool));
	for (int i = 0; i < holders->count && evidence->settings->table == NULL; i++)
		diagnoses->is_harmful[i] =
			is_old_holder(evidence, &holders->items[i]) && !diagnoses->is_echo[i];
	for (int i = 0; i < diagnoses->patient_count; i++)
	{
		const Patient *patient = &diagnoses->patients[i];
		const Holder *holder = patient->diagnosis.holder;

		if (holder != NULL && (patient->need != NEEDS_NOTHING || is_old_holder(evidence, holder)))
			diagnoses->is_harmful[holder - holders->items] = true;
	}
}
