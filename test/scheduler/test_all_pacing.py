"""With "all", jobs go by the harm that they do, by chosen cost settings, and by one WAL rate."""

import pytest
from engine.kit import Gate
from scheduler.kit import FLUSH, repeatedly

from harness.session import wait_for

ALWAYS = "0:00-24:00"


@pytest.fixture
def db(plain_db):
    return plain_db


def limits(db, table="t"):
    return db.wait("pace", table).max_slowdown, db.wait("jobs", table).cost_delay


def test_pacing_takes_the_place_of_the_cost_delay_unless_that_was_chosen(db):
    db.bloated()
    gate = Gate(db, "scanned")
    for mode, settings, expected in (
        ("on", {}, (None, 2)),
        ("all", {}, (10, 0)),
        ("all", {"pg_upkeep.max_slowdown": 0}, (None, 2)),
        ("all", {"pg_upkeep.max_slowdown": "25%"}, (25, 0)),
        ("all", {"autovacuum_vacuum_cost_limit": 200}, (25, 2)),
        ("all", {"quiet_hours": ALWAYS}, (100, 0)),
    ):
        db.configure(**settings, include="t", min_table_size=0, **{"pg_upkeep.scheduler": mode})
        gate.wait()
        assert limits(db) == expected
        db.configure(**{"pg_upkeep.scheduler": "off"})
        wait_for(lambda: not db.view("jobs"), "the job to stop")


def test_a_tables_own_cost_parameter_is_obeyed(db):
    db.bloated(options="WITH (autovacuum_vacuum_cost_limit = 5000)")
    gate = Gate(db, "scanned")
    db.start_all(include="t")
    gate.wait()
    assert limits(db) == (10, 2)


def test_a_job_spares_a_busy_session_until_the_quiet_hours_begin(db):
    db.bloated(rows=20_000, options="WITH (autovacuum_vacuum_cost_limit = 1)")
    db.run("ALTER DATABASE postgres SET pg_upkeep.max_slowdown = 0")
    busy = db.connect()
    with repeatedly(lambda: busy.run("SELECT count(*) FROM generate_series(1, 300000)"), pause=0):
        db.start_all(include="t", **{"pg_upkeep.max_slowdown": 1})
        wait_for(lambda: (db.wait("pace", "t").pace or 100) < 100, "a slower pace")
        assert db.wait("pace", "t").pace_reason is not None
        db.configure(quiet_hours=ALWAYS)
        db.done()


def test_a_databases_own_wal_rate_does_not_reach_the_jobs(db):
    db.bloated(rows=20_000)
    db.run("CHECKPOINT", "ALTER DATABASE postgres SET pg_upkeep.max_wal_rate = '1kB'")
    db.start_all(include="t")
    held = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'UpkeepWalRate'"
    wait_for(lambda: db.value(held) or db.view("history", "t"), "the job")
    assert db.value(held) is None


def test_jobs_share_one_wal_rate(db):
    """The first job's debt holds the second up, though that has written next to nothing."""
    db.bloated("first", rows=20_000)
    db.table("second", rows=200)
    db.run("CHECKPOINT")
    db.delete("second")
    db.start_all(include="first", **{"pg_upkeep.max_wal_rate": "1kB"})
    db.wait_for_event("UpkeepWalRate")
    db.configure(include="first, second", **{"pg_upkeep.max_wal_rate": "1TB"})
    held = """SELECT pid FROM upkeep.scheduler_jobs JOIN pg_stat_activity USING (pid)
              WHERE table_name = 'second' AND wait_event = 'UpkeepWalRate'"""
    wait_for(lambda: db.value(held) or db.view("history", "second"), "the second job")
    assert db.view("history", "second") == []


def test_a_tiny_tables_job_spares_its_maps(db):
    recorded = "SELECT array_agg(avail ORDER BY blkno) FROM pg_freespace('t')"
    db.run("CREATE EXTENSION pg_freespacemap")
    db.run("CREATE TABLE t (id int, v int) WITH (fillfactor = 50, autovacuum_vacuum_threshold = 0)")
    db.run("INSERT INTO t SELECT generate_series(1, 100), 0", FLUSH, "VACUUM ANALYZE t")
    before = db.value(recorded)

    # Each updated row keeps a second line pointer.
    db.run("UPDATE t SET v = 1 WHERE id <= 30", FLUSH, "CHECKPOINT")
    db.start_all(include="t")
    assert db.done(vacuumed=True).wal_bytes < 4000
    assert db.value(recorded) == before

    db.configure(wal_compression="off")
    db.run("BEGIN", "DELETE FROM t WHERE id > 50", "CHECKPOINT", "COMMIT", FLUSH)
    assert db.done(count=2, vacuumed=True).wal_bytes > 3 * 8000
    assert db.value(recorded) > before


def test_a_vacuum_that_is_half_due_comes_before_a_checkpoint(new_plain_db):
    db = new_plain_db({"max_wal_size": "400MB", "checkpoint_timeout": "1d"})
    quiet = "WITH (autovacuum_analyze_threshold = 1000)"
    db.bloated("half", percent=15, options=quiet)
    db.bloated("less", percent=10, options=quiet)
    db.run("CHECKPOINT")
    db.start_all()
    db.settle()
    assert db.view("history", "half") == []

    # The server would begin a checkpoint after 13 segments.
    for _ in range(11):
        db.run("SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal()")
    db.settle()
    db.settle()
    assert db.view("history", "half", vacuumed=True) and db.view("history", "less") == []
