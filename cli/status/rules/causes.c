/*
 * causes.c
 *	  Names the one cause for which a table is not being vacuumed.
 *
 * Each function below recognizes one cause, and words it.  The table at the end lists
 * them, and the first that applies is the diagnosis.  So those that would defeat any
 * vacuum come before those that only keep autovacuum away.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/rules/causes.h"
#include "status/rules/commands.h"
#include "status/rules/keeping.h"
#include "status/rules/vacuums.h"

/* A lock or a worker that has been taken for less than these is not in anybody's way yet. */
#define LASTING_LOCK_SECONDS 1
#define LASTING_WORKER_SECONDS 60

#define LOST_COUNTERS                                                                              \
	"unknown, to autovacuum too. A crash, a failover or a reset empties the counters."

static bool
is_held(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	if ((diagnosis->holder = find_keeper(evidence, patient, KEEPS_FOR_LONG)) == NULL)
		return false;
	diagnosis->explanation = format("No vacuum can help while this holds the horizon: %s.",
									diagnosis->holder->description);
	return true;
}

static bool
is_being_vacuumed(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	for (int i = 0; i < evidence->figures->vacuum_count; i++)
	{
		const ShownVacuum *shown = &evidence->figures->vacuums[i];

		if (shown->details != patient->details || shown->is_on_toast != patient->part->is_toast)
			continue;
		*diagnosis = evidence->diagnoses->vacuums[i];
		diagnosis->explanation =
			format("Process %d (%s) is at it, about %s done.%s%s", shown->vacuum.pid,
				   describe_vacuum_kind(&shown->vacuum), format_percent(shown->done, 1),
				   *diagnosis->explanation != '\0' ? " " : "", diagnosis->explanation);
		return true;
	}
	return false;
}

static bool
stops_vacuum_of(const Lock *lock, const Patient *patient)
{
	const Table *table = patient->details->table;

	return lock->stops_vacuum && lock->is_granted &&
		   (is_lock_on(lock, table, table->heap.oid) ||
			is_lock_on(lock, table, patient->part->storage->oid));
}

/* This finds an analysis, a vacuum of the table's other part, and one whose progress is hidden. */
static bool
is_being_tended(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	const Processes *processes = &evidence->facts->processes;

	for (int i = 0; i < processes->lock_count; i++)
	{
		const Lock *lock = &processes->locks[i];

		if (!stops_vacuum_of(lock, patient) || !does_upkeep(evidence->facts, lock->pid))
			continue;
		diagnosis->explanation = format("Process %d is vacuuming or analyzing it.", lock->pid);
		return true;
	}
	return false;
}

/* Autovacuum passes over a locked table without a word. */
static bool
is_locked(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	const Processes *processes = &evidence->facts->processes;

	for (int i = 0; i < processes->lock_count; i++)
	{
		const Lock *lock = &processes->locks[i];
		const Process *owner;

		if (!stops_vacuum_of(lock, patient))
			continue;
		owner = find_process(processes, lock->pid);
		if (owner != NULL && owner->seconds != UNKNOWN && owner->seconds < LASTING_LOCK_SECONDS)
			continue;
		blame_lock_holder(evidence->facts, owner != NULL ? owner->leader : lock->pid,
						  "No vacuum can start, as it is locked by", diagnosis);
		return true;
	}
	return false;
}

static const QueuedTable *
find_queued(const Facts *facts, const Patient *patient)
{
	for (int i = 0; i < facts->scheduler.queue_count; i++)
	{
		const QueuedTable *queued = &facts->scheduler.queue[i];

		if (queued->relation == patient->part->storage->oid &&
			(patient->details->is_shared ||
			 strcmp(queued->database, patient->details->table->database->name) == 0))
			return queued;
	}
	return NULL;
}

/* The server gives an index's name in double quotes, but for an unreadable page only its file. */
static bool
is_blamed(const TableIndex *index, const char *error)
{
	const char *file = index->file != NULL ? strstr(error, index->file) : NULL;

	return strstr(error, format("index \"%s\"", printable(index->name))) != NULL ||
		   (file != NULL && !isdigit((unsigned char) file[strlen(index->file)]));
}

