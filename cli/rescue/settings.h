/*
 * settings.h
 *	  The command line of pg_upkeep rescue.
 */
#ifndef UPKEEP_RESCUE_SETTINGS_H
#define UPKEEP_RESCUE_SETTINGS_H

#include "run/limits.h"

typedef enum RemovalKind
{
	REMOVE_SLOT,
	REMOVE_PREPARED,
	REMOVE_SESSION
} RemovalKind;

/* A holder that the user told us to remove. */
typedef struct Removal
{
	RemovalKind kind;
	const char *name;
	int pid; /* of a session */
} Removal;

typedef struct RescueSettings
{
	CommonOptions common;
	Budget budget;	  /* workers may be UNKNOWN */
	int64 target_age; /* or UNKNOWN */
	Limits limits;
	Removal *removals;
	int removal_count;
	bool cancel_autovacuum;
	bool dry_run;
	bool quiet;
	bool verbose;
} RescueSettings;

/* Exits on bad input. */
extern void read_rescue_settings(int argc, char **argv, RescueSettings *settings);

#endif
