/*
 * session_usage.c
 *	  Logs, as a session ends, how many clean pages it has dirtied and how much WAL
 *	  it has written.  No statistics view has the first figure.
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "fmgr.h"
#include "storage/ipc.h"

PG_MODULE_MAGIC;

static void
log_usage(int code, Datum unused)
{
	elog(LOG, "session usage: %lld pages dirtied, %llu bytes of WAL",
		 (long long) pgBufferUsage.shared_blks_dirtied, (unsigned long long) pgWalUsage.wal_bytes);
}

void
_PG_init(void)
{
	before_shmem_exit(log_usage, 0);
}
