/*
 * compat.h
 *	  Every difference between the supported major versions.
 */
#ifndef UPKEEP_COMPAT_H
#define UPKEEP_COMPAT_H

#include "fmgr.h"

#if PG_VERSION_NUM < 170000 || PG_VERSION_NUM >= 190000
#error "pg_upkeep needs PostgreSQL 17 or 18"
#endif

#if PG_VERSION_NUM >= 180000
#define UPKEEP_MODULE_MAGIC PG_MODULE_MAGIC_EXT(.name = "pg_upkeep", .version = UPKEEP_VERSION)
#else
#define UPKEEP_MODULE_MAGIC PG_MODULE_MAGIC
#endif

#endif
