/*
 * engine_facts.h
 *	  What the program must know about the engine in order to plan its work.
 *
 * Both the extension and the program include this file, so it holds only
 * constants, and includes nothing.
 */
#ifndef UPKEEP_ENGINE_FACTS_H
#define UPKEEP_ENGINE_FACTS_H

/* The name that LOAD and CREATE EXTENSION take, and the prefix of the settings. */
#define UPKEEP_NAME "pg_upkeep"

/* The settings that the program reads or sets. */
#define UPKEEP_ENABLED_SETTING UPKEEP_NAME ".enabled"
#define UPKEEP_MAX_SLOWDOWN_SETTING UPKEEP_NAME ".max_slowdown"
#define UPKEEP_MAX_WAL_RATE_SETTING UPKEEP_NAME ".max_wal_rate"
#define UPKEEP_PREFETCH_SETTING UPKEEP_NAME ".prefetch"
#define UPKEEP_TABLES_VACUUMED_SETTING UPKEEP_NAME ".tables_vacuumed"
#define UPKEEP_WRITE_ONCE_SETTING UPKEEP_NAME ".write_once"

/* The default of pg_upkeep.min_parallel_size. */
#define DEFAULT_MIN_PARALLEL_BYTES (8 * 1024 * 1024)

/*
 * Reusing a dirty buffer forces its WAL to be flushed.  Going once round a ring of this
 * size writes about one WAL segment, and the server flushes each full segment anyway.
 */
#define RING_KILOBYTES_PER_PROCESS (16 * 1024)

/* All rings together take at most shared_buffers divided by this. */
#define RING_SHARE_DIVISOR 8

#endif
