"""A reader on a standby sees the rows of its snapshot, or is cancelled."""

import psycopg
import pytest
from engine.kit import (
    ENGINE_SETTINGS,
    Database,
    Gate,
    Paused,
    count_by,
    half_deleted,
    proof,
    statement,
    stock_vacuum,
    vacuum,
)


@pytest.fixture
def pair(new_cluster):
    """A primary, and a standby without the extension that cancels conflicting queries at once."""
    primary = Database.prepared(new_cluster(ENGINE_SETTINGS))
    standby = new_cluster.standby(primary.cluster, {"max_standby_streaming_delay": 0})
    return primary, standby


@pytest.mark.parametrize("point", ["scan", "indexes", "finish", "cleanup"])
def test_standby_reader_is_right_or_cancelled(pair, point):
    db, standby = pair
    # The first noted page has an older death than the others, so its own record is not enough.
    db.wide_table(10000, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id = 1")
    standby.wait_for_replay(db.cluster)
    reader = standby.connect()
    reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    db.run("DELETE FROM t WHERE id % 2 = 0 AND id > 5000")

    with Paused(db, db.engine(2), point) as paused:
        standby.wait_for_replay(db.cluster)
        try:
            seen = count_by(reader, "indexscan")
        except (psycopg.errors.SerializationFailure, psycopg.OperationalError):
            seen = "cancelled"
    assert seen == (9999 if point == "scan" else "cancelled")
    assert paused.report["deferred"] > 100


INSERT = "INSERT INTO t SELECT generate_series(101, 110)"
INDEX = "CREATE INDEX ON t (id)"

# What happens before a reader takes its snapshot, what after, and the vacuum's options.
# Each leaves one kind of record as the only one that conflicts with the reader.
CONFLICTS = {
    "marking": ([INDEX], INSERT, ""),
    "marking after freeing": (
        [INDEX, "INSERT INTO t VALUES (0)", "DELETE FROM t WHERE id = 0"],
        INSERT,
        "INDEX_CLEANUP ON",
    ),
    "freezing": ([INDEX], INSERT, "FREEZE"),
    "pruning": ([], "DELETE FROM t WHERE id > 90", ""),
}


@pytest.mark.parametrize("write_once", [False, True])
def test_each_record_cancels_the_reader_that_it_would_mislead(pair, write_once):
    db, standby = pair
    for work, (before, after, options) in CONFLICTS.items():
        db.run("CREATE TABLE t AS SELECT generate_series(1, 100) id", *before)
        # A page that has an image already is not frozen unasked.
        db.run("INSERT INTO t VALUES (1)")
        standby.wait_for_replay(db.cluster)
        reader = standby.connect()
        reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
        assert count_by(reader, "indexonlyscan" if before else "seqscan") == 101
        db.run(after, "SELECT pg_logical_emit_message(false, '', '', true)")

        report = vacuum(db.engine(0, write_once=write_once), options)
        assert db.value("SELECT all_visible FROM pg_visibility_map('t', 0)"), work
        standby.wait_for_replay(db.cluster)
        with pytest.raises(psycopg.OperationalError, match=r"conflict with recovery|closed"):
            count = count_by(reader, "indexonlyscan" if before else "seqscan")
            pytest.fail(f"after {work} the reader goes on, and sees {count} rows")
        assert (report["frozen"] > 0) == (work == "freezing")
        db.run("DROP TABLE t")


@pytest.mark.parametrize("work", ["freeing", "freezing"])
def test_standby_cursor_survives_work_that_moves_no_tuple(pair, work):
    db, standby = pair
    half_deleted(db)
    stock_vacuum(db, "INDEX_CLEANUP OFF" if work == "freeing" else "")
    standby.wait_for_replay(db.cluster)
    reader = standby.connect()
    reader.run("BEGIN", "DECLARE c CURSOR FOR SELECT pad FROM t", "MOVE 100 IN c")

    report = vacuum(db.engine(0), "FREEZE" if work == "freezing" else "")
    assert report["dead_items" if work == "freeing" else "frozen"] == 1000
    standby.wait_for_replay(db.cluster)
    assert len(reader.rows("FETCH ALL FROM c")) == 900


def test_conflict_xid_covers_the_workers_and_whole_chains(pair):
    db, standby = pair
    db.run("CREATE TABLE t (id int, v int) WITH (fillfactor = 10)", "CREATE INDEX ON t (id)")
    db.run("INSERT INTO t SELECT g, 0 FROM generate_series(1, 22000) g")
    # The worker begins in the middle of the table. Page 0 carries the record.
    db.run("DELETE FROM t WHERE id = 1", "UPDATE t SET v = 1 WHERE id = 11030")
    standby.wait_for_replay(db.cluster)
    reader = standby.connect()
    reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    db.run("DELETE FROM t WHERE id = 11030")

    with Paused(db, db.engine(1), "finish", "INDEX_CLEANUP ON") as paused:
        standby.wait_for_replay(db.cluster)
        with pytest.raises(psycopg.OperationalError):
            count_by(reader, "indexscan")
    assert paused.report["deferred"] == 2


def test_each_round_logs_its_own_conflict_xid(pair):
    db, standby = pair
    db.run(
        "CREATE TABLE t (id int) WITH (fillfactor = 10)",
        "INSERT INTO t SELECT generate_series(1, 130000)",
    )
    db.run("CREATE INDEX ON t (id)", "DELETE FROM t WHERE id % 2 = 0 AND id <= 110000")
    standby.wait_for_replay(db.cluster)
    reader = standby.connect()
    reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    db.run("DELETE FROM t WHERE id % 2 = 0 AND id > 120000")

    session = db.engine(0, maintenance_work_mem="64kB")
    second_round = Gate(db, "scanned", 5800)
    running = session.start(statement(session))
    second_round.wait()
    standby.wait_for_replay(db.cluster)
    assert count_by(reader, "indexscan") == 75000

    finish = Gate(db, "finish")
    second_round.open()
    finish.wait()
    standby.wait_for_replay(db.cluster)
    with pytest.raises(psycopg.OperationalError):
        count_by(reader, "indexscan")
    finish.open()
    assert proof(session, running.result())["rounds"] == 2


def test_unlogged_table_logs_no_conflict_xid(pair):
    db, standby = pair
    half_deleted(db)
    db.run("ALTER TABLE t SET UNLOGGED", "DELETE FROM t WHERE id % 4 = 1", "CHECKPOINT")
    assert vacuum(db.engine(2))["deferred"] > 0
    standby.wait_for_replay(db.cluster)
    db.cluster.restart("immediate")
