"""A process without an index reads a B-tree ahead of the one that vacuums it."""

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


def test_assistant_stays_a_bounded_way_ahead(cold_db):
    """A cursor's pin stops the owner near block 550, and by itself it never reads 300 ahead."""
    db = cold_db
    reader = db.connect(
        "SET enable_seqscan = off",
        "SET enable_bitmapscan = off",
        "BEGIN",
        f"DECLARE pin CURSOR FOR SELECT id FROM t WHERE id >= {ROWS // 2} ORDER BY id",
        "FETCH 1 FROM pin",
    )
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


def test_throttled_vacuum_has_no_assistant(cold_db):
    session = cold_db.engine(1, vacuum_cost_delay=0.01, vacuum_cost_limit=10000)
    assert "assisted" not in vacuum(session, "BUFFER_USAGE_LIMIT 0")
