"""Connection limits, full pools and servers that do not answer."""

import os
import signal
import socket

import pytest

from harness.session import wait_for

ANY_RELEASE_WILL_DO = True
POOLED = "-p6432"
OURS = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pg_upkeep'"


def make_databases(site, *names):
    site.sql("CREATE ROLE plain LOGIN")
    for name in names:
        site.sql(f"CREATE DATABASE {name} OWNER plain")
        site.sql(
            *(f"CREATE TABLE t{i} AS SELECT generate_series(1, 40000) a" for i in range(3)),
            database=name,
            user="plain",
        )


@pytest.mark.parametrize(
    "limit",
    [
        "ROLE plain CONNECTION LIMIT 1",
        "ROLE plain CONNECTION LIMIT 2",
        "DATABASE one CONNECTION LIMIT 1",
    ],
)
def test_one_connection_is_enough(site, limit):
    make_databases(site, "one", "two")
    site.sql(f"ALTER {limit}")

    def run(*arguments, code=0):
        return site.run(*arguments, "-Uplain", code=code)

    assert "Done: 6 tables" in run("vacuum", "-azj4", "-npublic", "--maintenance-db=one").stdout
    assert "Done: 3 tables" in run("vacuum", "-j4", "-npublic", "one").stdout
    assert "could not be reached" not in run("status", "--sample=0", "one").stdout
    assert "too many" not in run("rescue", "--target-age=0", "one", code=2).stdout
    assert site.table_age("t0", "one") == site.table_age("t2", "two") == 0


def test_the_last_free_place_on_a_server_is_enough(new_site):
    site = new_site({"max_connections": 5, "superuser_reserved_connections": 3})
    make_databases(site, "one", "two")
    blocker = site.connect("one")
    blocker.run("BEGIN", "LOCK t0", "DROP TABLE t1, t2", "COMMIT", "BEGIN", "LOCK t0")
    process = site.start("vacuum", "-Uplain", "-aj4", "-npublic")
    site.read_until(process, "without a connection to watch")
    blocker.run("COMMIT")
    assert "Done: 4 tables" in process.communicate()[0] and process.returncode == 0


@pytest.mark.parametrize("target", ["--all", "one"])
def test_room_in_a_database_is_waited_for(site, target):
    make_databases(site, "one")
    site.sql("ALTER DATABASE one CONNECTION LIMIT 1")
    occupant = site.connect("one")
    process = site.start("vacuum", "-Uplain", "-npublic", target)
    wait_for(lambda: site.cluster.log().count("too many connections") > 8, "several tries")
    occupant.close()
    assert "Done: 3 tables" in process.communicate()[0] and process.returncode == 0


def test_room_is_not_waited_for_past_the_time_limit(site):
    site.sql("CREATE ROLE plain LOGIN CONNECTION LIMIT 0")
    result = site.run("vacuum", "-Uplain", "--time-limit=1s", "connect_timeout=999", code=1)
    assert "too many connections" in result.stderr


@pytest.mark.parametrize("size", [1, 2])
def test_a_small_session_pool_is_enough(site, size):
    make_databases(site, "one")
    site.pooler({"alias": (site, f"dbname=one pool_size={size}")})
    result = site.run("vacuum", POOLED, "-j4", "-npublic", "--give-way", "alias")
    assert "Done: 3 tables" in result.stdout and "transaction pooler" not in result.stderr


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_a_full_pool_is_not_waited_for_past_a_limit(site, mode):
    pooler = site.pooler({"postgres": (site, "pool_size=1")}, mode)
    pooler.connect("postgres").run("BEGIN", "SELECT 1")
    result = site.run("vacuum", POOLED, "--time-limit=1ms", "connect_timeout=0", code=2)
    assert "time limit" in result.stderr
    assert "pool is full" in site.run("status", POOLED, "connect_timeout=1", code=1).stderr


