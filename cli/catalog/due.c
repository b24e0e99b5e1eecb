/*
 * due.c
 *	  Whether a table is due for a vacuum or an analysis by autovacuum's rule.
 *
 * The server does not show what autovacuum has decided, so we work it out from the
 * same settings, storage parameters and counters.  A setting that the server lacks,
 * such as autovacuum_vacuum_max_threshold before PostgreSQL 18, is switched off.
 */
#include "postgres_fe.h"

#include <math.h>

#include "catalog/pg_statistic_d.h"

#include "base/scratch.h"
#include "base/units.h"
#include "catalog/due.h"
#include "client/query.h"
#include "client/rows.h"

typedef enum Parameter
{
	FREEZE_MAX_AGE,
	MULTIXACT_FREEZE_MAX_AGE,
	VACUUM_THRESHOLD,
	VACUUM_SCALE_FACTOR,
	VACUUM_MAX_THRESHOLD,
	INSERT_THRESHOLD,
	INSERT_SCALE_FACTOR,
	ANALYZE_THRESHOLD,
	ANALYZE_SCALE_FACTOR,
	PARAMETERS
} Parameter;

/* Each is the name of a setting, and of the storage parameter that replaces it. */
static const struct
{
	const char *name;
	bool is_whole;
} parameters[PARAMETERS] = {
	[FREEZE_MAX_AGE] = {"autovacuum_freeze_max_age", true},
	[MULTIXACT_FREEZE_MAX_AGE] = {"autovacuum_multixact_freeze_max_age", true},
	[VACUUM_THRESHOLD] = {"autovacuum_vacuum_threshold", true},
	[VACUUM_SCALE_FACTOR] = {"autovacuum_vacuum_scale_factor", false},
	[VACUUM_MAX_THRESHOLD] = {"autovacuum_vacuum_max_threshold", true},
	[INSERT_THRESHOLD] = {"autovacuum_vacuum_insert_threshold", true},
	[INSERT_SCALE_FACTOR] = {"autovacuum_vacuum_insert_scale_factor", false},
	[ANALYZE_THRESHOLD] = {"autovacuum_analyze_threshold", true},
	[ANALYZE_SCALE_FACTOR] = {"autovacuum_analyze_scale_factor", false},
};

/* The values that hold for the server, or for one table. */
typedef struct Rule
{
	double values[PARAMETERS];
	bool is_own[PARAMETERS];
	bool keeps_counters; /* track_counts */
} Rule;

/* What the rule needs to know of a table or TOAST table, beyond its Storage. */
typedef struct Counts
{
	const char *options; /* its storage parameters, each after a comma; or NULL */
	double rows;
	double unfrozen_share;
	int64 inserts;
	int64 changes;
} Counts;

/* As member space fills, autovacuum puts up with ever fewer multixacts. */
static double
tolerated_multixacts(const Ages *ages)
{
	int64 room = Max(members_urgent(ages) - ages->members, 0);
	int64 full_room = members_urgent(ages) - members_due(ages);

	if (room >= full_room)
		return PG_INT32_MAX;
	return (double) ages->mxid_age * (double) room / (double) full_room;
}

static bool
read_server_rule(const Server *server, PGconn *connection, const Ages *ages, Rule *rule,
				 const char **error)
{
	PQExpBuffer sql = scratch_buffer();
	Row row;

	appendPQExpBufferStr(sql, "SELECT current_setting('track_counts')::bool");
	for (int i = 0; i < PARAMETERS; i++)
		appendPQExpBuffer(sql, ", current_setting('%s', true)", parameters[i].name);
	row = first_row(run_query(server, connection, sql->data, error));
	if (row.result == NULL)
		return false;

	*rule = (Rule){.keeps_counters = next_flag(&row)};
	for (int i = 0; i < PARAMETERS; i++)
		rule->values[i] = next_real(&row);
	rule->values[MULTIXACT_FREEZE_MAX_AGE] =
		Min(rule->values[MULTIXACT_FREEZE_MAX_AGE], tolerated_multixacts(ages));
	return true;
}

/* Returns the text from the option's value on, or NULL. */
static const char *
find_option(const char *options, const char *name)
{
	size_t length = strlen(name);

	for (; options != NULL; options = strchr(options + 1, ','))
		if (strncmp(options + 1, name, length) == 0 && options[1 + length] == '=')
			return options + length + 2;
	return NULL;
}

/* The catalog keeps a value as it was typed, and a whole number may be octal or have a fraction. */
static double
read_option(const char *text, bool is_whole)
{
	char *end;
	long number = strtol(text, &end, 0);

	if (!is_whole)
		return strtod(text, NULL);
	return *end == '.' || *end == 'e' || *end == 'E' ? rint(strtod(text, NULL)) : (double) number;
}

/* The server has checked the value, so its start is enough to tell false, no, off and 0. */
static bool
is_false(const char *text)
{
	return text != NULL && (strchr("fFnN0", text[0]) != NULL || pg_strncasecmp(text, "of", 2) == 0);
}

