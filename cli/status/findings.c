/*
 * findings.c
 *	  Judges the report against the thresholds, gravest first.  What is unknown is
 *	  never taken for healthy.
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "common/quote.h"
#include "common/scratch.h"
#include "common/units.h"
#include "status/status.h"

static void
add_finding(Report *report, const char *code, const char *message, const char *command)
{
	/* Our command line would lead back to the standby. */
	if (report->server->is_standby && command != NULL)
	{
		message = format("%s This must be put right on the primary.", message);
		command = NULL;
	}
	*append_item(report->findings.items, report->findings.count) =
		(Finding){code, message, command};
}

/* Under its default target, rescue would see nothing to do. */
static const char *
rescue_command(const Report *report, int64 age, int64 threshold)
{
	const char *command = "rescue";

	if (age <= OLDEST_DEFAULT_TARGET)
		command = format("rescue --target-age=%lld", (long long) threshold / 2);
	return suggest_command(report->server->options, command, NULL);
}

static void
check_limits(Report *report)
{
	const StatusSettings *settings = report->settings;
	const char *rescue = suggest_command(report->server->options, "rescue", NULL);
	const Ages *ages = &report->ages;

	if (exhausted_resource(ages) != NULL)
	{
		add_finding(
			report, "writes_refused",
			format("Writes are refused: the server is out of %s.", exhausted_resource(ages)),
			rescue);
		return;
	}
	if (ages->xid_age > settings->max_xid_age)
		add_finding(report, "xid_age",
					format("The XID age is %s, %s of the limit.", format_count(ages->xid_age),
						   format_percent(ages->xid_age, STOP_AGE)),
					rescue_command(report, ages->xid_age, settings->max_xid_age));
	if (ages->mxid_age > settings->max_mxid_age)
		add_finding(report, "multixact_age",
					format("The multixact age is %s, %s of the limit.",
						   format_count(ages->mxid_age), format_percent(ages->mxid_age, STOP_AGE)),
					rescue_command(report, ages->mxid_age, settings->max_mxid_age));
	if (ages->member_limit != NO_LIMIT &&
		ages->members > ages->member_limit * settings->max_members_percent / 100)
		add_finding(report, "members",
					format("Multixact member space is %s%s full.",
						   ages->members_estimated ? "about " : "",
						   format_members(ages, ages->members)),
					rescue);
}

/* Until autovacuum is due, a fast rate is no danger: it starts the count again in good time. */
static void
check_time_left(Report *report)
{
	const int64 due_at[RESOURCE_COUNT] = {
		[RESOURCE_XIDS] = report->server->freeze_max_age,
		[RESOURCE_MULTIXACTS] = report->server->multixact_freeze_max_age,
		[RESOURCE_MEMBERS] = MEMBERS_DUE,
	};

	for (int i = 0; i < RESOURCE_COUNT; i++)
	{
		const Gauge *gauge = &report->gauges[i];

		if (gauge->seconds_left > 0 && gauge->seconds_left < report->settings->min_time_left &&
			gauge->used > Min(due_at[i], gauge->limit / 2))
			add_finding(report, "time_left",
						format("%s run out in %s at the present rate, with up to %s to freeze.",
							   gauge->title, format_duration(gauge->seconds_left),
							   format_bytes(pages_to_bytes(report, report->total.overdue_pages))),
						suggest_command(report->server->options, "rescue", NULL));
	}
}

static int
count_old_holders(const Report *report)
{
	int count = 0;

	for (int i = 0; i < report->holders.count; i++)
		count += is_old_holder(report, &report->holders.items[i]);
	return count;
}

static void
check_holders(Report *report)
{
	int count = count_old_holders(report);

	if (count > 0)
		add_finding(report, "horizon_held",
					format("VACUUM is held back by %s of the horizon. Deal with %s first.",
						   format_counted(count, "old holder"), count == 1 ? "it" : "them"),
					NULL);
	if (report->holders.is_incomplete)
		add_finding(report, "holders_unknown", "It is unknown what holds the horizon.", NULL);
}

