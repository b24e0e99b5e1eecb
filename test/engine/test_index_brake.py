"""The timer that slows an index down must not disturb the server, or other sessions."""

import pytest
from engine.kit import Paused, proof, statement

from harness.libraries import probe_library


def test_timer_does_not_make_a_slow_spinlock_look_stuck(own_db):
    """The server panics after 1,000 sleeps for a spinlock, and any signal ends such a sleep."""
    db = own_db()
    db.wide_table(260, "CREATE INDEX i ON t (id)", "DELETE FROM t WHERE id % 2 = 0")
    db.run(
        f"""CREATE FUNCTION hold_buffer_header(regclass, int, int) RETURNS void
            LANGUAGE c AS '{probe_library(db.cluster.installation)}'"""
    )
    with Paused(
        db, db.engine(0, max_wal_rate="1GB", share_indexes="off"), "index", key=0
    ) as paused:
        holding = paused.gate.holder.start("SELECT hold_buffer_header('i', 1, 3000)")
        db.wait_for_event("SpinDelay", paused.pid)
        holding.result()
    assert "stuck spinlock" not in db.cluster.log()


def test_timer_does_not_flood_the_log_during_a_lock_wait(db):
    """With log_lock_waits, the server repeats its message each time that the process is woken."""
    db.run(
        """CREATE FUNCTION locking(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql
           AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN id; END $$""",
        "CREATE TABLE t (id int)",
        "CREATE INDEX ON t USING brin (locking(id)) WITH (pages_per_range = 1)",
        "INSERT INTO t SELECT generate_series(1, 1000)",
        "SELECT pg_advisory_lock(1)",
    )
    session = db.engine(0, max_wal_rate="1GB", log_lock_waits="on", deadlock_timeout="10ms")
    running = session.start(statement(session))
    db.session.wait_for(
        "SELECT bool_or(now() - waitstart > '1s') FROM pg_locks WHERE pid = %s",
        session.pid,
    )
    db.run("SELECT pg_advisory_unlock(1)")
    proof(session, running.result())
    assert 0 < db.cluster.log().count(f"process {session.pid} still waiting") < 50


def test_gin_does_not_pause_on_page_after_page_of_its_pending_list(db):
    """It holds a lock on the page that it is reading, and inserts need the last of them."""
    if not db.cluster.installation.delays_under_page_locks:
        pytest.skip("this server has no delay point under that lock")
    db.run(
        "CREATE TABLE t (tags int[])",
        "CREATE INDEX i ON t USING gin (tags) WITH (gin_pending_list_limit = 100000)",
        "INSERT INTO t SELECT '{1}' FROM generate_series(1, 60000)",
        "VACUUM (INDEX_CLEANUP OFF, FREEZE) t",
    )

    # With so little memory the list is moved in several batches, and each leaves a pause due.
    session = db.engine(0, max_wal_rate="40kB", maintenance_work_mem="64kB")
    running = session.start(statement(session))
    pinned = """SELECT relblocknumber FROM pg_buffercache
                WHERE relfilenode = pg_relation_filenode('i') AND pinning_backends > 0"""
    asleep = "SELECT wait_event = 'VacuumDelay' FROM pg_stat_activity WHERE pid = %s"

    # The two views are read at different moments, and between pauses GIN pins 16 pages at once.
    # So a page counts only if it is pinned both before and after a pause is seen.
    blocks = set()
    while not running.done():
        before = set(db.rows(pinned))
        if db.value(asleep, session.pid):
            blocks.update(block for (block,) in before & set(db.rows(pinned)))
    proof(session, running.result())
    assert blocks, "it never paused"
    assert not [block for block in blocks if set(range(block, block + 5)) <= blocks]