/* A table can only lower the two ages. */
static Rule
apply_options(Rule rule, const char *options)
{
	for (int i = 0; i < PARAMETERS; i++)
	{
		const char *text = find_option(options, parameters[i].name);
		double value = text != NULL ? read_option(text, parameters[i].is_whole) : 0;

		if (text == NULL ||
			((i == FREEZE_MAX_AGE || i == MULTIXACT_FREEZE_MAX_AGE) && value >= rule.values[i]))
			continue;
		rule.values[i] = value;
		rule.is_own[i] = true;
	}
	return rule;
}

static Trigger
plain_trigger(const Rule *rule, int64 amount, Parameter parameter)
{
	double value = rule->values[parameter];

	return (Trigger){amount, value < 0 ? UNKNOWN : (int64) value, parameters[parameter].name, value,
					 rule->is_own[parameter]};
}

static Trigger
scaled_trigger(const Rule *rule, int64 amount, Parameter base, Parameter factor, double rows)
{
	/* The server multiplies in single precision, in which a tenth of 1,000 is exactly 100. */
	float scaled = (float) rule->values[factor] * (float) rows;
	Trigger trigger;

	if (rule->values[base] < 0)
		return plain_trigger(rule, amount, base);
	trigger = plain_trigger(rule, amount, scaled > rule->values[base] ? factor : base);
	trigger.threshold = (int64) ((float) rule->values[base] + scaled);
	return trigger;
}

static Dueness
judge(const Rule *server_rule, const Storage *storage, const Counts *counts)
{
	Rule rule = apply_options(*server_rule, counts->options);
	Trigger dead = scaled_trigger(&rule, storage->dead_rows, VACUUM_THRESHOLD, VACUUM_SCALE_FACTOR,
								  counts->rows);
	Trigger most = plain_trigger(&rule, storage->dead_rows, VACUUM_MAX_THRESHOLD);

	return (Dueness){
		.triggers[DUE_XID_AGE] = plain_trigger(&rule, storage->xid_age, FREEZE_MAX_AGE),
		.triggers[DUE_MULTIXACT_AGE] =
			plain_trigger(&rule, storage->mxid_age, MULTIXACT_FREEZE_MAX_AGE),
		.triggers[DUE_DEAD_ROWS] =
			most.threshold != UNKNOWN && most.threshold < dead.threshold ? most : dead,
		.triggers[DUE_INSERTS] =
			scaled_trigger(&rule, counts->inserts, INSERT_THRESHOLD, INSERT_SCALE_FACTOR,
						   counts->rows * counts->unfrozen_share),
		.triggers[DUE_CHANGES] = scaled_trigger(&rule, counts->changes, ANALYZE_THRESHOLD,
												ANALYZE_SCALE_FACTOR, counts->rows),
		.is_switched_off = is_false(find_option(counts->options, "autovacuum_enabled")),
		.has_lost_counters = !storage->is_counted || !rule.keeps_counters,
	};
}

static const char *
count_columns(const Server *server, const char *alias)
{
	return format(
		"',' || array_to_string(%1$s.reloptions, ','), greatest(%1$s.reltuples, 0),"
		" CASE WHEN %1$s.relpages > 0"
		" THEN 1 - least(greatest(%2$s, 0)::float8 / %1$s.relpages, 1) ELSE 1 END,"
		" pg_stat_get_ins_since_vacuum(%1$s.oid), pg_stat_get_mod_since_analyze(%1$s.oid)",
		alias, server->features.frozen_page_count ? format("%s.relallfrozen", alias) : "0");
}

static const char *
counts_query(const Server *server, const Table *tables, int count)
{
	PQExpBuffer oids = scratch_buffer();

	for (int i = 0; i < count; i++)
		appendPQExpBuffer(oids, "%s%u", i > 0 ? "," : "", tables[i].heap.oid);
	return format(
		"SELECT position - 1, c.reltuples < 0, extract(epoch FROM greatest("
		"pg_stat_get_last_analyze_time(c.oid), pg_stat_get_last_autoanalyze_time(c.oid))),"
		" extract(epoch FROM pg_stat_get_last_autoanalyze_time(c.oid)), %s, %s"
		" FROM unnest('{%s}'::oid[]) WITH ORDINALITY AS v (oid, position)"
		" JOIN pg_class c USING (oid) LEFT JOIN pg_class t ON t.oid = c.reltoastrelid",
		count_columns(server, "c"), count_columns(server, "t"), oids->data);
}

static Counts
read_counts(Row *row)
{
	Counts counts;

	counts.options = next_text(row);
	counts.rows = next_real(row);
	counts.unfrozen_share = next_real(row);
	counts.inserts = next_number(row);
	counts.changes = next_number(row);
	return counts;
}

