"""The scheduler is in nobody's way, except in that of autovacuum."""

import re

import psycopg
import pytest
from engine.kit import ANY_WORKER, Gate
from horizon.kit import preloaded
from scheduler.kit import FLUSH, Scheduled, scheduler_probe

from harness.session import wait_for


def held(db, point="scanned", *key, **settings):
    """Start the scheduler, and return when a job stands at a gate."""
    gate = Gate(db, point, *key)
    db.start(**settings)
    gate.wait()
    return gate


@pytest.mark.parametrize(
    "statement",
    ["ALTER TABLE t ADD extra int", "ALTER INDEX t_id_idx SET TABLESPACE pg_default", "ANALYZE t"],
)
def test_it_gives_way_to_a_lock_request_and_returns(db, statement):
    db.bloated()
    gate = held(db)
    db.run(statement)
    job = db.wait("history", "t", outcome="gave way")
    assert job.message == f"process {db.session.pid} was waiting for a lock"
    assert not job.vacuumed and job.wal_bytes is None
    assert "ERROR" not in db.cluster.log()

    gate.open()
    assert db.done().times_given_way == 1
    assert db.dead_rows() == 0


def test_it_gives_way_while_it_waits_for_a_pinned_page(db):
    db.table(options="WITH (autovacuum_freeze_table_age = 0, autovacuum_freeze_min_age = 0)")
    db.delete()
    db.pin(3)
    db.start()
    db.wait_for_event(db.cluster.installation.pin_wait_event)
    db.run("CREATE INDEX ON t (v)")
    db.wait("history", "t", outcome="gave way")


def test_its_parallel_workers_give_way_too(db):
    db.bloated(rows=3000)
    gate = held(db, "scanned", ANY_WORKER, **{"pg_upkeep.min_parallel_size": 0})
    query = "SELECT pid FROM pg_stat_activity WHERE leader_pid = %s"
    worker = db.session.wait_for(query, db.wait("jobs", "t").pid)
    db.run("DROP INDEX t_id_idx")
    db.session.wait_for("SELECT count(*) = 0 FROM pg_stat_activity WHERE pid = %s", worker)
    gate.open()
    assert db.done().parallel_workers > 0


def test_it_gives_way_when_only_a_parallel_worker_holds_the_lock(new_db, installation):
    libraries = preloaded(installation)["shared_preload_libraries"]
    db = new_db({"shared_preload_libraries": f"{libraries},{scheduler_probe(installation)}"})
    db.bloated(rows=3000)
    gate = held(db, "scanned", ANY_WORKER, **{"pg_upkeep.min_parallel_size": 0})
    leaders = db.rows(
        """SELECT DISTINCT leader_pid FROM pg_locks JOIN pg_stat_activity USING (pid)
           WHERE locktype = 'advisory' AND (classid, objid) = (7, 7)"""
    )
    assert leaders == [(db.wait("jobs", "t").pid,)]
    db.run("SELECT pg_advisory_xact_lock(7, 7)")
    job = db.wait("history", "t", outcome="gave way")
    assert job.message == f"process {db.session.pid} was waiting for a lock"
    gate.open()
    db.done()


def test_the_job_is_the_victim_of_a_deadlock(db):
    db.bloated()
    user = db.connect("SET deadlock_timeout = '1h'")
    user.run("BEGIN", "ALTER INDEX t_id_idx SET TABLESPACE pg_default")
    db.start()
    db.wait_for_event("relation")
    user.run("LOCK t", "COMMIT")
    assert db.done().times_given_way == 1
    assert "deadlock" not in db.cluster.log().replace("deadlock_timeout", "")


def test_it_gives_way_while_the_list_of_databases_is_locked(db):
    db.bloated()
    held(db, deadlock_timeout="1s")
    db.run("BEGIN", "LOCK pg_database", "SET LOCAL lock_timeout = '100s'", "LOCK t", "COMMIT")
    db.wait("history", "t", outcome="gave way")


def test_a_short_wait_or_one_for_something_else_cancels_nothing(db):
    db.bloated()
    db.table("other")
    gate = held(db, deadlock_timeout="1h")
    with pytest.raises(psycopg.errors.LockNotAvailable):
        db.connect("SET lock_timeout = '300ms'", "TRUNCATE t")

    db.configure(deadlock_timeout="10ms")
    db.connect("BEGIN", "LOCK other")
    with pytest.raises(psycopg.errors.LockNotAvailable):
        db.connect("SET lock_timeout = '300ms'", "TRUNCATE other")
    gate.open()
    assert db.done().times_given_way == 0


def test_a_table_that_keeps_giving_way_is_reported_and_keeps_its_progress(db):
    db.bloated()
    gate = held(db, log_autovacuum_min_duration=0)
    for _ in range(3):
        gate.wait()
        db.run("BEGIN", "LOCK t", "COMMIT")
    db.wait("history", "t", times_given_way=3)
    assert 'WARNING:  pg_upkeep: vacuum of table "postgres.public.t" has given way 3 times' in (
        db.cluster.log()
    )
    db.run("BEGIN", "LOCK t")
    assert db.wait("queue", "t", state="locked").times_given_way >= 3
    db.run("COMMIT")

    gate.open()
    db.done()
    assert re.findall(r"(\d+) deferred", db.cluster.log()) == ["0"]


