/*
 * milestones.c
 *	  Takes a rescue through its rounds, each of which makes ten times the room of
 *	  the last.
 *
 * A database is as old as its oldest table, and the server works that age out only
 * when asked.  So each round vacuums just the tables behind one line, in all
 * databases, and then asks.  The first line is where writes come back.
 */
#include "postgres_fe.h"

#include "base/display.h"
#include "base/interrupt.h"
#include "base/layout.h"
#include "base/scratch.h"
#include "base/units.h"
#include "rescue/milestones.h"

/* Room is the number of IDs that can be assigned before the server stops. */
#define FIRST_ROOM INT64CONST(100000)
#define LAST_ROOM INT64CONST(1000000000)

/* This is no real amount of room, but stands for the last round, which aims at the target. */
#define GOAL_ROOM (LAST_ROOM * 10)

Line
first_milestone(const Situation *situation)
{
	return milestone(&situation->ages, situation->target, FIRST_ROOM);
}

static Line
line_for_room(const Situation *situation, int64 room)
{
	const Ages *ages = &situation->ages;

	return reachable_line(ages, &situation->holders,
						  room == GOAL_ROOM ? goal_line(ages, situation->target) :
											  milestone(ages, situation->target, room));
}

static const char *
describe_round(const Server *server, const WriteWatch *writes, int64 room, const TaskList *tasks)
{
	const char *aim = format("To make room for %s IDs", format_count(room));

	if (room == FIRST_ROOM && writes->are_refused)
		aim = "To bring writes back";
	else if (room == GOAL_ROOM)
		aim = "To reach the target age";
	return format("%s: %s, up to %s.", aim, format_counted(tasks->count, "table"),
				  format_pages(server, total_pages(tasks)));
}

static void
print_tasks(const Server *server, const TaskList *tasks)
{
	Grid grid = {0};

	add_grid_row(&grid, "Table", "to freeze", "XID age", "multixact age");
	for (const Task *task = tasks->items; task < tasks->items + tasks->count; task++)
		add_grid_row(&grid, shown_table_name(task->table), format_pages(server, task->pages),
					 format_count(table_xid_age(task->table)),
					 format_count(table_mxid_age(task->table)));
	print_grid(&grid);
}

void
rehearse_milestones(const Campaign *campaign, const WriteWatch *writes)
{
	Situation *situation = campaign->situation;
	const Ages *ages = &situation->ages;

	for (int64 room = FIRST_ROOM; room <= GOAL_ROOM; room *= 10)
	{
		TaskList tasks = plan_round(campaign, line_for_room(situation, room)).tables;

		if (tasks.count == 0)
			continue;
		printf("\n%s\n", describe_round(situation->server, writes, room, &tasks));
		print_tasks(situation->server, &tasks);
		record_attempts(campaign->attempts, &tasks);
	}
	for (int i = 0; i < ages->database_count; i++)
		if (is_database_behind(ages, &ages->databases[i], situation->goal) &&
			is_database_closed(&ages->databases[i]))
			note_closed_database(situation, &ages->databases[i]);
	print_omissions(&situation->omissions, "Would be left");
	putchar('\n');
	say("Nothing was done.");
}

/* Returns whether the round had any table to vacuum. */
static bool
run_round(const Campaign *campaign, Runner *runner, WriteWatch *writes, int64 room)
{
	Situation *situation = campaign->situation;
	Round round = plan_round(campaign, line_for_room(situation, room));

	if (round.databases.count == 0)
		return false;
	if (round.tables.count > 0)
		say(emphasized(describe_round(situation->server, writes, room, &round.tables)));
	run_tasks(runner, round.tables);
	run_tasks(runner, round.databases);
	record_attempts(campaign->attempts, &round.tables);
	watch_for_writes(writes);
	refresh_ages(situation);
	return round.tables.count > 0;
}

/* The line for member space is an estimate, so the last round is repeated while it falls short. */
void
pass_milestones(const Campaign *campaign, Runner *runner, WriteWatch *writes)
{
	Situation *situation = campaign->situation;
	bool worked;

	for (int64 room = FIRST_ROOM; room <= LAST_ROOM && !is_interrupted(); room *= 10)
		run_round(campaign, runner, writes, room);
	do
	{
		renew_goal(situation);
		worked = run_round(campaign, runner, writes, GOAL_ROOM);
	} while (worked && situation->ages.members > target_members(&situation->ages));
}