static void
judge_table(const Rule *rule, const Table *table, Row *row, TableDueness *dueness)
{
	Counts heap;
	Counts toast;

	dueness->lacks_statistics = next_flag(row);
	dueness->analyzed_at = next_real(row);
	dueness->autoanalyzed_at = next_real(row);
	heap = read_counts(row);
	toast = read_counts(row);

	/* A TOAST table takes all of its owner's parameters, but only if it has none of its own. */
	if (toast.options == NULL)
		toast.options = heap.options;
	if (!table->is_partitioned && !table->is_foreign)
		dueness->heap = judge(rule, &table->heap, &heap);
	if (OidIsValid(table->toast.oid))
		dueness->toast = judge(rule, &table->toast, &toast);

	/* ANALYZE refuses these two. */
	dueness->toast.triggers[DUE_CHANGES].threshold = UNKNOWN;
	if (table->heap.oid == StatisticRelationId)
		dueness->heap.triggers[DUE_CHANGES].threshold = UNKNOWN;
}

static void
add_if_maybe_empty(PQExpBuffer oids, Dueness ***all, int *count, const Storage *storage,
				   Dueness *dueness)
{
	if (!dueness->has_lost_counters || storage->pages > 0)
		return;
	appendPQExpBuffer(oids, "%s%u", *count > 0 ? "," : "", storage->oid);
	*append_item(*all, *count) = dueness;
}

/*
 * A table that never had a row has no counters either, and only its file tells it
 * from one that lost them.  If that is locked, or the query fails, the doubt remains.
 */
static void
clear_empty_tables(const Server *server, PGconn *connection, const Table *tables, int count,
				   TableDueness *dueness)
{
	PQExpBuffer oids = scratch_buffer();
	Dueness **doubted = NULL;
	int doubted_count = 0;
	const char *error;
	const char *sql;

	for (int i = 0; i < count; i++)
	{
		add_if_maybe_empty(oids, &doubted, &doubted_count, &tables[i].heap, &dueness[i].heap);
		add_if_maybe_empty(oids, &doubted, &doubted_count, &tables[i].toast, &dueness[i].toast);
	}
	if (doubted_count == 0)
		return;
	sql = format("SET LOCAL lock_timeout = '1ms'; SELECT position - 1"
				 " FROM unnest('{%s}'::oid[]) WITH ORDINALITY AS v (oid, position)"
				 " WHERE CASE WHEN oid NOT IN (SELECT relation FROM pg_locks"
				 " WHERE locktype = 'relation' AND mode = 'AccessExclusiveLock')"
				 " THEN pg_relation_size(oid) = 0 END",
				 oids->data);
	for_each_row(row, run_query(server, connection, sql, &error)) doubted[next_number(&row)]
		->has_lost_counters = false;
}

TableDueness *
read_dueness(const Server *server, PGconn *connection, const Ages *ages, const Table *tables,
			 int count, const char **error)
{
	TableDueness *dueness = scratch_zeroed(Max(count, 1) * sizeof(TableDueness));
	PGresult *result;
	Rule rule;

	if (!read_server_rule(server, connection, ages, &rule, error) ||
		(result = run_query(server, connection, counts_query(server, tables, count), error)) ==
			NULL)
		return NULL;

	for (int i = 0; i < count; i++)
		for (int reason = 0; reason < DUE_REASONS; reason++)
			dueness[i].heap.triggers[reason].threshold =
				dueness[i].toast.triggers[reason].threshold = UNKNOWN;
	for_each_row(row, result)
	{
		int64 position = next_number(&row);

		judge_table(&rule, &tables[position], &row, &dueness[position]);
	}
	clear_empty_tables(server, connection, tables, count, dueness);
	return dueness;
}

bool
has_fired(const Trigger *trigger)
{
	return trigger->threshold != UNKNOWN && trigger->amount > trigger->threshold;
}

bool
is_vacuum_due(const Dueness *dueness)
{
	return dueness->has_lost_counters || has_fired(&dueness->triggers[nearest_reason(dueness)]);
}

bool
is_analysis_due(const Dueness *dueness)
{
	const Trigger *changes = &dueness->triggers[DUE_CHANGES];

	return changes->threshold != UNKNOWN && (dueness->has_lost_counters || has_fired(changes));
}

static double
nearness(const Trigger *trigger)
{
	return trigger->threshold == UNKNOWN ?
			   -1 :
			   (double) trigger->amount / (double) (trigger->threshold + 1);
}

DueReason
nearest_reason(const Dueness *dueness)
{
	DueReason nearest = DUE_DEAD_ROWS;

	for (DueReason reason = 0; reason < DUE_CHANGES; reason++)
	{
		if (has_fired(&dueness->triggers[reason]))
			return reason;
		if (nearness(&dueness->triggers[reason]) > nearness(&dueness->triggers[nearest]))
			nearest = reason;
	}
	return nearest;
}

const char *
due_reason_name(DueReason reason)
{
	static const char *const names[DUE_REASONS] = {
		[DUE_XID_AGE] = "XID age",		[DUE_MULTIXACT_AGE] = "multixact age",
		[DUE_DEAD_ROWS] = "dead rows",	[DUE_INSERTS] = "inserts",
		[DUE_CHANGES] = "changed rows",
	};

	return names[reason];
}
