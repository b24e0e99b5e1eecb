/*
 * milestones.c
 *	  Chooses the work that buys each next amount of room, and runs it.
 *
 * A database is as old as its oldest table, and the server only works that out
 * when asked.  So each round takes just the tables behind one line, in all
 * databases, and then asks.  The first line is where writes come back, and each
 * later one gives ten times the room.
 */
#include "postgres_fe.h"

#include "access/transam.h"

#include "common/display.h"
#include "common/layout.h"
#include "common/scratch.h"
#include "common/units.h"
#include "rescue/rescue.h"

#define FIRST_ROOM INT64CONST(100000)
#define LAST_ROOM INT64CONST(1000000000)

/* Somewhat under the half at which the server starts to force autovacuums. */
#define TARGET_MEMBERS(ages) ((ages).member_limit / 5 * 2)

/* So that a table of a few pages can share a statement, whichever part of it is old. */
#define PAGES_WORTH_SPARING 128

/* Holders grow older with the rest.  Those of the moment soon go, and are not followed. */
void
refresh_ages(Rescue *rescue)
{
	Ages before = rescue->ages;

	rescue->ages = read_ages(&rescue->server);
	read_members(&rescue->server, &rescue->ages);
	for (int i = 0; i < rescue->holders.count; i++)
	{
		Holder *holder = &rescue->holders.items[i];

		if (holder->xid_age > rescue->target_xid_age)
			holder->xid_age += (uint32) (rescue->ages.next_xid - before.next_xid);
		if (holder->mxid_age > 0)
			holder->mxid_age += (uint32) (rescue->ages.next_mxid - before.next_mxid);
	}
}

/* The reserved IDs have no age.  Erring towards the past asks for nothing that cannot be had. */
static Line
line_at(const Ages *ages, int64 xid_age, int64 mxid_age)
{
	Line line = {ages->next_xid - xid_age, ages->next_mxid - mxid_age};

	if (line.xid < FirstNormalTransactionId)
		line.xid = MaxTransactionId;
	if (line.mxid == 0)
		line.mxid = PG_UINT32_MAX;
	return line;
}

static int64
line_xid_age(const Ages *ages, Line line)
{
	return (uint32) (ages->next_xid - line.xid);
}

static int64
line_mxid_age(const Ages *ages, Line line)
{
	return (uint32) (ages->next_mxid - line.mxid);
}

/* Takes multixacts to be of one size.  If they are not, the next round sees it. */
static int64
mxid_age_for_members(const Ages *ages, int64 mxid_age, int64 members)
{
	if (ages->members <= members)
		return mxid_age;
	return Min(mxid_age, (int64) ((double) ages->mxid_age * members / ages->members));
}

Line
goal_line(const Rescue *rescue)
{
	return line_at(
		&rescue->ages, rescue->target_xid_age,
		mxid_age_for_members(&rescue->ages, rescue->target_mxid_age, TARGET_MEMBERS(rescue->ages)));
}

static Line
milestone(const Rescue *rescue, int64 room)
{
	return line_at(&rescue->ages, Max(STOP_AGE - room, rescue->target_xid_age),
				   mxid_age_for_members(&rescue->ages,
										Max(STOP_AGE - room, rescue->target_mxid_age),
										rescue->ages.member_limit - room));
}

Line
first_milestone(const Rescue *rescue)
{
	return milestone(rescue, FIRST_ROOM);
}

/* No VACUUM gets a table past the oldest holder, so none is run to try. */
Line
reachable_line(const Rescue *rescue, Line line)
{
	int64 xid_age = line_xid_age(&rescue->ages, line);
	int64 mxid_age = line_mxid_age(&rescue->ages, line);

	for (int i = 0; i < rescue->holders.count; i++)
	{
		xid_age = Max(xid_age, rescue->holders.items[i].xid_age);
		mxid_age = Max(mxid_age, rescue->holders.items[i].mxid_age);
	}
	return line_at(&rescue->ages, xid_age, mxid_age);
}

/* A negative age is damage, which keeps the database's age from moving until VACUUM mends it. */
bool
is_behind(const Rescue *rescue, int64 xid_age, int64 mxid_age, Line line)
{
	return xid_age > line_xid_age(&rescue->ages, line) || xid_age < 0 ||
		   mxid_age > line_mxid_age(&rescue->ages, line) || mxid_age < 0;
}

bool
is_database_behind(const Rescue *rescue, const Database *database, Line line)
{
	return !database->is_invalid && is_behind(rescue, database->xid_age, database->mxid_age, line);
}

bool
is_any_database_behind(const Rescue *rescue, Line line)
{
	for (int i = 0; i < rescue->ages.database_count; i++)
		if (is_database_behind(rescue, &rescue->ages.databases[i], line))
			return true;
	return false;
}

