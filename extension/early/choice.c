/*
 * choice.c
 *	  Which database gets the next pass, and when.
 *
 * A pass costs a new process.  So a database's ripe pages wait until they are
 * many, or urgent, or have waited for some seconds.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "early/backlog.h"
#include "early/choice.h"

#define MANY_PAGES Min(NBuffers / 16, 512)
#define PATIENCE_MILLISECONDS 10000

/* After a small pass a database waits this long, and twice as long after each fruitless one. */
#define GAP_MILLISECONDS 1000
#define MAX_DOUBLINGS 3

/* Surveying the backlog gets at most one part in so many of the launcher's time. */
#define SURVEY_SHARE 30

typedef struct Database
{
	Oid oid;
	int ripe_pages;
	bool is_urgent;
	TimestampTz ripe_since;
	TimestampTz served_at;
	int gap; /* milliseconds */
	int fruitless_passes;
} Database;

static HTAB *databases;
static TimestampTz surveyed_at;
static long survey_gap;
static bool has_more; /* the last survey found a pass due, so the next may well find another */

void
choice_begin_cycle(void)
{
	hash_destroy(databases);
	databases = hash_create("pg_upkeep early databases", 16,
							&(HASHCTL){.keysize = sizeof(Oid), .entrysize = sizeof(Database)},
							HASH_ELEM | HASH_BLOBS);
}

static Database *
enter_database(Oid oid)
{
	bool found;
	Database *database = hash_search(databases, &oid, HASH_ENTER, &found);

	if (!found)
		*database = (Database){.oid = oid};
	return database;
}

static void
add_harvest(Harvest harvest)
{
	Database *database = enter_database(harvest.database);

	database->ripe_pages += harvest.pages;
	database->is_urgent |= harvest.is_urgent;
}

/* A clock that was set back must not stop the passes until it has caught up. */
static bool
has_passed(TimestampTz since, const Forecast *now, long milliseconds)
{
	return now->time < since || TimestampDifferenceExceeds(since, now->time, (int) milliseconds);
}

/* Pages that are about to lose their cheap time cut the wait short, unless passes get nowhere. */
static long
gap_of(const Database *database, const Forecast *now)
{
	if (database->is_urgent && database->fruitless_passes == 0)
		return Min(database->gap, now->nap / 2);
	return now->is_closing ? Min(database->gap, GAP_MILLISECONDS) : database->gap;
}

static bool
is_due(Database *database, const Forecast *now)
{
	if (database->ripe_pages == 0)
	{
		database->ripe_since = 0;
		return false;
	}
	if (database->ripe_since == 0)
		database->ripe_since = now->time;

	if (!has_passed(database->served_at, now, gap_of(database, now)))
		return false;
	return database->is_urgent || database->ripe_pages >= MANY_PAGES ||
		   has_passed(database->ripe_since, now, PATIENCE_MILLISECONDS);
}

Oid
choice_next(const Forecast *now)
{
	const Database *chosen = NULL;
	TimestampTz began = GetCurrentTimestamp();
	HASH_SEQ_STATUS position;
	Database *database;

	if (!has_passed(surveyed_at, now, survey_gap))
		return InvalidOid;

	backlog_survey(now, add_harvest);
	surveyed_at = now->time;
	survey_gap = (long) ((GetCurrentTimestamp() - began) * SURVEY_SHARE / 1000);
	survey_gap = Max(FORECAST_SHORTEST_NAP, Min(survey_gap, FORECAST_LONGEST_NAP));

	hash_seq_init(&position, databases);
	while ((database = hash_seq_search(&position)) != NULL)
	{
		if (is_due(database, now) && (chosen == NULL || database->served_at < chosen->served_at))
			chosen = database;
		database->ripe_pages = 0;
		database->is_urgent = false;
	}
	has_more = chosen != NULL;
	return chosen != NULL ? chosen->oid : InvalidOid;
}

void
choice_served(const Forecast *now, Oid oid, int settled)
{
	Database *database = enter_database(oid);

	database->served_at = now->time;
	database->gap = settled >= MANY_PAGES ? 0 : GAP_MILLISECONDS;
	if (settled > 0)
	{
		database->ripe_since = 0;
		database->fruitless_passes = 0;
		return;
	}
	database->gap <<= database->fruitless_passes;
	database->fruitless_passes = Min(database->fruitless_passes + 1, MAX_DOUBLINGS);
}

long
choice_nap(const Forecast *now)
{
	return has_more ? FORECAST_SHORTEST_NAP : now->nap;
}
