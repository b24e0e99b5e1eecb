/*
 * status.h
 *	  pg_upkeep status: status.c reads the command line, watch.c loops,
 *	  gather.c fills in a report, findings.c and advice.c judge it, and screen.c,
 *	  json.c and prometheus.c each print the same report.
 */
#ifndef UPKEEP_STATUS_H
#define UPKEEP_STATUS_H

#include "common/activity.h"
#include "common/holders.h"
#include "common/tables.h"

typedef enum StatusFormat
{
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_PROMETHEUS
} StatusFormat;

typedef struct StatusSettings
{
	CommonOptions common;
	StatusFormat format;
	double sample_seconds;
	double watch_seconds; /* or 0 */
	int top;

	/* Beyond these, there is a finding. */
	int64 max_xid_age;
	int64 max_mxid_age;
	double max_members_percent;
	int64 max_holder_age;
	double max_dead_percent;
	double min_time_left;
	double max_replay_lag;
} StatusSettings;

/* Where the server's counters stood at one moment. */
typedef struct Reading
{
	double at; /* or 0 for none */
	uint32 next_xid;
	uint32 next_mxid;
} Reading;

typedef enum Resource
{
	RESOURCE_XIDS,
	RESOURCE_MULTIXACTS,
	RESOURCE_MEMBERS
} Resource;
#define RESOURCE_COUNT (RESOURCE_MEMBERS + 1)

/* Any figure may be UNKNOWN, and seconds_left also is while nothing is being used up. */
typedef struct Gauge
{
	const char *key;
	const char *title;
	int64 used;
	int64 limit; /* or NO_LIMIT */
	bool is_estimate;
	double per_second;
	double seconds_left;
} Gauge;

/* UNKNOWN throughout for a database that was not read. */
typedef struct DatabaseTotals
{
	int64 overdue_tables; /* old enough for an anti-wraparound autovacuum */
	int64 overdue_pages;  /* that those have left to freeze */
	int64 uncounted_tables;
} DatabaseTotals;

typedef struct ShownVacuum
{
	RunningVacuum vacuum;
	const Table *table; /* or NULL */
	double scan_seconds_left;
} ShownVacuum;

typedef struct Standby
{
	bool is_streaming;
	int64 lag_bytes;
	double lag_seconds;
	const char *recovery_prefetch; /* the server's own, or NULL before it had one */

	/* pg_upkeep's.  The state is NULL if no database has the view. */
	const char *prefetch_state;
	int64 distance_bytes;
	int64 blocks_seen;
	int64 blocks_requested;
	int64 reads_issued;
} Standby;

/* The text is printable.  For advice, the code is the setting's name. */
typedef struct Finding
{
	const char *code;
	const char *message;
	const char *command; /* or NULL */
} Finding;

typedef struct FindingList
{
	Finding *items;
	int count;
} FindingList;

typedef struct TableRanking
{
	const Table **items;
	int count;
} TableRanking;

typedef struct Report
{
	const StatusSettings *settings;
	Server *server;
	const char *error; /* why the report is void, or NULL */
	const char *hint;
	const char *engine; /* "loaded", "loadable", "off" or "unavailable" */

	Ages ages;
	double sample_seconds;
	Gauge gauges[RESOURCE_COUNT];
	DatabaseTotals *totals; /* in step with ages.databases */
	DatabaseTotals total;
	const Database *unread; /* one whose tables are unknown through a failure */
	TableList tables;
	TableRanking oldest;
	TableRanking most_dead;
	HolderList holders;
	ShownVacuum *vacuums;
	int vacuum_count;
	Standby standby;

	FindingList findings;
	FindingList advice;
} Report;

/* Tables smaller than this raise no finding. */
#define NOTABLE_BYTES (8 * 1024 * 1024)

/* Judges and prints a report that is not void, and returns the exit code. */
extern int present_report(Report *report, const char *lead);
extern int watch_server(Server *server, const StatusSettings *settings);

/* Rates are taken since the given reading, or over a short sample if there is none. */
extern Report gather_report(Server *server, const StatusSettings *settings, Reading since);
extern int64 database_members(const Report *report, const Database *database);
extern int64 pages_to_bytes(const Report *report, int64 pages);

extern void add_findings(Report *report);
extern bool is_old_holder(const Report *report, const Holder *holder);
extern void add_advice(Report *report);

extern void print_screen(const Report *report);
extern void print_json(const Report *report);
extern void print_prometheus(const Report *report);

#endif
