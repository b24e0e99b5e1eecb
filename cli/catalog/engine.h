/*
 * engine.h
 *	  What the program knows of the engine: whether it is there, and which tables it
 *	  takes.
 */
#ifndef UPKEEP_CATALOG_ENGINE_H
#define UPKEEP_CATALOG_ENGINE_H

#include "catalog/tables.h"

#define ENGINE_MISSING_HINT                                                                        \
	"Install pg_upkeep and add it to session_preload_libraries, or use --engine=auto."

typedef enum EngineSetting
{
	ENGINE_NOT_LOADED,
	ENGINE_DISABLED,
	ENGINE_ENABLED
} EngineSetting;

/* Reads pg_upkeep.enabled in this session.  A failed query counts as ENGINE_NOT_LOADED. */
extern EngineSetting read_engine_setting(const Server *server, PGconn *connection);

/* Whether the library is loaded in this session, in a release that has the setting. */
extern bool has_engine_setting(const Server *server, PGconn *connection, const char *name);

/* A forecast of the extension's own rule. */
extern bool engine_takes(const Table *table);

/* How many workers the engine could use on so many pages of a table, or 0 for none of its own. */
extern int engine_workers(const Server *server, const Table *table, int64 pages);

#endif
