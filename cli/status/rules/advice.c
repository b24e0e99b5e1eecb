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
#include "status/rules/commands.h"

#define DEFAULT_RING_KILOBYTES 2048
#define LARGE_TABLE_BYTES (INT64CONST(1024) * 1024 * 1024)

/* A standby that is less than one WAL segment behind counts as keeping up. */
#define NOTABLE_LAG_BYTES (16 * 1024 * 1024)

static bool
has_large_table(const Facts *facts)
{
	for (int i = 0; i < facts->tables.count; i++)
		if (pages_to_bytes(facts, table_pages(&facts->tables.items[i])) >= LARGE_TABLE_BYTES)
			return true;
	return false;
}

/* A small ring forces flushes of WAL, which cost nothing without fsync.  The engine has its own. */
static void
check_ring(const Evidence *evidence, FindingList *advice)
{
	const Facts *facts = evidence->facts;
	double kilobytes = parameter_number(&facts->parameters, "vacuum_buffer_usage_limit");

	if (kilobytes > 0 && kilobytes <= DEFAULT_RING_KILOBYTES && !facts->server->is_standby &&
		parameter_is(&facts->parameters, "fsync", "on") && facts->engine != AVAILABILITY_LOADED &&
		has_large_table(facts))
		add_finding(advice, "vacuum_buffer_usage_limit",
					format("vacuum_buffer_usage_limit is %s. With so small a ring, stock VACUUM of "
						   "a large table keeps waiting for WAL to be flushed.",
						   format_bytes(kilobytes * 1024)),
					setting_command(facts, "vacuum_buffer_usage_limit", "'16MB'"));
}

/* Reading ahead helps only a standby that is behind for no other cause. */
static void
check_prefetch(const Evidence *evidence, FindingList *advice)
{
	const Facts *facts = evidence->facts;
	const Replay *replay = &evidence->diagnoses->replay;

	if (facts->server->is_standby && facts->server->features.engine &&
		strcmp(replay->diagnosis.cause, "slow") == 0 && replay->lag_bytes >= NOTABLE_LAG_BYTES &&
		!parameter_is(&facts->parameters, UPKEEP_PREFETCH_SETTING, "on"))
		add_finding(
			advice, UPKEEP_PREFETCH_SETTING,
			"Replay is behind, and nothing reads far ahead of it. If it waits for the disk, "
			"add pg_upkeep to shared_preload_libraries, set pg_upkeep.prefetch = on, and "
			"restart.",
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