Diagnosis
diagnose_failure(const Details *details, const QueuedTable *queued)
{
	const char *error = queued->error != NULL ? queued->error : "the log has the error";
	Diagnosis diagnosis = {.cause = "error", .is_obstacle = true};

	diagnosis.explanation = format("The scheduler's last job on it failed: %s.", error);
	for (int i = 0; details != NULL && i < details->index_count; i++)
		if (is_blamed(&details->indexes[i], error))
			diagnosis.command = reindex_command(details->table, &details->indexes[i]);
	if (diagnosis.command != NULL)
		diagnosis.explanation =
			format("%s Rebuild that index, and the next job can succeed.", diagnosis.explanation);
	return diagnosis;
}

static bool
has_failed(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	const QueuedTable *queued = find_queued(evidence->facts, patient);

	if (queued == NULL || queued->failures == 0)
		return false;
	*diagnosis = diagnose_failure(patient->details, queued);
	return true;
}

/* Nothing switches off the vacuum against wraparound. */
static bool
is_table_switched_off(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	diagnosis->explanation = "Autovacuum is switched off for it, by autovacuum_enabled.";
	diagnosis->prevention =
		reset_command(patient->details->table, patient->part, "autovacuum_enabled");
	return patient->need != NEEDS_FREEZING && patient->part->dueness.is_switched_off;
}

static bool
is_server_switched_off(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	const Facts *facts = evidence->facts;
	const char *setting = setting_against_autovacuum(facts);

	if (setting == NULL || patient->need == NEEDS_FREEZING || find_queued(facts, patient) != NULL)
		return false;
	diagnosis->explanation = format("Autovacuum does not run, as %s is off.", setting);
	diagnosis->prevention = setting_command(facts, setting, "on");
	return true;
}

static bool
skips_indexes(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	diagnosis->explanation = "Its vacuum_index_cleanup is off, so vacuums leave the index entries "
							 "and line pointers of dead rows.";
	diagnosis->prevention =
		reset_command(patient->details->table, patient->part, "vacuum_index_cleanup");
	return patient->need != NEEDS_FREEZING && patient->part->storage->dead_rows > 0 &&
		   is_option_off(patient->part->options, "vacuum_index_cleanup");
}

static bool
is_queued(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	const QueuedTable *queued = find_queued(evidence->facts, patient);

	if (queued == NULL)
		return false;
	diagnosis->explanation = format(
		"It is in the scheduler's queue, with the state \"%s\"%s.", queued->state,
		queued->times_given_way > 0 ? format(", and has given way to other sessions' locks %s",
											 format_counted(queued->times_given_way, "time")) :
									  "");
	return true;
}

static bool
has_lost_counters(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	diagnosis->explanation = "Its dead rows are " LOST_COUNTERS;
	return patient->part->dueness.has_lost_counters && patient->need == NEEDS_NOTHING;
}

/* ANALYZE passes over TOAST tables, so only a vacuum gives them counters again. */
static bool
has_uncounted_toast(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	const Details *details = patient->details;

	diagnosis->explanation = "The dead rows of its TOAST table are " LOST_COUNTERS;
	return details->table->toast.pages > 0 && details->toast.dueness.has_lost_counters &&
		   patient->need == NEEDS_NOTHING;
}

static bool
is_not_due(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	const Dueness *dueness = &patient->part->dueness;
	const Trigger *dead = &dueness->triggers[DUE_DEAD_ROWS];

	if (has_fired(&dueness->triggers[nearest_reason(dueness)]))
		return false;
	diagnosis->explanation =
		format("It is not yet due: that takes %s, %s more than now, mostly by %s %s of %.10g.",
			   format_counted(dead->threshold + 1, "dead row"),
			   format_count(dead->threshold + 1 - dead->amount),
			   dead->is_own ? "its own" : "the server's", dead->setting, dead->setting_value);
	if (patient->need == NEEDS_CLEANING && dead->is_own)
		diagnosis->prevention =
			reset_command(patient->details->table, patient->part, dead->setting);
	return true;
}

static bool
are_workers_busy(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	const Parameters *parameters = &evidence->facts->parameters;
	const Processes *processes = &evidence->facts->processes;
	double slots = parameter_number(parameters, "autovacuum_worker_slots");
	double most = parameter_number(parameters, "autovacuum_max_workers");
	double patience = parameter_number(parameters, "autovacuum_naptime");
	double shortest = PG_INT32_MAX;
	int busy = 0;

	for (const Process *each = processes->items; each < processes->items + processes->count; each++)
		if (each->is_autovacuum)
		{
			shortest = Min(shortest, each->seconds);
			busy++;
		}
	if (busy < (slots != UNKNOWN ? Min(most, slots) : most))
		return false;
	diagnosis->is_obstacle = shortest >= Min(patience, LASTING_WORKER_SECONDS);
	diagnosis->explanation =
		format("Every autovacuum worker is busy with another table%s. autovacuum_max_workers is "
			   "%.0f, and they share one autovacuum_vacuum_cost_limit.",
			   shortest > 0 ? format(", for %s or more", format_duration(shortest)) : "", most);
	if (most < slots)
		diagnosis->prevention = setting_command(evidence->facts, "autovacuum_max_workers",
												format("%.0f", Min(2 * most, slots)));
	return true;
}

