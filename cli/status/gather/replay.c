/*
 * replay.c
 *	  Reads how far a standby has got, and what it knows of its upstream server.
 */
#include "postgres_fe.h"

#include "base/units.h"
#include "client/query.h"
#include "client/rows.h"
#include "status/gather/replay.h"

/* If no commit was replayed since the server started, the last one is at least as old as that. */
static const char replay_query[] =
	"SELECT extract(epoch FROM now()), pg_last_wal_receive_lsn() - '0/0',"
	" pg_last_wal_replay_lsn() - '0/0',"
	" CASE WHEN pg_is_in_recovery() THEN pg_is_wal_replay_paused() END,"
	" greatest(extract(epoch FROM now() -"
	" coalesce(pg_last_xact_replay_timestamp(), pg_postmaster_start_time())), 0),"
	" pid IS NOT NULL, status, conninfo ~ '(^| )target_session_attrs=(primary|read-write)( |$)',"
	" latest_end_lsn - '0/0',"
	" extract(epoch FROM clock_timestamp() - last_msg_receipt_time),"
	" extract(epoch FROM clock_timestamp() - last_msg_receipt_time"
	" + (last_msg_send_time - latest_end_time))"
	" FROM (SELECT) AS always LEFT JOIN pg_stat_wal_receiver ON true";

static const char downstream_query[] = "SELECT count(*) FROM pg_stat_replication";

static const char control_query[] =
	"SELECT greatest(timeline_id, min_recovery_end_timeline,"
	" (SELECT received_tli FROM pg_stat_wal_receiver)),"
	" greatest(extract(epoch FROM pg_last_xact_replay_timestamp() - checkpoint_time), 0)"
	" FROM pg_control_checkpoint(), pg_control_recovery()";

/* Asking first keeps an error out of the server's log at every check. */
static const char may_list_query[] = "SELECT has_function_privilege('pg_ls_waldir()', 'EXECUTE')";
static const char history_query[] = "SELECT max(('x' || left(name, 8))::bit(32)::int8)"
									" FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{8}[.]history$'";

bool
read_replay(const Facts *facts, ReplayLook *look, const char **error)
{
	Row row = first_row(run_query(facts->server, facts->server->connection, replay_query, error));

	look->at = next_real(&row);
	look->received = next_number(&row);
	look->replayed = next_number(&row);
	look->is_paused = next_flag(&row);
	look->commit_age = next_real(&row);
	look->has_receiver = next_flag(&row);
	look->receiver_status = next_text(&row);
	look->follows_primary = next_flag(&row);
	look->upstream_end = next_number(&row);
	look->silent_seconds = next_real(&row);
	look->quiet_seconds = next_real(&row);
	return row.result != NULL;
}

/* These only sharpen a diagnosis, so a failure leaves them unknown. */
static Row
try_query(const Facts *facts, const char *sql)
{
	const char *error;

	return first_row(run_query(facts->server, facts->server->connection, sql, &error));
}

bool
read_standby(Facts *facts, const char **error)
{
	Standby *standby = &facts->standby;
	Row row = try_query(facts, downstream_query);

	standby->downstream_count = next_number(&row);
	row = try_query(facts, control_query);
	standby->timeline = next_number(&row);
	standby->commit_past_checkpoint = next_real(&row);
	row = try_query(facts, may_list_query);
	row = next_flag(&row) ? try_query(facts, history_query) : first_row(NULL);
	standby->newest_timeline = next_number(&row);
	return read_replay(facts, &standby->last, error);
}
