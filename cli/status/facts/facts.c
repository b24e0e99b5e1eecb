/*
 * facts.c
 *	  Small questions about the facts that several files ask.
 */
#include "postgres_fe.h"

#include "base/units.h"
#include "status/facts/facts.h"

const Details *
find_details(const Facts *facts, const char *database, Oid relation)
{
	for (int i = 0; i < facts->details_count && OidIsValid(relation); i++)
	{
		const Details *details = &facts->details[i];
		const Table *table = details->table;

		if ((table->heap.oid == relation || table->toast.oid == relation) &&
			strcmp(table->database->name, database) == 0)
			return details;
	}
	return NULL;
}

bool
is_lock_on(const Lock *lock, const Table *table, Oid relation)
{
	return lock->relation == relation &&
		   (lock->database == table->database->oid || !OidIsValid(lock->database));
}

bool
does_upkeep(const Facts *facts, int pid)
{
	const Process *process = find_process(&facts->processes, pid);

	if (process == NULL)
		return false;
	return process->is_autovacuum || find_vacuum(&facts->last_activity, process->leader) != NULL ||
		   (process->type != NULL && strncmp(process->type, UPKEEP_NAME, strlen(UPKEEP_NAME)) == 0);
}

bool
is_scheduler_wanted(const Facts *facts)
{
	return find_parameter(&facts->parameters, SCHEDULER_SETTING) != NULL &&
		   !parameter_is(&facts->parameters, SCHEDULER_SETTING, "off");
}

const char *
setting_against_autovacuum(const Facts *facts)
{
	const Parameters *parameters = &facts->parameters;
	bool is_replaced = parameter_is(parameters, SCHEDULER_SETTING, "all") &&
					   facts->scheduler.state != NULL &&
					   strcmp(facts->scheduler.state, "running") == 0;

	if (parameter_is(parameters, "track_counts", "off"))
		return "track_counts";
	return parameter_is(parameters, "autovacuum", "off") && !is_replaced ? "autovacuum" : NULL;
}

bool
is_long_overdue(const Facts *facts, int64 xid_age, int64 mxid_age)
{
	return is_overdue(facts->server, xid_age / LONG_OVERDUE_FACTOR, mxid_age / LONG_OVERDUE_FACTOR);
}

double
seconds_since(const Facts *facts, double time)
{
	return time == UNKNOWN ? UNKNOWN : Max(facts->now - time, 0);
}

int
count_failing_tables(const Scheduler *scheduler)
{
	int count = 0;

	for (int i = 0; i < scheduler->queue_count; i++)
		count += scheduler->queue[i].failures > 0;
	return count;
}

Reading
reading_of(const Ages *ages)
{
	return (Reading){ages->read_at, ages->next_xid, ages->next_mxid};
}

int64
pages_to_bytes(const Facts *facts, int64 pages)
{
	return pages == UNKNOWN ? UNKNOWN : pages * facts->server->block_size;
}

/* Estimates the member space that would stay in use if this were the oldest database. */
int64
database_members(const Facts *facts, const Database *database)
{
	const Ages *ages = &facts->ages;

	if (ages->members == UNKNOWN || database->is_invalid)
		return UNKNOWN;
	if (database->mxid_age >= ages->mxid_age)
		return ages->members;
	return (double) ages->members * Max(database->mxid_age, 0) / ages->mxid_age;
}

const char *
availability_name(Availability engine)
{
	static const char *const names[] = {
		[AVAILABILITY_NONE] = "unavailable",
		[AVAILABILITY_OFF] = "off",
		[AVAILABILITY_LOADABLE] = "loadable",
		[AVAILABILITY_LOADED] = "loaded",
	};

	return names[engine];
}
