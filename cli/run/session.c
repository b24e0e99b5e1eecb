/*
 * session.c
 *	  Sets up the connections that run VACUUM.
 *
 * VACUUM cannot run in a transaction block, so its settings must be the
 * session's.  A transaction pooler would give that session to other clients,
 * with no timeouts and an empty search_path.  So we look for one before we set
 * or load anything.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/display.h"
#include "base/fail.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "catalog/engine.h"
#include "client/pooler.h"
#include "client/query.h"
#include "client/rows.h"
#include "engine_facts.h"
#include "run/session.h"

static const char load_statement[] = "LOAD '" UPKEEP_NAME "'";
static const char pooler_hint[] = "Connect to the server itself, or to a pool in session mode.";

/* Returns why the engine will not run, or NULL if it will.  It loads the engine if it can. */
static const char *
obstacle_to_engine(const Server *server, bool is_pooled)
{
	EngineSetting setting;
	const char *error;

	if (!server->features.engine)
		return "the engine needs PostgreSQL 17, 18 or 19";
	setting = read_engine_setting(server, server->connection);
	if (setting == ENGINE_NOT_LOADED && is_pooled)
		return "the engine cannot be loaded through a transaction pooler";
	if (setting == ENGINE_NOT_LOADED)
	{
		if (run_statement(server, server->connection, load_statement, &error) == NULL)
			return server->is_superuser ?
					   format("the engine did not load: %s", error) :
					   "this role may not load the engine, and it is not preloaded";
		if ((setting = read_engine_setting(server, server->connection)) == ENGINE_NOT_LOADED)
			return "the installed library has no engine";
	}
	if (setting == ENGINE_DISABLED && (is_pooled || server->options->engine == ENGINE_AUTO))
		return "pg_upkeep.enabled is off";
	return NULL;
}

static void
choose_engine(const Server *server, SessionPlan *plan)
{
	EngineChoice choice = server->options->engine;
	const char *obstacle = "--engine=off";

	if (choice != ENGINE_OFF)
		obstacle = obstacle_to_engine(server, plan->is_pooled);
	else if (plan->is_pooled && obstacle_to_engine(server, true) == NULL)
		fail("the engine cannot be turned off through a transaction pooler", pooler_hint);

	if (obstacle != NULL && choice == ENGINE_ON)
		fail(format("--engine=on, but %s", obstacle), ENGINE_MISSING_HINT);
	plan->uses_engine = obstacle == NULL;
	plan->stock_note = plan->uses_engine ? "" : format(", with stock VACUUM (%s)", obstacle);
	add_session_setting(plan, UPKEEP_ENABLED_SETTING, plan->uses_engine ? "on" : "off");
}

void
require_own_sessions(const SessionPlan *plan, const char *option)
{
	if (plan->is_pooled)
		fail(format("%s does not work through a transaction pooler", option), pooler_hint);
}

void
add_derived_setting(SessionPlan *plan, const char *name, const char *expression)
{
	Assert(plan->count < MAX_SESSION_SETTINGS);
	plan->names[plan->count] = name;
	plan->values[plan->count++] = expression;
}

void
add_session_setting(SessionPlan *plan, const char *name, const char *value)
{
	add_derived_setting(plan, name, sql_literal(value));
}

SessionPlan
plan_sessions(Server *server, bool skips_locked)
{
	SessionPlan plan = {.skips_locked = skips_locked};
	const char *error;

	if (server->is_standby)
		fail("the server is a standby, where VACUUM cannot run", "Connect to its primary.");

	if (cluster_connection(server, &error) == NULL)
		fail(format("could not connect again: %s", error), NULL);
	plan.is_pooled = shares_its_backend(&server->route, server->route.entry_name,
										server->connection, server->backend_pid);
	if (plan.is_pooled)
	{
		pg_log_warning("a transaction pooler is in the way, so session settings do not hold");
		pg_log_warning_detail(
			"The role's timeouts apply, and progress and lock waits are not seen.");
		pg_log_warning_hint("%s", pooler_hint);
	}

	choose_engine(server, &plan);
	add_session_setting(&plan, "search_path", "");
	add_session_setting(&plan, "statement_timeout", "0");
	add_session_setting(&plan, "lock_timeout", "0");
	add_session_setting(&plan, "transaction_timeout", "0");
	add_session_setting(&plan, "idle_session_timeout", "0");
	add_session_setting(&plan, "default_transaction_isolation", "read committed");
	add_session_setting(&plan, "default_transaction_read_only", "off");

	/* We learn from warnings that a table was skipped. */
	add_session_setting(&plan, "client_min_messages", "notice");
	return plan;
}

