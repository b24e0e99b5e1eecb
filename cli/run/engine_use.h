/*
 * engine_use.h
 *	  Finds out whether the engine really ran.
 */
#ifndef UPKEEP_RUN_ENGINE_USE_H
#define UPKEEP_RUN_ENGINE_USE_H

#include "client/server.h"

/* What all the sessions of a run have shown. */
typedef struct EngineUse
{
	bool was_seen;
	bool may_be_missing;  /* some session could not tell us */
	bool was_interrupted; /* a statement failed or was cancelled, so its table was not counted */
} EngineUse;

/* Returns the session's count of the engine's tables so far, or UNKNOWN. */
extern int64 begin_watching_engine(EngineUse *use, const Server *server, PGconn *connection,
								   bool has_own_backend);

/* Call this after each statement, with the count from the session's beginning. */
extern void look_for_engine(EngineUse *use, const Server *server, PGconn *connection, int64 count);

/* Call this instead if the statement failed or was canceled, as its table was not counted. */
extern void miss_engine_count(EngineUse *use);

/* A sentence for the end of a run that was meant to use the engine. */
extern const char *describe_engine_use(const EngineUse *use);

#endif
