/*
 * findings.c
 *	  The table of the rules that raise findings.
 *
 * What is unknown is never taken for healthy.  To add a rule, write a function of
 * type Rule, and give it a row here.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "status/rules/findings.h"
#include "status/rules/housekeeping.h"
#include "status/rules/limits.h"
#include "status/rules/replay.h"
#include "status/rules/upkeep.h"

/* When a rule is applied.  The first two are for the report on the whole cluster. */
#define ON_PRIMARY 0x01
#define ON_STANDBY 0x02
#define FOR_ONE_TABLE 0x04

/* A suggested command line leads to the server that was examined, and a standby cannot run it. */
#define CURED_ON_PRIMARY 0x08

/* The gravest come first. */
/* clang-format off */
static const struct
{
	Rule check;
	int flags;
} rules[] = {
	{check_limits,        ON_PRIMARY | ON_STANDBY | CURED_ON_PRIMARY},
	{check_time_left,     ON_PRIMARY | ON_STANDBY | CURED_ON_PRIMARY},
	{check_holders,       ON_PRIMARY | ON_STANDBY | FOR_ONE_TABLE},
	{check_for_damage,    ON_PRIMARY | ON_STANDBY},
	{check_for_unknowns,  ON_PRIMARY | ON_STANDBY | FOR_ONE_TABLE},
	{check_replay,        ON_STANDBY},
	{check_stuck_vacuums, ON_PRIMARY | FOR_ONE_TABLE},
	{check_scheduler,     ON_PRIMARY | FOR_ONE_TABLE},
	{check_freezing,      ON_PRIMARY | FOR_ONE_TABLE},
	{check_dead_rows,     ON_PRIMARY | FOR_ONE_TABLE},
	{check_counters,      ON_PRIMARY | FOR_ONE_TABLE},
	{check_autovacuum,    ON_PRIMARY | FOR_ONE_TABLE},
	{check_waste,         ON_PRIMARY | FOR_ONE_TABLE},
};
/* clang-format on */

static void
refer_to_primary(Finding *finding)
{
	finding->message = format("%s This must be put right on the primary.", finding->message);
	finding->command = NULL;
}

FindingList
find_findings(const Evidence *evidence)
{
	int occasion = evidence->settings->table != NULL   ? FOR_ONE_TABLE :
				   evidence->facts->server->is_standby ? ON_STANDBY :
														 ON_PRIMARY;
	FindingList findings = {0};

	for (int i = 0; i < lengthof(rules); i++)
	{
		int first = findings.count;

		if (rules[i].flags & occasion)
			rules[i].check(evidence, &findings);
		if (occasion == ON_STANDBY && (rules[i].flags & CURED_ON_PRIMARY))
			for (int j = first; j < findings.count; j++)
				refer_to_primary(&findings.items[j]);
	}
	return findings;
}
