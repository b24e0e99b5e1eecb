/*
 * compat.h
 *	  What differs between the server versions that the program talks to.
 */
#ifndef UPKEEP_BASE_COMPAT_H
#define UPKEEP_BASE_COMPAT_H

#define OLDEST_SERVER_MAJOR 14
#define NEWEST_SERVER_MAJOR 19

/* fmtIdEnc came with 17.3.  Before it, fmtId always quoted byte by byte, which is what we need. */
#if PG_VERSION_NUM < 170003
#define fmtIdEnc(name, encoding) fmtId(name)
#endif

/* 19 has dropped this encoding and leaves its number unused, but an older server may have it. */
#if PG_VERSION_NUM >= 190000
#define PG_MULE_INTERNAL PG_UNUSED_1
#endif

typedef struct Features
{
	bool supported;
	bool engine;			 /* the extension exists for this version */
	bool buffer_usage_limit; /* options of VACUUM */
	bool process_main;
	bool full_report; /* VERBOSE gives one report for each table, with its WAL */
	bool frozen_line; /* that has a line on freezing */
	bool skip_database_stats;
	bool only; /* ONLY exists, and without it inheritance children are included */
	bool maintain_privilege;
	bool signal_autovacuum_role;
	bool transaction_timeout;
	bool frozen_page_count;		  /* pg_class.relallfrozen */
	bool inherited_statistics;	  /* pg_stats_ext.inherited */
	bool true_backend_ids;		  /* pg_stat_get_backend_idset gives the N of pg_temp_N */
	bool last_scan_time;		  /* pg_stat_get_lastscan */
	bool repack;				  /* REPACK (CONCURRENTLY) */
	bool member_limit;			  /* the offsets of multixact members have only 32 bits */
	bool conflict_detection_slot; /* the server keeps a slot for retain_dead_tuples */
} Features;

/* The flags in the header of a WAL page.  A segment may be of another major than this program. */
typedef struct WalPageFlags
{
	uint16 all;
	uint16 abandons_record; /* XLP_FIRST_IS_OVERWRITE_CONTRECORD */
} WalPageFlags;

extern WalPageFlags wal_page_flags(uint16 page_magic);

extern Features features_of_version(int version_number);

/* The program treats a newer major version like the newest that it knows, which may be wrong. */
extern void warn_of_unknown_version(int version_number);

#endif
