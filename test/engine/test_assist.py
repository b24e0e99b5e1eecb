"""A process without an index reads a B-tree ahead of the one that vacuums it."""

import psycopg
import pytest
from engine.kit import Database, assert_scans_agree, proof, statement, vacuum

ROWS = 400_000  # About 1,100 pages of index.
CACHED = """SELECT count(*) > 0 FROM pg_buffercache
            WHERE relfilenode = pg_relation_filenode('t_pkey') AND relblocknumber = %s"""


@pytest.fixture
def cold_db(own_db):
    db = own_db()
    db.run(
        f"CREATE TABLE t AS SELECT generate_series(1, {ROWS}) id",
        "ALTER TABLE t ADD PRIMARY KEY (id)",
        "DELETE FROM t WHERE id % 10 = 0",
    )
    db.cluster.restart()
    return Database(db.cluster)


def pin_middle_of_index(db):
    """Near block 550."""
    return db.connect(
        "SET enable_seqscan = off",
        "SET enable_bitmapscan = off",
        "BEGIN",
        f"DECLARE pin CURSOR FOR SELECT id FROM t WHERE id >= {ROWS // 2} ORDER BY id",
        "FETCH 1 FROM pin",
    )


def test_assistant_stays_a_bounded_way_ahead(cold_db):
    """By itself the owner never reads 300 blocks ahead."""
    db = cold_db
    reader = pin_middle_of_index(db)
    session = db.engine(1, maintenance_io_concurrency=10)
    running = session.start(statement(session, "BUFFER_USAGE_LIMIT 0"))
    db.wait_for_event("BufferPin")
    db.session.wait_for(CACHED, 900)
    db.wait_for_event("UpkeepIndexAssist")
    assert not db.value(CACHED, 1080)

    reader.run("COMMIT")
    assert proof(session, running.result())["assisted"] > 0
    db.run("SELECT bt_index_check('t_pkey', true)")
    assert_scans_agree(db, ROWS // 10 * 9)


@pytest.mark.parametrize("event", ["BufferPin", "UpkeepIndexAssist"], ids=["owner", "assistant"])
def test_ending_either_process_ends_the_other(cold_db, event):
    db = cold_db
    reader = pin_middle_of_index(db)
    session = db.engine(1)
    running = session.start(statement(session))
    db.wait_for_event("BufferPin")
    db.run(f"SELECT pg_terminate_backend({db.wait_for_event(event)})")
    with pytest.raises(psycopg.errors.AdminShutdown):
        running.result()
    db.session.wait_for("SELECT count(*) = 0 FROM pg_locks WHERE mode = 'ShareUpdateExclusiveLock'")

    reader.run("COMMIT")
    assert vacuum(db.engine(1))["dead_items"] == ROWS // 10
    assert_scans_agree(db, ROWS // 10 * 9)


def test_throttled_vacuum_has_no_assistant(cold_db):
    session = cold_db.engine(1, vacuum_cost_delay=0.01, vacuum_cost_limit=10000)
    assert "assisted" not in vacuum(session, "BUFFER_USAGE_LIMIT 0")
