"""An error, a cancel, a killed process or a crash loses nothing, and the next vacuum finishes."""

import os
import signal
import struct

import psycopg
import pytest
from engine.kit import (
    ANY_PROCESS,
    ANY_WORKER,
    ENGINE_SETTINGS,
    Database,
    Gate,
    Paused,
    assert_scans_agree,
    assert_sound,
    statement,
    vacuum,
)
from engine.mishaps import assert_recovers, bloat, damage, error_of

from harness.session import wait_for

POINTS = [
    ("scanned", ANY_WORKER),
    ("indexes", ANY_PROCESS),
    ("index", ANY_WORKER),
    ("finish", ANY_PROCESS),
    ("finished", ANY_WORKER),
    ("cleanup", ANY_PROCESS),
    ("truncate", ANY_PROCESS),
]


@pytest.mark.parametrize(("point", "who"), POINTS)
@pytest.mark.parametrize("how", ["cancel", "terminate"])
def test_interruption(db, point, who, how):
    rows = bloat(db)
    session = db.engine(2, vacuum_cost_delay=0.001)
    gate = Gate(db, point, who)
    running = session.start(statement(session))
    waiting = gate.wait()
    db.run(f"SELECT pg_{how}_backend({session.pid if how == 'cancel' else waiting})")
    with pytest.raises(psycopg.OperationalError):
        running.result()

    db.session.wait_for(
        "SELECT count(*) = 0 FROM pg_stat_activity WHERE leader_pid = %s", session.pid
    )
    db.session.wait_for("SELECT count(*) = 0 FROM pg_locks WHERE relation = 't'::regclass")
    gate.open()
    if not session.connection.closed:
        assert session.value("SELECT count(*) FROM pg_stat_progress_vacuum") == 0
    assert_recovers(db, rows, with_engine=how == "cancel")


@pytest.mark.parametrize(("point", "who"), [POINTS[0], POINTS[3], POINTS[4], POINTS[6]])
def test_crash(new_cluster, point, who):
    cluster = new_cluster(
        ENGINE_SETTINGS | {"wal_consistency_checking": "all", "restart_after_crash": "off"}
    )
    cluster.expects_crash = True
    db = Database.prepared(cluster)
    rows = bloat(db)
    standby = new_cluster.standby(cluster)

    session = db.engine(2)
    gate = Gate(db, point, who)
    session.start(statement(session, "FREEZE"))
    victim = gate.wait()
    standby.wait_for_replay(cluster)
    os.kill(victim, signal.SIGKILL)
    wait_for(lambda: not cluster.running(), "the server to stop")
    cluster.restart()

    db = Database(cluster)
    assert_recovers(db, rows, with_engine=True)
    standby.wait_for_replay(cluster)
    replica = Database(standby)
    assert_scans_agree(replica, rows)
    assert replica.rows("SELECT * FROM verify_heapam('t')") == []
    assert replica.rows("SELECT * FROM pg_visibility('t')") == db.rows(
        "SELECT * FROM pg_visibility('t')"
    )


def test_page_with_a_wrong_checksum(own_db):
    db = own_db()
    bloat(db)
    db = damage(db, 57 * 8192 + 5000, b"damage")
    for workers in (0, 2):
        ours = error_of(db.engine(workers), "VACUUM t")
        stock = error_of(db.session, "VACUUM t")
        assert (ours.sqlstate, ours.message_primary) == (stock.sqlstate, stock.message_primary)
        assert "block 57" in ours.message_primary
        assert 'relation "public.t"' in ours.context