static const char *
settings_query(const SessionPlan *plan)
{
	PQExpBuffer sql = scratch_buffer();

	appendPQExpBufferStr(sql, "SELECT count(set_config(name, value, false)) FROM (VALUES ");
	for (int i = 0; i < plan->count; i++)
		appendPQExpBuffer(sql, "%s('%s', %s)", i > 0 ? ", " : "", plan->names[i], plan->values[i]);
	appendPQExpBufferStr(sql, ") AS v (name, value) WHERE current_setting(name, true) IS NOT NULL");
	return sql->data;
}

/*
 * The plan was made for the first connection's pool.  Another database has another
 * pool, which may be in another mode, so each is probed once.
 */
static bool
has_own_backend(const Server *server, SessionPlan *plan, const Database *database,
				PGconn *connection, int pid)
{
	if (!goes_through_pooler(connection) || database->oid == server->route.entry_oid ||
		simple_oid_list_member(&plan->session_pools, database->oid))
		return true;
	if (simple_oid_list_member(&plan->transaction_pools, database->oid))
		return false;
	if (!shares_its_backend(&server->route, database->name, connection, pid))
	{
		simple_oid_list_append(&plan->session_pools, database->oid);
		return true;
	}
	simple_oid_list_append(&plan->transaction_pools, database->oid);
	clear_display();
	pg_log_warning("database %s is behind a transaction pooler, so session settings do not hold "
				   "there, and the engine is not loaded",
				   shown_identifier(database->name));
	pg_log_warning_hint("%s", pooler_hint);
	return false;
}

/*
 * Each session needs this, since one database may preload the engine and the next
 * not.  Returns why the session is of no use, or NULL.
 */
static const char *
load_engine(const Server *server, const Database *database, PGconn *connection)
{
	const char *error;

	if ((!server->is_superuser && read_engine_setting(server, connection) != ENGINE_NOT_LOADED) ||
		run_statement(server, connection, load_statement, &error) != NULL)
		return NULL;
	if (PQstatus(connection) != CONNECTION_OK)
		return error;
	error = format("the engine did not load: %s", error);
	if (server->options->engine == ENGINE_ON)
		return error;
	clear_display();
	pg_log_warning("stock VACUUM runs in database %s, as %s", shown_identifier(database->name),
				   error);
	return NULL;
}

/*
 * Behind a transaction pooler we cannot set client_min_messages, so we check it.
 * Returns why the session is of no use, or NULL.
 */
static const char *
check_for_warnings(const Server *server, PGconn *connection)
{
	const char *error;
	Row row = first_row(run_query(server, connection, "SHOW client_min_messages", &error));

	if (row.result == NULL)
		return error;
	if (strcmp(next_text(&row), "error") == 0)
		return "client_min_messages would hide what --skip-locked skips, and cannot be set through "
			   "a transaction pooler";
	return NULL;
}

Dialed
open_session(Server *server, SessionPlan *plan, const Database *database, Patience patience,
			 int *pid)
{
	Dialed dialed = reach_database(server, database->name, database->oid, patience, pid);
	PGconn *connection = dialed.connection;
	const char *error = NULL;

	if (connection == NULL)
		return dialed;
	if (plan->is_pooled || !has_own_backend(server, plan, database, connection, *pid))
	{
		*pid = 0;
		if (!plan->is_pooled && server->options->engine != ENGINE_AUTO)
			error = "--engine does not work through a transaction pooler";
		else if (plan->limit_option != NULL)
			error = format("%s does not work through a transaction pooler", plan->limit_option);
		else if (plan->skips_locked)
			error = check_for_warnings(server, connection);
	}
	else if (!plan->uses_engine || (error = load_engine(server, database, connection)) == NULL)
	{
		if (plan->needs_pacing &&
			!has_engine_setting(server, connection, UPKEEP_MAX_SLOWDOWN_SETTING))
			error = "--max-slowdown needs the engine, which is not loaded there";
		else
			run_query(server, connection, settings_query(plan), &error);
	}
	return error == NULL ? dialed : refuse_connection(connection, OBSTACLE_OTHER, error);
}