def test_the_time_limit_holds_while_the_only_pooled_backend_is_busy(site):
    site.sql("CREATE TABLE t (a int)")
    site.connect().run("BEGIN", "LOCK t")
    site.pooler({"postgres": (site, "pool_size=1")}, "transaction")
    assert "time limit" in site.run("vacuum", POOLED, "-tt", "--time-limit=2s", code=2).output
    site.await_counters("SELECT count(*) = 0 FROM pg_locks WHERE NOT granted")


def test_the_time_limit_holds_when_a_backend_stops_answering(site):
    site.sql("CREATE TABLE t (a int)")
    site.connect().run("BEGIN", "LOCK t")
    process = site.start("vacuum", "-tt", "--time-limit=3s")
    pid = site.await_lock_wait()
    os.kill(pid, signal.SIGSTOP)
    try:
        output = process.communicate(timeout=100)[0]
    finally:
        os.kill(pid, signal.SIGCONT)
    assert process.returncode == 2 and "has not confirmed the cancel" in output


def test_the_time_limit_holds_when_a_catalog_is_locked(site):
    site.sql("CREATE DATABASE locked")
    site.connect("locked").run("BEGIN", "LOCK pg_class")
    site.cluster.environment["PGCONNECT_TIMEOUT"] = "0"
    for arguments in (["locked"], ["--all"]):
        assert "time limit" in site.run("vacuum", "--time-limit=1ms", *arguments, code=2).stderr


def test_the_time_limit_holds_when_there_is_no_room_to_update_an_age(site):
    make_databases(site, "one")
    site.connect("one").run("BEGIN", "LOCK t0")
    process = site.start(
        "vacuum", "-Uplain", "-tt0", "--time-limit=3s", "dbname=one connect_timeout=999"
    )
    site.await_lock_wait("one")
    site.sql("ALTER DATABASE one CONNECTION LIMIT 0")
    assert "before the age of 1 database could be updated" in process.communicate(timeout=100)[0]
    assert process.returncode == 2


def test_connect_timeout_comes_from_wherever_libpq_looks(site):
    directory = site.cluster.directory
    services = directory / ".pg_service.conf"

    # libpq names the setting if it gets to see a value that is not a number.
    services.write_text("[mine]\nconnect_timeout=soon\n")
    assert '"connect_timeout"' in site.run("status", "service=mine", code=1).stderr

    # Past a host that never answers, on to the next, and then no more to the first.
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(directory / ".s.PGSQL.1"))
        (directory / ".s.PGSQL.1").chmod(0o777)
        silent.listen()
        services.write_text(
            f"[mine]\nconnect_timeout=2\nhost={directory},{directory}\nport=1,5432\n"
        )
        assert site.status("service=mine")["not_seen"] == []


def test_no_connection_stays_in_a_database_that_is_done(site):
    make_databases(site, "done", "busy")
    blocker = site.connect("busy")
    blocker.run("BEGIN", "LOCK t0")
    process = site.start("vacuum", "-aj4", "-npublic", "--maintenance-db=done")
    site.read_until(process, "is waiting")
    site.await_counters(f"SELECT ({OURS} AND datname = 'done') = 0")
    site.await_counters(f"SELECT ({OURS}) = 2")
    site.sql("DROP DATABASE done")
    blocker.run("COMMIT")
    assert "Done: 6 tables" in process.communicate()[0] and process.returncode == 0


def test_a_database_that_is_dropped_before_its_turn_is_no_failure(site):
    make_databases(site, "first", "second")
    site.sql("INSERT INTO t0 TABLE t0", database="first")
    blocker = site.connect("first")
    blocker.run("ANALYZE t0", "BEGIN", "LOCK t0 IN ACCESS SHARE MODE")
    process = site.start("vacuum", "-af", "-tt0", "--order=size")
    site.await_lock_wait("first")
    site.sql("DROP DATABASE second")
    blocker.run("COMMIT")
    assert "skipped database second" in process.communicate()[0] and process.returncode == 0


def test_watching_holds_no_connection_between_reports(site):
    process = site.start("status", "--watch=1h", "--sample=0", "--format=json", "template1")
    assert process.stdout.readline()
    site.sql("CREATE DATABASE made_from_template1")