static const char *
behind_condition(const char *alias, Line line)
{
	return format(
		"(%1$s.relfrozenxid <> '0' AND age(%1$s.relfrozenxid) NOT BETWEEN 0 AND age('%2$u'::xid))"
		" OR (%1$s.relminmxid <> '0'"
		" AND mxid_age(%1$s.relminmxid) NOT BETWEEN 0 AND mxid_age('%3$u'::xid))",
		alias, line.xid, line.mxid);
}

bool
read_tables_behind(Rescue *rescue, const Database *database, Line line, TableList *tables)
{
	PGconn *connection = visit_database(&rescue->server, database);
	bool was_read =
		connection != NULL &&
		read_tables(&rescue->server, connection, database,
					format("%s OR %s", behind_condition("c", line), behind_condition("t", line)),
					tables);

	PQfinish(connection);
	return was_read;
}

static int
compare_attempts(const void *left, const void *right)
{
	const Attempt *a = left;
	const Attempt *b = right;

	if (a->database != b->database)
		return a->database < b->database ? -1 : 1;
	return (a->relation > b->relation) - (a->relation < b->relation);
}

const Attempt *
find_attempt(const Rescue *rescue, const Database *database, Oid relation)
{
	Attempt key = {.database = database->oid, .relation = relation};

	if (rescue->attempt_count == 0)
		return NULL;
	return bsearch(&key, rescue->attempts, rescue->attempt_count, sizeof(Attempt),
				   compare_attempts);
}

/* One attempt is enough: a second would fail, or fall short, in the same way. */
static bool
needs_vacuum(const Rescue *rescue, const Table *table, const Storage *storage, Line line)
{
	return OidIsValid(storage->oid) &&
		   is_behind(rescue, storage->xid_age, storage->mxid_age, line) &&
		   find_attempt(rescue, table->database, storage->oid) == NULL;
}

/* A pooler would not keep the settings that make a VACUUM freeze enough. */
static const char *
rescue_options(const Rescue *rescue, bool heap, bool toast)
{
	const Features *features = &rescue->server.features;

	return format("%sINDEX_CLEANUP false, TRUNCATE false%s%s%s%s%s",
				  rescue->sessions.is_pooled ? "FREEZE, " : "", heap ? "" : ", PROCESS_MAIN false",
				  toast ? "" : ", PROCESS_TOAST false",
				  features->buffer_usage_limit ? ", BUFFER_USAGE_LIMIT 0" : "",
				  features->skip_database_stats ? ", SKIP_DATABASE_STATS" : "",
				  rescue->settings.verbose ? ", VERBOSE" : "");
}

static void
add_rescue_task(const Rescue *rescue, const Table *table, Line line, TaskList *tasks)
{
	bool heap = needs_vacuum(rescue, table, &table->heap, line);
	bool toast = needs_vacuum(rescue, table, &table->toast, line);
	bool uses_engine = rescue->sessions.uses_engine;
	Task *task;

	if (!(heap || toast) || !table->may_vacuum || !table->may_use_schema)
		return;
	heap |= table->heap.pages < PAGES_WORTH_SPARING || !rescue->server.features.process_main;
	toast |= table->toast.pages < PAGES_WORTH_SPARING;

	task = add_table_task(tasks, &rescue->server, table, rescue_options(rescue, heap, toast),
						  (heap ? unfrozen_pages(&table->heap) : 0) +
							  (toast ? unfrozen_pages(&table->toast) : 0),
						  uses_engine);

	/* Stock workers only ever work on indexes. */
	if (!uses_engine)
		task->useful_workers = 0;
}

static int
compare_pages(const Task *a, const Task *b)
{
	return (a->pages < b->pages) - (a->pages > b->pages);
}

static int
compare_by_xid_age(const void *left, const void *right)
{
	int64 difference =
		table_xid_age(((const Task *) right)->table) - table_xid_age(((const Task *) left)->table);

	return difference != 0 ? (difference > 0 ? 1 : -1) : compare_pages(left, right);
}

static int
compare_by_mxid_age(const void *left, const void *right)
{
	int64 difference = table_mxid_age(((const Task *) right)->table) -
					   table_mxid_age(((const Task *) left)->table);

	return difference != 0 ? (difference > 0 ? 1 : -1) : compare_pages(left, right);
}

static bool
are_multixacts_scarcer(const Ages *ages)
{
	return Max(ages->mxid_age, (double) ages->members / ages->member_limit * STOP_AGE) >
		   ages->xid_age;
}

/* No database gets younger until the round ends, which a table with over a job's share decides. */
static void
start_longest_early(TaskList *tasks, int jobs)
{
	int64 total = 0;
	int moved = 0;

	for (int i = 0; i < tasks->count; i++)
		total += task_cost(&tasks->items[i]);
	for (int i = 0; i < tasks->count; i++)
	{
		Task task = tasks->items[i];

		if (!task.runs_alone || task_cost(&task) * jobs <= total)
			continue;
		memmove(&tasks->items[moved + 1], &tasks->items[moved], (i - moved) * sizeof(Task));
		tasks->items[moved++] = task;
	}
}