bool
is_old_holder(const Report *report, const Holder *holder)
{
	return holder->xid_age > report->settings->max_holder_age ||
		   holder->mxid_age > report->settings->max_holder_age;
}

static void
check_for_damage(Report *report)
{
	const char *where = NULL;

	for (const Table *table = report->tables.items;
		 table < report->tables.items + report->tables.count; table++)
		if (Min(table->heap.xid_age, table->toast.xid_age) < 0 ||
			Min(table->heap.mxid_age, table->toast.mxid_age) < 0)
			where = format("Table %s", shown_table_name(table));
	for (int i = 0; i < report->ages.database_count; i++)
	{
		const Database *database = &report->ages.databases[i];

		if (!database->is_invalid && (database->xid_age < 0 || database->mxid_age < 0))
			where = format("Database %s", shown_identifier(database->name));
	}
	if (where != NULL)
		add_finding(report, "negative_age",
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

/* --table takes UTF-8 or the database's own bytes, but not one for each part. */
static const char *
typed_table_name(const Table *table)
{
	bool is_raw = is_undecoded(table->schema, table->shown_schema) ||
				  is_undecoded(table->name, table->shown_name);

	return format("%s.%s", sql_identifier(is_raw ? table->schema : table->shown_schema),
				  sql_identifier(is_raw ? table->name : table->shown_name));
}

/* A temporary table holds only its database's age.  Any other holder keeps dead rows too. */
static const char *
vacuum_command(const Report *report, const Table *table)
{
	for (int i = 0; i < report->holders.count; i++)
		if (report->holders.items[i].kind < HOLDER_TEMPORARY &&
			is_old_holder(report, &report->holders.items[i]))
			return NULL;
	return format("%s -t %s",
				  suggest_command(report->server->options, "vacuum",
								  route_name(report->server, table->database->name)),
				  shell_word(typed_table_name(table)));
}

static void
check_dead_rows(Report *report)
{
	const Table *worst = NULL;
	int count = 0;

	for (int i = 0; i < report->tables.count; i++)
	{
		const Table *table = &report->tables.items[i];
		int64 dead = table_dead_pages(table);

		if (pages_to_bytes(report, table_pages(table)) < NOTABLE_BYTES ||
			dead * 100 <= table_pages(table) * report->settings->max_dead_percent)
			continue;
		count++;
		if (count == 1 || dead > table_dead_pages(worst))
			worst = table;
	}
	if (worst != NULL)
		add_finding(
			report, "dead_rows",
			format("%s is %s dead rows%s.", shown_table_name(worst),
				   format_percent(table_dead_pages(worst), table_pages(worst)),
				   count > 1 ? format(", the worst of %s", format_counted(count, "table")) : ""),
			vacuum_command(report, worst));
}

static void
check_counters(Report *report)
{
	for (int i = 0; i < report->ages.database_count; i++)
	{
		const char *name = report->ages.databases[i].name;

		if (report->totals[i].uncounted_tables > 0)
			add_finding(report, "counters_missing",
						format("The dead rows of %s in database %s are unknown, to autovacuum too. "
							   "A crash, a failover or a reset empties the counters.",
							   format_counted(report->totals[i].uncounted_tables, "large table"),
							   shown_identifier(name)),
						suggest_command(report->server->options, "vacuum --analyze-only",
										route_name(report->server, name)));
	}
}

void
add_findings(Report *report)
{
	check_limits(report);
	check_time_left(report);
	check_holders(report);
	check_for_damage(report);
	if (is_member_space_unknown(&report->ages))
		add_finding(report, "members_unknown", "It is unknown how full multixact member space is.",
					NULL);
	if (report->unread != NULL)
		add_finding(report, "tables_unknown",
					format("The state of the tables in database %s is unknown.",
						   shown_identifier(report->unread->name)),
					NULL);

	/* A standby keeps no counters. */
	if (!report->server->is_standby)
	{
		check_dead_rows(report);
		check_counters(report);
	}
	else if (report->standby.lag_seconds > report->settings->max_replay_lag)
		add_finding(report, "replay_lag",
					format("Replay is %s behind.", format_duration(report->standby.lag_seconds)),
					NULL);
}
