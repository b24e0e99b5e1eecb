"""With fsync on, a vacuum starts its WAL on the way to the disk, and changes nothing by that."""

import pytest
from engine.kit import ENGINE_SETTINGS, Database, Paused, assert_scans_agree, assert_sound, vacuum

from harness.libraries import preload
from harness.session import wait_for

SYNC_FILE_RANGE_WRITE = 2

# The WAL writer and the ring would otherwise flush the WAL before the vacuum gets to it.
SETTINGS = {"wal_writer_delay": "10s", "wal_writer_flush_after": "1GB", "wal_buffers": "8MB"}
NO_RING = "FREEZE, BUFFER_USAGE_LIMIT 0"


@pytest.fixture
def durable(new_cluster):
    """A database with much to vacuum, and a function that lists the write-backs of its WAL."""
    cluster = new_cluster(ENGINE_SETTINGS | SETTINGS, start=False)
    log = cluster.directory / "write_backs"
    preload(cluster, "write_back_log", WRITE_BACK_LOG=str(log))
    db = Database.prepared(cluster.start())
    db.wide_table(26 * 1000, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id % 10 = 0")
    db.run("CHECKPOINT")

    def write_backs():
        lines = log.read_text().splitlines() if log.exists() else []
        return [tuple(map(int, line.split())) for line in lines]

    return db, write_backs


def test_wal_is_written_back_early_and_survives_a_crash(durable):
    db, write_backs = durable
    db.cluster.reload({"fsync": "on"})
    session = db.engine(0)
    vacuum(session, NO_RING)

    calls = write_backs()
    assert len(calls) >= 2
    assert {(length % 8192, flags, result) for _, length, flags, result in calls} == {
        (0, SYNC_FILE_RANGE_WRITE, 0)
    }
    assert {pid for pid, *_ in calls} == {session.pid}
    assert session.value("SHOW wal_writer_delay") == "10s"
    assert session.value("SHOW wal_writer_flush_after") == "1GB"

    db.run("SELECT pg_logical_emit_message(true, 'flush', '')")
    db.cluster.configure({"fsync": "off"}).restart("immediate")
    db = Database(db.cluster)
    assert db.value("SELECT bool_and(all_frozen) FROM pg_visibility_map('t')")
    assert_scans_agree(db, 26 * 900)
    assert_sound(db)


def test_a_worker_writes_back_too(durable):
    db, write_backs = durable
    db.cluster.reload({"fsync": "on"})
    session = db.engine(1, write_once=False)

    # The leader is held at the start of the table, so none of its flushes gets in the way.
    with Paused(db, session, "scanned", NO_RING, key=1):
        wait_for(
            lambda: {pid for pid, *_ in write_backs()} - {session.pid}, "a worker's write-back"
        )


@pytest.mark.parametrize("settings", [{}, {"fsync": "on", "wal_sync_method": "open_datasync"}])
def test_nothing_is_written_back_where_it_cannot_help(durable, settings):
    db, write_backs = durable
    db.cluster.reload(settings)
    assert vacuum(db.engine(0), NO_RING)["wal"] > 4 * 2**20
    assert write_backs() == []
