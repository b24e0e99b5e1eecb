/*
 * compression.c
 *	  Compresses a process's page images for as long as it has had to wait for WAL.
 *
 * Compression trades processor time for bytes, which pays only where bytes are the
 * limit.  So a process earns credit by waiting for WAL, and spends it by working.  It
 * starts to compress once it has waited clearly longer than it has worked, and goes
 * on while it still waits half as long as it works.  On a fast disk a process waits
 * too, but less than that, and another can use its core meanwhile.  When the brake
 * pauses any process, bytes are the limit for all, and all start at once.
 *
 * The server does not say how long a process has waited for WAL.  So a wait is taken
 * to be a stall between two pages, in which the process slept and WAL was flushed.
 *
 * The server compresses as this process's own copy of wal_compression says.  Each
 * record names its method, so the copy may change at any time.  After an error the
 * server puts the session's value back: see throttle.c.
 */
#include "postgres.h"

#include <sys/resource.h>

#include "access/xlog.h"
#include "executor/instrument.h"

#include "settings.h"
#include "throttle/compression.h"

/* No page takes this long to vacuum. */
#define STALL_MICROSECONDS 500

/* Waits come in bursts, as when a whole segment is flushed, and credit must bridge those. */
#define START_CREDIT_MICROSECONDS 50000
#define MAX_CREDIT_MICROSECONDS 250000

static int64
now_in_microseconds(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return (int64) INSTR_TIME_GET_MICROSEC(now);
}

static long
count_sleeps(void)
{
	struct rusage usage;

	return getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_nvcsw : 0;
}

void
compression_stop(Compression *compression)
{
	if (!compression->is_on)
		return;
	compression->is_on = false;
	wal_compression = compression->server_method;
	*compression->images += pgWalUsage.wal_fpi - compression->images_at_start;
}

static void
start(Compression *compression)
{
	if (compression->is_on)
		return;
	compression->is_on = true;
	wal_compression = compression->method;
	compression->images_at_start = pgWalUsage.wal_fpi;
}

/* Only zstd gives fewer bytes than every other method, so only it replaces the server's. */
static bool
improves_on_server(int method)
{
	if (wal_compression == WAL_COMPRESSION_NONE)
		return method != WAL_COMPRESSION_NONE;
	return method == WAL_COMPRESSION_ZSTD && wal_compression != WAL_COMPRESSION_ZSTD;
}

void
compression_begin(Compression *compression, int64 *images)
{
	*compression = (Compression){
		.method = improves_on_server(upkeep_wal_compression) ? upkeep_wal_compression :
															   WAL_COMPRESSION_NONE,
		.server_method = wal_compression,
		.images = images,
	};
	compression_skip_interval(compression);
}

void
compression_skip_interval(Compression *compression)
{
	if (compression->method == WAL_COMPRESSION_NONE)
		return;
	compression->polled_at = now_in_microseconds();
	compression->flushed = GetFlushRecPtr(NULL);
}

/* A process that the kernel merely set aside for another has not slept. */
static bool
waited_for_wal(Compression *compression, XLogRecPtr flushed_before)
{
	long sleeps_before = compression->sleeps;

	compression->sleeps = count_sleeps();
	return compression->sleeps != sleeps_before && compression->flushed != flushed_before;
}

void
compression_poll(Compression *compression, uint32 brake_pauses, bool may_have_paused)
{
	int64 polled_before = compression->polled_at;
	XLogRecPtr flushed_before = compression->flushed;
	int64 elapsed;

	if (compression->method == WAL_COMPRESSION_NONE)
		return;

	compression_skip_interval(compression);
	elapsed = compression->polled_at - polled_before;
	if (!waited_for_wal(compression, flushed_before) || elapsed < STALL_MICROSECONDS)
		compression->credit -= compression->is_on ? elapsed / 2 : elapsed;
	else if (!may_have_paused)
		compression->credit += elapsed;

	if (brake_pauses != compression->brake_pauses)
		compression->credit = Max(compression->credit, START_CREDIT_MICROSECONDS);
	compression->brake_pauses = brake_pauses;

	compression->credit = Max(Min(compression->credit, MAX_CREDIT_MICROSECONDS), 0);
	if (compression->credit >= START_CREDIT_MICROSECONDS)
		start(compression);
	else if (compression->credit == 0)
		compression_stop(compression);
}
