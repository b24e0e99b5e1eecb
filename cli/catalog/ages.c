/*
 * ages.c
 *	  How near the cluster is to each of the three limits that stop writes.
 *
 * Nothing here takes a transaction ID: age() only looks at the next one.
 */
#include "postgres_fe.h"

#include "base/fail.h"
#include "base/scratch.h"
#include "base/units.h"
#include "catalog/ages.h"
#include "client/query.h"
#include "client/rows.h"

/* The layout of pg_multixact/members. */
#define MEMBERS_PER_GROUP 4
#define BYTES_PER_GROUP 20
#define PAGES_PER_FILE 32

#define SAMPLED_MULTIXACTS 200

/* A server without a limit on members still frees them, for the sake of disk space. */
#define UNLIMITED_MEMBERS_DUE INT64CONST(2000000000)
#define UNLIMITED_MEMBERS_URGENT INT64CONST(4000000000)

/* The next XID and multixact ID are worked out from the ages of fixed ones. */
static const char ages_query[] =
	"SELECT age('3'::xid) + 3::int8, mxid_age('1'::xid) + 1::int8, oid, datname,"
	" age(datfrozenxid) AS xid_age, mxid_age(datminmxid),"
	" datconnlimit = " INVALID_DATABASE_LIMIT ", datallowconn,"
	" has_database_privilege(oid, 'CONNECT')"
	" FROM pg_database ORDER BY xid_age DESC, datname";

bool
try_read_ages(const Server *server, Ages *ages, const char **error)
{
	PGresult *result = run_query(server, server->connection, ages_query, error);

	*ages = (Ages){.read_at = clock_seconds(), .members = UNKNOWN};
	ages->member_limit = server->features.member_limit ? MEMBER_LIMIT : NO_LIMIT;
	for_each_row(row, result)
	{
		Database *database = append_item(ages->databases, ages->database_count);

		ages->next_xid = next_number(&row);
		ages->next_mxid = next_number(&row);
		database->oid = next_number(&row);
		database->name = next_text(&row);
		database->xid_age = next_number(&row);
		database->mxid_age = next_number(&row);
		database->is_invalid = next_flag(&row);
		database->allows_connections = next_flag(&row);
		database->may_connect = next_flag(&row);

		if (!database->is_invalid)
		{
			ages->xid_age = Max(ages->xid_age, database->xid_age);
			ages->mxid_age = Max(ages->mxid_age, database->mxid_age);
		}
	}
	return result != NULL;
}

Ages
read_ages(const Server *server)
{
	const char *error;
	Ages ages;

	if (!try_read_ages(server, &ages, &error))
		fail(format("could not read the ages of the databases: %s", error),
			 "The server's log may say more.");
	return ages;
}

static const char *
count_members_query(const Server *server)
{
	return format("SELECT count(*) * %d FROM pg_ls_dir('pg_multixact/members')",
				  server->block_size / BYTES_PER_GROUP * MEMBERS_PER_GROUP * PAGES_PER_FILE);
}

/* Estimates the members from the mean size of evenly spaced multixacts, which any role may read. */
static const char *
sample_members_query(const Ages *ages)
{
	int64 samples = Min(ages->mxid_age, SAMPLED_MULTIXACTS);

	return format("SELECT (coalesce(avg((SELECT count(*) FROM pg_get_multixact_members("
				  "greatest((%u - 1 - step * %lld / %lld) & 4294967295, 1)::text::xid))), 0)"
				  " * %lld)::int8 FROM generate_series(0::int8, %lld - 1) AS step",
				  ages->next_mxid, (long long) ages->mxid_age, (long long) samples,
				  (long long) ages->mxid_age, (long long) samples);
}

void
read_members(const Server *server, Ages *ages, Omissions *omissions)
{
	const char *grant = grant_to_role(server, "EXECUTE ON FUNCTION pg_ls_dir(text)");
	const char *error;
	Row row;

	ages->members_estimated = !server->may_list_files;
	row = first_row(run_query(server, server->connection,
							  ages->members_estimated ? sample_members_query(ages) :
														count_members_query(server),
							  &error));

	if (row.result == NULL)
	{
		ages->members = UNKNOWN;
		note_omission(omissions, format("Multixact member space could not be read: %s.", error),
					  ages->members_estimated ? grant : NULL);
		return;
	}
	ages->members = next_number(&row);
	if (ages->members_estimated && ages->mxid_age > 0)
		note_omission(omissions, "Multixact member space is estimated from a sample.", grant);
}

int64
members_due(const Ages *ages)
{
	return ages->member_limit == NO_LIMIT ? UNLIMITED_MEMBERS_DUE : ages->member_limit / 2;
}

int64
members_urgent(const Ages *ages)
{
	return ages->member_limit == NO_LIMIT ? UNLIMITED_MEMBERS_URGENT : ages->member_limit / 4 * 3;
}

bool
is_member_space_unknown(const Ages *ages)
{
	return ages->members == UNKNOWN && ages->member_limit != NO_LIMIT;
}

const char *
format_members(const Ages *ages, int64 members)
{
	if (members != UNKNOWN && ages->member_limit == NO_LIMIT)
		return format_count(members);
	return format_percent(members, ages->member_limit);
}

bool
is_at_stop_limit(int64 age)
{
	return age >= STOP_AGE;
}

bool
are_members_exhausted(const Ages *ages)
{
	return ages->members >= ages->member_limit;
}

bool
are_writes_refused(const Ages *ages)
{
	return is_at_stop_limit(ages->xid_age) || is_at_stop_limit(ages->mxid_age) ||
		   are_members_exhausted(ages);
}

const char *
exhausted_resource(const Ages *ages)
{
	Assert(are_writes_refused(ages));
	if (is_at_stop_limit(ages->xid_age))
		return "transaction IDs";
	return is_at_stop_limit(ages->mxid_age) ? "multixact IDs" : "multixact member space";
}

const char *
describe_refusal_of_writes(const Ages *ages)
{
	return format("Writes are refused: the server is out of %s.", exhausted_resource(ages));
}

bool
is_overdue(const Server *server, int64 xid_age, int64 mxid_age)
{
	return xid_age > server->freeze_max_age || mxid_age > server->multixact_freeze_max_age;
}

bool
must_await_autovacuum(const Server *server, const Ages *ages, const Database *database)
{
	return !database->allows_connections && ages->members <= members_due(ages) &&
		   !is_overdue(server, database->xid_age, database->mxid_age);
}
