/*
 * findings.c
 *	  The rules that judge the facts against the thresholds.
 *
 * What is unknown is never taken for healthy.  To add a rule, write a function of
 * type Rule, and list it in the table at the end.
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/rules/findings.h"

#define RESCUE_WARNING "rescue is not throttled, and competes with your queries."

static void
add_finding(FindingList *findings, const char *code, const char *message, const char *command)
{
	*append_item(findings->items, findings->count) = (Finding){code, message, command};
}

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

static void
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
static void
check_time_left(const Evidence *evidence, FindingList *findings)
{
	const Facts *facts = evidence->facts;
	const int64 due_at[RESOURCE_COUNT] = {
		[RESOURCE_XIDS] = facts->server->freeze_max_age,
		[RESOURCE_MULTIXACTS] = facts->server->multixact_freeze_max_age,
		[RESOURCE_MEMBERS] = MEMBERS_DUE,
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

static int
count_old_holders(const Evidence *evidence)
{
	const Facts *facts = evidence->facts;
	int count = 0;

	for (int i = 0; i < facts->holders.count; i++)
		count += is_old_holder(evidence->settings, &facts->holders.items[i]);
	return count;
}

static void
check_holders(const Evidence *evidence, FindingList *findings)
{
	int count = count_old_holders(evidence);

	if (count > 0)
		add_finding(findings, "horizon_held",
					format("VACUUM is held back by %s of the horizon. Deal with %s first.",
						   format_counted(count, "old holder"), count == 1 ? "it" : "them"),
					NULL);
	if (evidence->facts->holders.is_incomplete)
		add_finding(findings, "holders_unknown", "It is unknown what holds the horizon.", NULL);
}

bool
is_old_holder(const StatusSettings *settings, const Holder *holder)
{
	return holder->xid_age > settings->max_holder_age ||
		   holder->mxid_age > settings->max_holder_age;
}

static void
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

static bool
is_undecoded(const char *name, const char *shown)
{
	return !pg_is_ascii(name) && strcmp(name, shown) == 0;
}

/* --table takes a name in UTF-8 or in the database's own bytes, but not a mixture of the two. */
static const char *
typed_table_name(const Table *table)
{
	bool is_raw = is_undecoded(table->schema, table->shown_schema) ||
				  is_undecoded(table->name, table->shown_name);

	return format("%s.%s", sql_identifier(is_raw ? table->schema : table->shown_schema),
				  sql_identifier(is_raw ? table->name : table->shown_name));
}

/*
 * Returns NULL if an old holder would keep VACUUM from removing the dead rows.  A
 * temporary table does not: it only holds back its database's age.
 */
static const char *
vacuum_command(const Evidence *evidence, const Table *table)
{
	const Facts *facts = evidence->facts;

	for (int i = 0; i < facts->holders.count; i++)
		if (holder_age_for(&facts->holders.items[i], table->database->name, table->is_catalog,
						   false) > 0 &&
			is_old_holder(evidence->settings, &facts->holders.items[i]))
			return NULL;
	return format("%s -t %s",
				  suggest_command(facts->server->options, "vacuum",
								  route_name(facts->server, table->database->name)),
				  shell_word(typed_table_name(table)));
}

static void
check_dead_rows(const Evidence *evidence, FindingList *findings)
{
	const Facts *facts = evidence->facts;
	const Table *worst = NULL;
	int count = 0;

	/* A standby keeps no counters. */
	if (facts->server->is_standby)
		return;
	for (int i = 0; i < facts->tables.count; i++)
	{
		const Table *table = &facts->tables.items[i];
		int64 dead = table_dead_pages(table);

		if (pages_to_bytes(facts, table_pages(table)) < NOTABLE_BYTES ||
			dead * 100 <= table_pages(table) * evidence->settings->max_dead_percent)
			continue;
		count++;
		if (count == 1 || dead > table_dead_pages(worst))
			worst = table;
	}
	if (worst != NULL)
		add_finding(
			findings, "dead_rows",
			format("%s is %s dead rows%s.", shown_table_name(worst),
				   format_percent(table_dead_pages(worst), table_pages(worst)),
				   count > 1 ? format(", the worst of %s", format_counted(count, "table")) : ""),
			vacuum_command(evidence, worst));
}

static void
check_counters(const Evidence *evidence, FindingList *findings)
{
	const Facts *facts = evidence->facts;

	if (facts->server->is_standby)
		return;
	for (int i = 0; i < facts->ages.database_count; i++)
	{
		const char *name = facts->ages.databases[i].name;

		if (evidence->figures->totals[i].uncounted_tables > 0)
			add_finding(
				findings, "counters_missing",
				format("The dead rows of %s in database %s are unknown, to autovacuum too. "
					   "A crash, a failover or a reset empties the counters.",
					   format_counted(evidence->figures->totals[i].uncounted_tables, "large table"),
					   shown_identifier(name)),
				suggest_command(facts->server->options, "vacuum --analyze-only",
								route_name(facts->server, name)));
	}
}

static void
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

static void
check_replay_lag(const Evidence *evidence, FindingList *findings)
{
	const Facts *facts = evidence->facts;
	const Standby *standby = &facts->standby;

	if (facts->server->is_standby && standby->lag_seconds > evidence->settings->max_replay_lag)
		add_finding(findings, "replay_lag",
					format("Replay is %s behind.", format_duration(standby->lag_seconds)), NULL);
}

/* The gravest come first. */
static const Rule rules[] = {
	check_limits,		check_time_left, check_holders,	 check_for_damage,
	check_for_unknowns, check_dead_rows, check_counters, check_replay_lag,
};

/* A suggested command line leads to the server that was examined, and a standby cannot run it. */
static void
refer_to_primary(Finding *finding)
{
	if (finding->command == NULL)
		return;
	finding->message = format("%s This must be put right on the primary.", finding->message);
	finding->command = NULL;
}

FindingList
find_findings(const Evidence *evidence)
{
	FindingList findings = {0};

	for (int i = 0; i < lengthof(rules); i++)
		rules[i](evidence, &findings);
	for (int i = 0; i < findings.count && evidence->facts->server->is_standby; i++)
		refer_to_primary(&findings.items[i]);
	return findings;
}
