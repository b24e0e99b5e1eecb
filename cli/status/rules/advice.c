/*
 * advice.c
 *	  Points out settings that cost this server dearly.
 *
 * Each piece of advice rests on a benchmark, which docs/status.md names, and is
 * only given to a server in that benchmark's situation.  Advice is not a finding,
 * and does not change the exit code.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "base/units.h"
#include "engine_facts.h"
#include "status/rules/advice.h"

#define DEFAULT_RING_KILOBYTES 2048

static void
advise(FindingList *advice, const char *setting, const char *message, const char *command)
{
	*append_item(advice->items, advice->count) = (Finding){setting, message, command};
}

/* A small ring forces flushes of WAL, but without fsync they cost nothing. */
static void
check_ring(const Evidence *evidence, FindingList *advice)
{
	int64 kilobytes = evidence->facts->ring_kilobytes;

	if (does_ring_matter(evidence->facts) && kilobytes > 0 && kilobytes <= DEFAULT_RING_KILOBYTES &&
		evidence->facts->has_fsync)
		advise(advice, "vacuum_buffer_usage_limit",
			   format("vacuum_buffer_usage_limit is %s. With so small a ring, stock VACUUM of a "
					  "large table keeps waiting for WAL to be flushed.",
					  format_bytes(kilobytes * 1024.0)),
			   "ALTER SYSTEM SET vacuum_buffer_usage_limit = '16MB'; SELECT pg_reload_conf();");
}

static void
check_prefetch(const Evidence *evidence, FindingList *advice)
{
	if (!does_prefetch_matter(evidence->facts) || !evidence->facts->lacks_prefetcher)
		return;
	advise(advice, UPKEEP_PREFETCH_SETTING,
		   "Replay is behind, and nothing reads far ahead of it. If it waits for the disk, add "
		   "pg_upkeep to shared_preload_libraries, set pg_upkeep.prefetch = on, and restart.",
		   NULL);
}

static const Rule rules[] = {check_ring, check_prefetch};

FindingList
find_advice(const Evidence *evidence)
{
	FindingList advice = {0};

	for (int i = 0; i < lengthof(rules); i++)
		rules[i](evidence, &advice);
	return advice;
}
