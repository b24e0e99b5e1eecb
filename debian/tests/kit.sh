# Throwaway clusters for the tests of the packages, in bash.  They listen only on a private
# socket, which is why we do not use pg_virtualenv.  Root runs them as postgres.

set -euo pipefail

fail() {
	echo "FAILED: $*" >&2
	exit 1
}

# expect PATTERN COMMAND...: the command succeeds, and a line of its output matches.
expect() {
	local pattern=$1 output
	shift
	output=$("$@" 2>&1) || fail "$* exited with $?: $output"
	grep -Eq -- "$pattern" <<<"$output" || fail "$* did not print /$pattern/: $output"
}

as_owner() {
	if ((EUID == 0)); then runuser -u postgres -- "$@"; else "$@"; fi
}

# Runs a function in a subshell for each major version that has the extension.
for_each_major() {
	local library
	for library in /usr/lib/postgresql/*/lib/pg_upkeep.so; do
		[[ -e $library ]] || fail "no server has pg_upkeep"
		("$1" "$(cut -d/ -f5 <<<"$library")")
	done
}

# new_cluster MAJOR SETTING...: starts a cluster that lasts as long as this shell.
new_cluster() {
	bindir=/usr/lib/postgresql/$1/bin
	shift
	cd /
	scratch=$(as_owner mktemp -d /tmp/cluster.XXXXXX)
	trap remove_cluster EXIT
	export PGHOST=$scratch PGPORT=5432 PGUSER=postgres PGDATABASE=postgres PGDATA=$scratch/data
	as_owner "$bindir/initdb" --username=postgres --auth=trust --locale=C --no-sync >/dev/null
	configure "listen_addresses = ''" "unix_socket_directories = '$scratch'" \
		"fsync = off" "autovacuum = off" "$@"
	server start
}

remove_cluster() {
	(($? == 0)) || tail -n 30 "$scratch/log" >&2 || true
	[[ ! -e $PGDATA/postmaster.pid ]] || server stop --mode=immediate
	rm -rf "$scratch"
}

configure() {
	printf '%s\n' "$@" >>"$PGDATA/postgresql.conf"
}

server() {
	as_owner "$bindir/pg_ctl" --silent --log="$scratch/log" "$@"
}

# Runs its arguments one by one, in one session.
sql() {
	"$bindir/psql" -XAtq --set=ON_ERROR_STOP=1 "${@/#/--command=}"
}

# Makes a table t that has 15,000 live rows and 5,000 dead ones.
bloat() {
	sql "SET client_min_messages = warning" "DROP TABLE IF EXISTS t" \
		"CREATE TABLE t AS SELECT id, md5(id::text) FROM generate_series(1, 20000) id" \
		"CREATE INDEX ON t (id)" "CREATE INDEX ON t (md5)" "DELETE FROM t WHERE id % 4 = 0"
}

expect_sound_table() {
	expect '^15000$' sql "SELECT count(*) FROM t"
	"$bindir/pg_amcheck" --install-missing --heapallindexed --table=t
}

# Only the engine prints a line about its workers.  The arguments are statements to run first.
expect_engine() {
	local report
	bloat
	report=$(sql "$@" "SET pg_upkeep.min_parallel_size = 0" "VACUUM (VERBOSE, PARALLEL 1) t" 2>&1) ||
		fail "$report"
	expect 'pg_upkeep: workers: 1 planned, 1 launched' echo "$report"
	expect 'tuples: 5000 removed' echo "$report"
	expect_sound_table
}

# The arguments are the command that runs the program.
expect_program_uses_engine() {
	bloat
	expect 'pg_upkeep: workers' "$@" vacuum --verbose --table=t
	expect_sound_table
}
