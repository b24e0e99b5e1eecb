/*
 * limits.c
 *	  The rules about the cluster as a whole: how near it is to the limits that stop
 *	  writes, and what of that is unknown.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/rules/commands.h"
#include "status/rules/limits.h"

/* The highest age that a command could lower. */
static int64
curable_age(const Facts *facts, Resource resource)
{
	int64 highest = 0;

	for (int i = 0; i < facts->ages.database_count; i++)
	{
		const Database *database = &facts->ages.databases[i];

		if (!database->is_invalid && !must_await_autovacuum(facts->server, &facts->ages, database))
			highest =
				Max(highest, resource == RESOURCE_XIDS ? database->xid_age : database->mxid_age);
	}
	return highest;
}

/* The command sets a target age unless rescue's own is sure to be below the threshold. */
static const char *
rescue_command(const Evidence *evidence, int64 threshold)
{
	const char *command = "rescue";

	if (threshold <= OLDEST_DEFAULT_TARGET)
		command = format("rescue --target-age=%lld", (long long) threshold / 2);
	return suggest_command(evidence->facts->server->options, command, NULL);
}

static void
check_age(const Evidence *evidence, FindingList *findings, Resource resource)
{
	const Server *server = evidence->facts->server;
	bool is_xid = resource == RESOURCE_XIDS;
	int64 age = curable_age(evidence->facts, resource);
	int64 threshold = is_xid ? evidence->settings->max_xid_age : evidence->settings->max_mxid_age;
	int64 due_at = is_xid ? server->freeze_max_age : server->multixact_freeze_max_age;
	const char *early = age > due_at ?
							"" :
							format(" Autovacuum will only act at %s (autovacuum_%sfreeze_max_age).",
								   format_count(due_at), is_xid ? "" : "multixact_");

	if (age > threshold)
		add_finding(findings, is_xid ? "xid_age" : "multixact_age",
					format("The %s age is %s, %s of the limit.%s " RESCUE_WARNING,
						   is_xid ? "XID" : "multixact", format_count(age),
						   format_percent(age, STOP_AGE), early),
					rescue_command(evidence, threshold));
}

void
check_limits(const Evidence *evidence, FindingList *findings)
{
	const Facts *facts = evidence->facts;
	const char *rescue = suggest_command(facts->server->options, "rescue", NULL);
	const Ages *ages = &facts->ages;

	if (are_writes_refused(ages))
	{
		add_finding(findings, "writes_refused", describe_refusal_of_writes(ages), rescue);
		return;
	}
	check_age(evidence, findings, RESOURCE_XIDS);
	check_age(evidence, findings, RESOURCE_MULTIXACTS);
	if (ages->member_limit != NO_LIMIT &&
		ages->members > ages->member_limit * evidence->settings->max_members_percent / 100)
		add_finding(findings, "members",
					format("Multixact member space is %s%s full.",
						   ages->members_estimated ? "about " : "",
						   format_members(ages, ages->members)),
					rescue);
}

/* A fast rate is no danger until autovacuum is due, since it will lower the age in good time. */
void
check_time_left(const Evidence *evidence, FindingList *findings)
{
	const Facts *facts = evidence->facts;
	const int64 due_at[RESOURCE_COUNT] = {
		[RESOURCE_XIDS] = facts->server->freeze_max_age,
		[RESOURCE_MULTIXACTS] = facts->server->multixact_freeze_max_age,
		[RESOURCE_MEMBERS] = members_due(&facts->ages),
	};

	for (int i = 0; i < RESOURCE_COUNT; i++)
	{
		const Gauge *gauge = &evidence->figures->gauges[i];
		int64 used = i == RESOURCE_MEMBERS ? gauge->used : curable_age(facts, i);

		if (gauge->seconds_left > 0 && gauge->seconds_left < evidence->settings->min_time_left &&
			used > Min(due_at[i], gauge->limit / 2))
			add_finding(findings, "time_left",
						format("%s run out in %s at the present rate, with up to %s to freeze.",
							   gauge->title, format_duration(gauge->seconds_left),
							   format_pages(facts->server, evidence->figures->total.overdue_pages)),
						suggest_command(facts->server->options, "rescue", NULL));
	}
}

void
check_for_damage(const Evidence *evidence, FindingList *findings)
{
	const Facts *facts = evidence->facts;
	const char *where = NULL;

	for (const Table *table = facts->tables.items;
		 table < facts->tables.items + facts->tables.count; table++)
		if (Min(table->heap.xid_age, table->toast.xid_age) < 0 ||
			Min(table->heap.mxid_age, table->toast.mxid_age) < 0)
			where = format("Table %s", shown_table_name(table));
	for (int i = 0; i < facts->ages.database_count; i++)
	{
		const Database *database = &facts->ages.databases[i];

		if (!database->is_invalid && (database->xid_age < 0 || database->mxid_age < 0))
			where = format("Database %s", shown_identifier(database->name));
	}
	if (where != NULL)
		add_finding(findings, "negative_age",
					format("%s has a negative age. The catalog is damaged or has wrapped around, "
						   "and the cluster's age cannot advance.",
						   where),
					NULL);
}

void
check_for_unknowns(const Evidence *evidence, FindingList *findings)
{
	const Facts *facts = evidence->facts;

	if (is_member_space_unknown(&facts->ages))
		add_finding(findings, "members_unknown",
					"It is unknown how full multixact member space is.", NULL);
	if (facts->unread != NULL)
		add_finding(findings, "tables_unknown",
					format("The state of the tables in database %s is unknown.",
						   shown_identifier(facts->unread->name)),
					NULL);
}