/* Autovacuum's errors are only in the log, so this is a conclusion from all the others. */
static bool
is_overlooked(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	diagnosis->explanation = format(
		"Autovacuum comes by every %s, and nothing that we see is in its way, so it probably "
		"fails. The server's log has its error. A vacuum by hand either cures it, or shows "
		"the error too.",
		format_duration(parameter_number(&evidence->facts->parameters, "autovacuum_naptime")));
	return patient->need == NEEDS_FREEZING;
}

/* The scheduler does not show which tables its lists match. */
static bool
is_waiting(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis)
{
	const Parameters *parameters = &evidence->facts->parameters;

	if (parameter_is(parameters, "autovacuum", "on"))
		diagnosis->explanation =
			format("It is due, and autovacuum comes by every %s (autovacuum_naptime). If it stays "
				   "so, look for an error or a cancellation in the server's log.",
				   format_duration(parameter_number(parameters, "autovacuum_naptime")));
	else
		diagnosis->explanation =
			"It is due, but not in the scheduler's queue. If it stays so, see whether " SCHEDULER_SETTING
			"_exclude or " SCHEDULER_SETTING "_include leaves it out.";
	return true;
}

/* clang-format off */
static const struct
{
	const char *cause;
	bool is_obstacle;
	bool (*applies)(const Evidence *evidence, const Patient *patient, Diagnosis *diagnosis);
	const char *command; /* of this program, if one helps */
} causes[] = {
	{"holder",            true,  is_held,                NULL},
	{"error",             true,  has_failed,             NULL},
	{"running",           false, is_being_vacuumed,      NULL},
	{"running",           false, is_being_tended,        NULL},
	{"lock",              true,  is_locked,              NULL},
	{"index_cleanup_off", true,  skips_indexes,          "vacuum --force-index-cleanup"},
	{"switched_off",      true,  is_table_switched_off,  "vacuum"},
	{"autovacuum_off",    true,  is_server_switched_off, "vacuum"},
	{"queued",            false, is_queued,              "vacuum"},
	{"counters_missing",  false, has_uncounted_toast,    "vacuum --analyze"},
	{"counters_missing",  false, has_lost_counters,      "vacuum --analyze-only"},
	{"not_due",           false, is_not_due,             "vacuum"},
	{"workers_busy",      true,  are_workers_busy,       "vacuum"},
	{"probable_error",    true,  is_overlooked,          "vacuum"},
	{"waiting",           false, is_waiting,             "vacuum"},
};
/* clang-format on */

/* Says what could keep the command from working, which is neither certain nor the cause. */
static void
prescribe(const Evidence *evidence, const Patient *patient, const char *command,
		  Diagnosis *diagnosis)
{
	const Table *table = patient->details->table;
	const Holder *holder = find_keeper(evidence, patient, KEEPS_FOR_NOW);

	diagnosis->command = command_for_table(evidence->facts, command, table);
	if (!is_permitted(table))
		diagnosis->explanation =
			format("%s This role may not vacuum it, so use its owner's.", diagnosis->explanation);
	if (holder != NULL)
		diagnosis->explanation =
			format("%s First let this end, as it may still see the dead rows: %s.",
				   diagnosis->explanation, holder->description);
}

Diagnosis
diagnose_table(const Evidence *evidence, const Patient *patient)
{
	Diagnosis diagnosis;
	int i = 0;

	/* The last cause always applies. */
	for (;; i++)
	{
		diagnosis = (Diagnosis){.cause = causes[i].cause, .is_obstacle = causes[i].is_obstacle};
		if (causes[i].applies(evidence, patient, &diagnosis))
			break;
	}
	if (causes[i].command != NULL &&
		(patient->need != NEEDS_NOTHING || is_vacuum_due(&patient->part->dueness) ||
		 causes[i].applies == has_uncounted_toast))
		prescribe(evidence, patient, causes[i].command, &diagnosis);
	return diagnosis;
}
