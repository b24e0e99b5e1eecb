/*
 * settings.h
 *	  The settings of the VACUUM statement and the engine.
 */
#ifndef UPKEEP_SETTINGS_H
#define UPKEEP_SETTINGS_H

extern bool upkeep_enabled;
extern int upkeep_min_parallel_size; /* blocks */
extern bool upkeep_write_once;
extern bool upkeep_share_indexes;
extern int upkeep_max_wal_rate;	   /* kB a second; 0 is no limit */
extern int upkeep_max_replica_lag; /* kB; 0 is no limit */
extern int upkeep_max_slowdown;	   /* percent; 0 is no limit; read as each table begins */
extern int upkeep_wal_compression; /* a WalCompression */
extern int upkeep_tables_vacuumed; /* by the engine, in this process; read-only to SQL */

extern void settings_define(void);

#endif