@pytest.mark.parametrize("write_once", [False, True])
def test_xid_from_before_the_horizon(own_db, write_once):
    db = own_db(checksums=False)
    db.wide_table(2000, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id % 2 = 0")
    start = db.value("SELECT lp_off FROM heap_page_items(get_raw_page('t', 57)) WHERE lp = 3")
    db = damage(db, 57 * 8192 + start, struct.pack("=I", 5))
    before = db.frozen_xid()

    ours = error_of(db.engine(2, write_once=write_once), "VACUUM t")
    assert ours.message_primary == error_of(db.session, "VACUUM t").message_primary
    assert 'block 57 offset 3 of relation "public.t"' in ours.context
    assert ours.context.count("block") == 1
    assert db.frozen_xid() == before


def test_a_failed_leader_locks_no_page_while_it_waits_for_a_worker(own_db):
    db = own_db(checksums=False)
    db.wide_table(20000, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id % 2 = 0")
    start = db.value("SELECT lp_off FROM heap_page_items(get_raw_page('t', 1)) WHERE lp = 3")
    db = damage(db, 8192 + start, struct.pack("=I", 5))
    activity = "SELECT wait_event FROM pg_stat_activity WHERE pid = %s"

    # A process that is stopped in its check for deadlocks would hold up every other.
    session = db.engine(1, write_once=False, deadlock_timeout="1h")
    before_the_damage, for_the_worker = Gate(db, "scanned", 0), Gate(db, "scanned", ANY_WORKER)
    running = session.start(statement(session))
    assert before_the_damage.wait() == session.pid
    worker = for_the_worker.wait()
    os.kill(worker, signal.SIGSTOP)
    try:
        before_the_damage.open()
        wait_for(lambda: db.value(activity, session.pid) == "BgworkerShutdown", "the error")
        reader = db.connect()
        reading = reader.start("SELECT get_raw_page('t', 1)")
        blocked = ("BufferContent", "BufferShared")
        wait_for(lambda: reading.done() or db.value(activity, reader.pid) in blocked, "the read")
        assert reading.done()
    finally:
        os.kill(worker, signal.SIGCONT)
    assert reading.exception() is None
    assert "block 1 offset 3" in running.exception().diag.context


def test_impossible_number_of_line_pointers(own_db):
    db = own_db(checksums=False)
    db.run("CREATE TABLE t AS SELECT 1 id")
    db = damage(db, 12, struct.pack("=H", 4000))
    assert error_of(db.engine(0), "VACUUM t").sqlstate == "XX001"


def test_wrong_visibility_bits_are_repaired_with_stocks_warnings(own_db):
    db = own_db(checksums=False)
    db.wide_table(
        200, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id = 1", "VACUUM (INDEX_CLEANUP OFF) t"
    )
    all_visible = struct.pack("=H", 4)
    db = damage(damage(db, 10, all_visible), 3 * 8192 + 10, struct.pack("=H", 0))
    session = db.engine(0)
    vacuum(session, "DISABLE_PAGE_SKIPPING")
    assert [notice.text for notice in session.notices if notice.severity == "WARNING"] == [
        "dead line pointer found on page marked all-visible"  # 19's pruning repairs this itself.
        if db.cluster.installation.major >= 19
        else 'page containing LP_DEAD items is marked as all-visible in relation "t" page 0',
        'page is not marked all-visible but visibility map bit is set in relation "t" page 3',
    ]
    assert_sound(db)


def test_new_and_empty_pages(own_db):
    db = own_db()
    db.wide_table(260, "DELETE FROM t WHERE id <= 52")
    db = damage(db, 10 * 8192, bytes(3 * 8192))
    session = db.engine(1)
    vacuum(session, "TRUNCATE OFF")
    assert db.rows("SELECT blkno FROM pg_freespace('t') WHERE avail > 8000") == [
        (0,),
        (1,),
        (10,),
        (11,),
        (12,),
    ]
    assert db.value("SELECT all_visible FROM pg_visibility_map_summary('t')") == 10
    assert vacuum(session)["truncated"] == 3


def test_truncation_comes_after_the_workers_have_gone(db):
    bloat(db)
    with Paused(db, db.engine(2), "truncate") as paused:
        workers = "SELECT count(*) FROM pg_stat_activity WHERE leader_pid = %s"
        assert db.value(workers, paused.pid) == 0
    assert paused.report["truncated"] > 0


def test_truncation_spares_rows_that_arrived_after_the_scan(db):
    rows = bloat(db)
    with Paused(db, db.engine(2), "truncate"):
        db.run("INSERT INTO t SELECT g, 0, repeat('y', 268) FROM generate_series(1, 2400) g")
    assert_scans_agree(db, rows + 2400)


def test_truncation_backs_off(db):
    bloat(db)
    db.connect("BEGIN", "LOCK t IN ACCESS SHARE MODE")
    session = db.engine(1)
    running = session.start(statement(session))
    db.wait_for_event("VacuumTruncate", session.pid)
    db.run("SET lock_timeout = '1s'", "SELECT count(*) FROM t")
    assert '"t": stopping truncate due to conflicting lock request' in [
        n.text for n in running.result()
    ]


@pytest.mark.parametrize("tail", [0, 1])
def test_no_exclusive_lock_is_taken_for_nothing(db, tail):
    db.wide_table(
        26 * 200, f"DELETE FROM t WHERE id > 26 * {200 - tail}", "VACUUM (FREEZE, TRUNCATE OFF) t"
    )
    db.connect("BEGIN", "LOCK t IN ACCESS SHARE MODE")
    session = db.engine(0)
    assert vacuum(session)["scanned"] == 1
    assert not [notice for notice in session.notices if "stopping truncate" in notice.text]
