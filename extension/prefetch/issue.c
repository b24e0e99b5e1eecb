/*
 * issue.c
 *	  Issues reads at the pace that the device sets.
 *
 * The kernel takes thousands of reads without complaint, and replay's own reads
 * and flushes would wait behind them all.  So only so many are in flight.  That
 * number grows while reads come back quickly, and shrinks when they queue up,
 * which is how any cap on operations or bandwidth shows.
 *
 * While the device keeps up, the processor is the limit, and filler costs it
 * more than another request does.  Then a read that is mostly filler is split.
 */
#include "postgres.h"

#include <unistd.h>

#include "port/pg_bitutils.h"
#include "portability/instr_time.h"
#include "postmaster/interrupt.h"
#include "utils/wait_event.h"

#include "prefetch/files.h"
#include "prefetch/issue.h"
#include "prefetch/status.h"

#define MIN_DEPTH 16
#define MAX_DEPTH 512
#define TARGET_LATENCY 0.020

#define NOTICEABLE_WAIT 0.00005
#define PRESSURE_LASTS_READS 64

#define FIRST_GUESS_SECONDS_PER_READ 0.0002
#define AVERAGED_READS 256

typedef struct Flight
{
	BufferTag last_block;
	double issued_at;
} Flight;

static Flight flights[MAX_DEPTH];
static uint64 issued;
static uint64 completed;
static uint64 merge_until = PRESSURE_LASTS_READS;
static int depth = MIN_DEPTH;
static double seconds_per_read = FIRST_GUESS_SECONDS_PER_READ;

double
prefetch_now(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_DOUBLE(now);
}

/* The kernel does not say when an advised read is done, but reading its last byte waits for it. */
static void
wait_for_oldest(void)
{
	static uint32 wait_event;
	const Flight *oldest = &flights[completed++ % MAX_DEPTH];
	const OpenFile *file = prefetch_data_file(&oldest->last_block);
	ssize_t ignored pg_attribute_unused();
	double start = prefetch_now();
	double end;
	char byte;

	if (wait_event == 0)
		wait_event = WaitEventExtensionNew("UpkeepPrefetchRead");
	pgstat_report_wait_start(wait_event);
	ignored = pread(file->descriptor, &byte, 1, offset_in_file(&oldest->last_block) + BLCKSZ - 1);
	pgstat_report_wait_end();

	end = prefetch_now();
	if (end - start > NOTICEABLE_WAIT)
		merge_until = issued + PRESSURE_LASTS_READS;
	if (end - oldest->issued_at > TARGET_LATENCY)
		depth = Max(depth - 1, MIN_DEPTH);
	else
		depth = Min(depth + 1, MAX_DEPTH);
}

static void
start_read(BufferTag first, int offset, int length)
{
	double start = prefetch_now();
	Flight *flight;

	while (issued - completed >= depth && !ShutdownRequestPending)
		wait_for_oldest();
	if (ShutdownRequestPending)
		return;

	first.blockNum += offset;
	prefetch_file_read(prefetch_data_file(&first), offset_in_file(&first), length * BLCKSZ);
	flight = &flights[issued++ % MAX_DEPTH];
	flight->last_block = first;
	flight->last_block.blockNum += length - 1;
	flight->issued_at = prefetch_now();

	seconds_per_read += (flight->issued_at - start - seconds_per_read) / AVERAGED_READS;
	prefetch_count(READS_ISSUED, 1);
	prefetch_count(DATA_BYTES_READ, length * BLCKSZ);
}

void
prefetch_issue(const PlannedRead *read)
{
	int needed = pg_popcount32(read->needed);
	int run = 0;

	prefetch_count(BLOCKS_REQUESTED, needed);
	if (issued < merge_until || needed * 2 >= read->length)
	{
		start_read(read->first, 0, read->length);
		return;
	}
	for (int offset = 0; offset <= read->length; offset++)
	{
		if (offset < read->length && (read->needed & (1U << offset)))
			run++;
		else if (run > 0)
		{
			start_read(read->first, offset - run, run);
			run = 0;
		}
	}
}

void
prefetch_forget_reads_in_flight(void)
{
	completed = issued;
}

double
prefetch_seconds_per_read(void)
{
	return seconds_per_read;
}
