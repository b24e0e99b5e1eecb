/*
 * compat.c
 *	  What differs between the server versions that the program talks to.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/compat.h"

#define WAL_PAGE_MAGIC_OF_18 0xD118

/* 19 dropped the flag 0x0004, and gave its bit to the next. */
WalPageFlags
wal_page_flags(uint16 page_magic)
{
	if (page_magic > WAL_PAGE_MAGIC_OF_18)
		return (WalPageFlags){.all = 0x0007, .abandons_record = 0x0004};
	return (WalPageFlags){.all = 0x000F, .abandons_record = 0x0008};
}

Features
features_of_version(int version_number)
{
	int major = version_number / 10000;

	return (Features){
		.supported = major >= OLDEST_SERVER_MAJOR,
		.engine = major >= 17 && major <= 19,
		.inherited_statistics = major >= 15,
		.buffer_usage_limit = major >= 16,
		.process_main = major >= 16,
		.full_report = major >= 15,
		.frozen_line = major >= 16,
		.skip_database_stats = major >= 16,
		.only = major >= 18,
		.maintain_privilege = major >= 17,
		.signal_autovacuum_role = major >= 18,
		.transaction_timeout = major >= 17,
		.frozen_page_count = major >= 18,
		.true_backend_ids = major >= 16,
		.last_scan_time = major >= 16,
		.repack = major >= 19,
		.member_limit = major < 19,
		.conflict_detection_slot = major >= 19,
	};
}

void
warn_of_unknown_version(int version_number)
{
	int major = version_number / 10000;

	if (major <= NEWEST_SERVER_MAJOR)
		return;
	pg_log_warning("the server is PostgreSQL %d, and this program only knows %d to %d", major,
				   OLDEST_SERVER_MAJOR, NEWEST_SERVER_MAJOR);
	pg_log_warning_detail("Its limits are taken to be those of %d, which may be wrong.",
						  NEWEST_SERVER_MAJOR);
	pg_log_warning_hint("Install a newer pg_upkeep.");
}