/* The tasks for the tables behind a line, oldest first, and those for their databases. */
static TaskList
plan_round(Rescue *rescue, Line line, TaskList *databases)
{
	TaskList tasks = {0};

	for (int i = 0; i < rescue->ages.database_count && !is_interrupted(); i++)
	{
		const Database *database = &rescue->ages.databases[i];
		TableList tables = {0};

		if (!is_database_behind(rescue, database, line) ||
			!read_tables_behind(rescue, database, line, &tables))
			continue;
		add_horizon_task(databases, &rescue->server, database);
		for (int j = 0; j < tables.count; j++)
			add_rescue_task(rescue, &tables.items[j], line, &tasks);
	}
	if (tasks.count > 0)
		qsort(tasks.items, tasks.count, sizeof(Task),
			  are_multixacts_scarcer(&rescue->ages) ? compare_by_mxid_age : compare_by_xid_age);
	start_longest_early(&tasks, rescue->settings.budget.jobs);
	return tasks;
}

static void
record_attempts(Rescue *rescue, const TaskList *tasks)
{
	for (const Task *task = tasks->items; task < tasks->items + tasks->count; task++)
	{
		const Table *table = task->table;

		if (strstr(task->options, "PROCESS_MAIN") == NULL)
			*append_item(rescue->attempts, rescue->attempt_count) =
				(Attempt){table->database->oid, table->heap.oid, task};
		if (strstr(task->options, "PROCESS_TOAST") == NULL && OidIsValid(table->toast.oid))
			*append_item(rescue->attempts, rescue->attempt_count) =
				(Attempt){table->database->oid, table->toast.oid, task};
	}
	if (rescue->attempt_count > 0)
		qsort(rescue->attempts, rescue->attempt_count, sizeof(Attempt), compare_attempts);
}

static const char *
describe_work(const Rescue *rescue, const TaskList *tasks)
{
	int64 pages = 0;

	for (int i = 0; i < tasks->count; i++)
		pages += tasks->items[i].pages;
	return format("%s, up to %s", format_counted(tasks->count, "table"),
				  format_bytes((double) pages * rescue->server.block_size));
}

static const char *
describe_milestone(const Rescue *rescue, int64 room)
{
	if (room == FIRST_ROOM && rescue->writes_refused)
		return "To bring writes back";
	return room > LAST_ROOM ? "To reach the target age" :
							  format("To make room for %s IDs", format_count(room));
}

static Line
line_for_room(const Rescue *rescue, int64 room)
{
	return reachable_line(rescue, room > LAST_ROOM ? goal_line(rescue) : milestone(rescue, room));
}

void
print_milestones(Rescue *rescue)
{
	for (int64 room = FIRST_ROOM; room <= LAST_ROOM * 10; room *= 10)
	{
		TaskList databases = {0};
		TaskList tasks = plan_round(rescue, line_for_room(rescue, room), &databases);
		Grid grid = {0};

		if (tasks.count == 0)
			continue;
		printf("\n%s: %s.\n", describe_milestone(rescue, room), describe_work(rescue, &tasks));
		add_grid_row(&grid, "Table", "to freeze", "XID age", "multixact age");
		for (const Task *task = tasks.items; task < tasks.items + tasks.count; task++)
			add_grid_row(&grid, shown_table_name(task->table),
						 format_bytes((double) task->pages * rescue->server.block_size),
						 format_count(table_xid_age(task->table)),
						 format_count(table_mxid_age(task->table)));
		print_grid(&grid);
		record_attempts(rescue, &tasks);
	}
	for (int i = 0; i < rescue->ages.database_count; i++)
		if (is_database_behind(rescue, &rescue->ages.databases[i], rescue->goal))
			note_if_closed(&rescue->server, &rescue->ages.databases[i]);
	print_gaps(&rescue->server, "Would be left");
	putchar('\n');
	say("Nothing was done.");
}

/* Returns whether it vacuumed anything. */
static bool
run_round(Rescue *rescue, int64 room)
{
	TaskList databases = {0};
	TaskList tasks = plan_round(rescue, line_for_room(rescue, room), &databases);

	if (databases.count == 0)
		return false;
	if (tasks.count > 0)
		say(emphasized(
			format("%s: %s.", describe_milestone(rescue, room), describe_work(rescue, &tasks))));
	run_tasks(rescue->runner, tasks);
	run_tasks(rescue->runner, databases);
	record_attempts(rescue, &tasks);
	watch_for_writes(rescue);
	refresh_ages(rescue);
	return tasks.count > 0;
}

void
pass_milestones(Rescue *rescue)
{
	bool worked;

	for (int64 room = FIRST_ROOM; room <= LAST_ROOM && !is_interrupted(); room *= 10)
		run_round(rescue, room);
	do
	{
		rescue->goal = goal_line(rescue);
		worked = run_round(rescue, LAST_ROOM * 10);
	} while (worked && rescue->ages.members > TARGET_MEMBERS(rescue->ages));
}