def test_autovacuum_against_wraparound_waits_for_it(db):
    db.table(options="WITH (autovacuum_freeze_max_age = 100000)")
    db = db.aged(150_000)
    gate = held(db, "cutoffs")
    db.configure(autovacuum="on", autovacuum_naptime=1)
    db.session.wait_for(
        """SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid)
           WHERE backend_type = 'autovacuum worker' AND waitstart < now() - interval '0.7 s'"""
    )
    gate.open()
    assert db.done().times_given_way == 0


def test_it_neither_queues_behind_autovacuum_nor_cancels_it(new_db):
    db = new_db({"autovacuum_naptime": 1})
    slow = "WITH (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1)"
    db.bloated(options=slow, rows=20000)
    db.configure(autovacuum="on")
    autovacuum = "SELECT pid FROM pg_stat_progress_vacuum WHERE relid = 't'::regclass"
    pid = db.session.wait_for(autovacuum)

    db.start()
    db.wait("queue", "t", state="locked")
    db.settle()
    assert db.value(autovacuum) == pid
    assert db.view("history", "t") == []
    assert "canceling autovacuum" not in db.cluster.log()


@pytest.mark.parametrize(
    "statement",
    [
        "DROP DATABASE other",
        "CREATE DATABASE copy TEMPLATE other",
        "ALTER DATABASE other RENAME TO renamed",
    ],
)
def test_it_leaves_a_database_that_a_command_needs(db, statement):
    db.run("CREATE DATABASE other")
    other = Scheduled(db.cluster, "other")
    other.bloated(rows=20000)
    other.disconnect()
    db.start(autovacuum_vacuum_cost_delay=100, autovacuum_vacuum_cost_limit=1)
    db.session.wait_for("SELECT 1 FROM pg_stat_progress_vacuum")

    db.run(statement)
    job = db.wait("history", "t", outcome="gave way")
    assert job.message == "a command needed the database to itself"
    if statement.startswith("DROP"):
        wait_for(lambda: not db.view("queue"), "the queue to forget the database")


def test_an_owner_who_may_signal_nobody_can_drop_a_database_by_force(db):
    db.run(
        "CREATE ROLE owner LOGIN", "CREATE ROLE stranger LOGIN", "CREATE DATABASE other OWNER owner"
    )
    other = Scheduled(db.cluster, "other")
    other.bloated(rows=20000)
    other.disconnect()
    db.session.wait_for("SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = 'other'")
    db.start(
        autovacuum_vacuum_cost_delay=100,
        autovacuum_vacuum_cost_limit=1,
        **{"pg_upkeep.min_parallel_size": 0},
    )
    db.session.wait_for("SELECT 1 FROM pg_stat_activity WHERE leader_pid IS NOT NULL")

    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="must be owner"):
        db.connect("DROP DATABASE other (FORCE)", user="stranger")
    db.connect("DROP DATABASE other (FORCE)", user="owner")
    assert db.wait("history", "t").outcome == "gave way"


@pytest.mark.parametrize("mode", ["smart", "fast"])
def test_it_does_not_hold_up_a_shutdown(db, mode):
    db.bloated(rows=20000)
    db.start(autovacuum_vacuum_cost_delay=100, autovacuum_vacuum_cost_limit=1)
    db.session.wait_for("SELECT 1 FROM pg_stat_progress_vacuum")
    db.disconnect()
    db.cluster.stop(mode)
    assert "database system is shut down" in db.cluster.log()
    assert "abnormal" not in db.cluster.log()


def test_turning_it_off_stops_its_jobs(db):
    db.bloated()
    db.bloated("waiting", 30)
    held(db, max_workers=1)
    db.wait("queue", "waiting", state="ready")
    db.configure(**{"pg_upkeep.scheduler": "off"})
    db.wait("history", "t", outcome="stopped")
    wait_for(lambda: db.view("jobs") == db.view("queue") == [], "the views to empty")


def test_no_job_outlives_the_launcher(db):
    db.bloated()
    gate = held(db)
    job, launcher = db.wait("jobs", "t").pid, db.launcher()
    db.rows("SELECT pg_terminate_backend(%s)", launcher)
    db.session.wait_for("SELECT count(*) = 0 FROM pg_stat_activity WHERE pid = %s", job)
    gate.open()
    db.done()
    assert db.launcher() != launcher


@pytest.mark.parametrize("allowed", [False, True])
def test_it_truncates_only_when_allowed(db, allowed):
    db.table("plain")
    db.table("forbidden", options="WITH (vacuum_truncate = off)")
    db.run("DELETE FROM plain WHERE id > 100", "DELETE FROM forbidden WHERE id > 100", FLUSH)
    db.start(**{"truncate": "on"} if allowed else {})
    for name in ("plain", "forbidden"):
        before = db.done(name).table_pages
        shrunk = db.value("SELECT pg_relation_size(%s) / 8192", name) < before
        assert shrunk == (allowed and name == "plain")
