/*
 * settings.h
 *	  The command line of pg_upkeep status.
 */
#ifndef UPKEEP_STATUS_SETTINGS_H
#define UPKEEP_STATUS_SETTINGS_H

#include "client/options.h"

/* A monitoring check must end soon, so it waits only briefly for a free connection. */
#define STATUS_SECONDS_FOR_ROOM 1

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
	const char *table; /* as it was typed, or NULL for the whole cluster */
	bool cluster;	   /* report on every node */
	double time_limit; /* for one report on them, with the sample */

	/* The thresholds.  Passing one of them is a finding. */
	int64 max_xid_age;
	int64 max_mxid_age;
	double max_members_percent;
	int64 max_holder_age;
	double max_holder_time;
	double max_dead_percent;
	double min_time_left;
	double max_replay_lag;
	int64 max_waste; /* in bytes, or UNKNOWN for no limit */
} StatusSettings;

/* Exits on bad input. */
extern void read_status_settings(int argc, char **argv, StatusSettings *settings);

#endif
