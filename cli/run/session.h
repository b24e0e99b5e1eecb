/*
 * session.h
 *	  Sets up the connections that run VACUUM: timeouts, poolers and the engine.
 */
#ifndef UPKEEP_RUN_SESSION_H
#define UPKEEP_RUN_SESSION_H

#include "catalog/database.h"

#define MAX_SESSION_SETTINGS 32

/* What every working session of one run gets. */
typedef struct SessionPlan
{
	bool is_pooled; /* settings do not hold, so none are made */
	bool uses_engine;
	bool skips_locked;		  /* then only a warning tells a skipped table from a finished one */
	const char *limit_option; /* one that a session without our settings would ignore, or NULL */
	bool needs_pacing;		  /* each session must have pg_upkeep.max_slowdown */
	const char *stock_note;	  /* for the end of a sentence: why stock will run, or empty */
	const char *names[MAX_SESSION_SETTINGS];
	const char *values[MAX_SESSION_SETTINGS]; /* SQL expressions of type text */
	int count;

	/* Each database has a pool of its own, with a mode of its own. */
	SimpleOidList session_pools;
	SimpleOidList transaction_pools;
} SessionPlan;

/* Exits if the server is a standby, or if --engine cannot be obeyed. */
extern SessionPlan plan_sessions(Server *server, bool skips_locked);

/* Exits if an option that was given cannot be obeyed behind a transaction pooler. */
extern void require_own_sessions(const SessionPlan *plan, const char *option);

/* A setting that the server does not have is passed over. */
extern void add_session_setting(SessionPlan *plan, const char *name, const char *value);

/* The value is worked out in each session, as a database may have settings of its own. */
extern void add_derived_setting(SessionPlan *plan, const char *name, const char *expression);

/* Also gives the backend's process ID, or 0 behind a transaction pooler. */
extern Dialed open_session(Server *server, SessionPlan *plan, const Database *database,
						   Patience patience, int *pid);

#endif
