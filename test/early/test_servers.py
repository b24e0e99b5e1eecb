"""When early passes run at all, and what crashes and standbys make of their WAL."""

import psycopg
import pytest
from early.kit import MANY_PAGES, ROWS_PER_PAGE, Early
from engine.kit import Gate, assert_scans_agree, assert_sound, count_by


def wait_for_state(db, state, reason=""):
    def has_come():
        status = db.status()
        return status["state"] == state and reason in (status["reason"] or "")

    db.hasten(has_come, f"the state {state}")


def test_the_view_says_why_passes_do_not_run(new_db):
    db = new_db({"pg_upkeep.early_vacuum": "auto", "pg_upkeep.scheduler": "on"})
    wait_for_state(db, "off", '"pg_upkeep.scheduler" is not all')
    db.create()
    db.append(MANY_PAGES)

    db.cluster.reload({"pg_upkeep.scheduler": "off", "pg_upkeep.early_vacuum": "False"})
    wait_for_state(db, "off", '"pg_upkeep.early_vacuum" is off')
    db.cluster.reload({"pg_upkeep.scheduler_pause_hours": "always", "pg_upkeep.early_vacuum": "ON"})
    wait_for_state(db, "held back", "invalid")
    db.cluster.reload({"pg_upkeep.scheduler_pause_hours": "00:00-24:00"})
    wait_for_state(db, "paused", "scheduler_pause_hours")
    assert (db.status()["passes"], db.status()["read_lsn"]) == (0, None)

    # What changed earlier in the cycle is found. A pass that is turned off leaves at once.
    gate = Gate(db, "early slice")
    db.cluster.reload({"pg_upkeep.scheduler_pause_hours": ""})
    db.hasten(gate.arrival, "a pass")
    db.cluster.reload({"pg_upkeep.early_vacuum": "off"})
    wait_for_state(db, "off")
    gate.open()
    db.session.wait_for("SELECT passes = 1 FROM upkeep.early_vacuum")
    assert db.frozen() == set()

    db.cluster.reload({"pg_upkeep.early_vacuum": "on", "autovacuum_work_mem": "64kB"})
    db.run(
        """CREATE TABLE vast WITH (fillfactor = 10) AS
           SELECT repeat('x', 500) FROM generate_series(1, 5000)"""
    )
    wait_for_state(db, "active", "filled its memory")
    db.wait_until_frozen(MANY_PAGES)

    for settings, state, reason in (
        ({"max_worker_processes": 1, "max_logical_replication_workers": 0}, "active", "too low"),
        ({"shared_preload_libraries": ""}, "off", "shared_preload_libraries"),
    ):
        db.cluster.configure(settings).restart()
        db = Early(db.cluster, db.name)
        db.append(MANY_PAGES)
        wait_for_state(db, state, reason)


@pytest.mark.parametrize("checksums", [True, False])
def test_crash_recovery_and_a_standby_agree_with_the_primary(new_db, new_cluster, checksums):
    db = new_db(
        {"wal_consistency_checking": "heap2", "wal_keep_size": "200MB"}, checksums=checksums
    )
    standby = Early(new_cluster.standby(db.cluster, {"max_standby_streaming_delay": 0}), db.name)
    db.old_table(60, "t", "CREATE INDEX ON t (id)")
    standby.cluster.wait_for_replay(db.cluster)
    reader = standby.connect("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    assert standby.status()["state"] == "off"

    db.update_each_page()
    db.run("DELETE FROM t WHERE id = 2", "BEGIN; INSERT INTO t VALUES (1); ROLLBACK")
    for locker in [db.connect("BEGIN", "SELECT FROM t WHERE id = 50 FOR SHARE") for _ in range(2)]:
        locker.run("COMMIT")
    db.run("SET synchronous_commit = off", "ALTER TABLE t SET (fillfactor = 100)")
    db.append(MANY_PAGES)
    db.run("RESET synchronous_commit")
    db.approach_checkpoint()
    db.wait_until_frozen(MANY_PAGES + 35)
    db.drain()
    frozen, rows = db.frozen(), 60 * 18 - 1 + MANY_PAGES * ROWS_PER_PAGE
    assert 2 in frozen and 0 not in frozen

    # An index-only scan would now show the old snapshot the new rows.
    standby.cluster.wait_for_replay(db.cluster)
    with pytest.raises(psycopg.Error, match="conflict with recovery"):
        count_by(reader, "indexonlyscan")

    db.cluster.configure({"pg_upkeep.early_vacuum": "off"}).restart("immediate")
    for server in (Early(db.cluster, db.name), standby):
        assert server.frozen() == frozen
        assert_scans_agree(server, rows)
    assert_sound(Early(db.cluster, db.name))

    standby.value("SELECT pg_promote()")
    assert_sound(standby)
    standby.run("CHECKPOINT")
    standby.drain()


def assert_held_back(db):
    """One pass may have been on its way as the standby came, but not a second after it."""

    def is_held_back():
        return "hot_standby_feedback" in (db.status()["reason"] or "")

    db.session.wait_for("SELECT count(replay_lsn) > 0 FROM pg_stat_replication")
    for _ in range(2):
        marker = db.add_marker()
        db.hasten(lambda table=marker: is_held_back() or db.frozen(table), "a turn of the launcher")
    assert is_held_back() and db.status()["state"] == "held back"


def test_auto_holds_back_for_a_standby_without_feedback(new_db, new_cluster):
    db = new_db(
        {
            "pg_upkeep.early_vacuum": "auto",
            "pg_upkeep.scheduler": "all",
            "autovacuum_vacuum_insert_threshold": -1,
            "wal_keep_size": "200MB",
        }
    )
    db.create()
    db.run("ANALYZE t")

    # This receives WAL as a standby does, but has no queries.
    receiver = db.cluster.connect(replication="true")
    position = db.value("SELECT pg_current_wal_flush_lsn()")
    receiver.connection.pgconn.exec_(f"START_REPLICATION PHYSICAL {position}".encode())
    db.session.wait_for("SELECT state = 'streaming' FROM pg_stat_replication")
    db.drain()
    receiver.close()

    standby = new_cluster.standby(db.cluster, {"wal_receiver_status_interval": "1s"})
    assert_held_back(db)
    db.append(MANY_PAGES)
    standby.wait_for_replay(db.cluster)
    assert db.status()["read_lsn"] is None and db.frozen() == set()
    assert db.cluster.log().count("early passes are held back by a standby") == 1

    standby.reload({"hot_standby_feedback": "on"})
    marked = MANY_PAGES - 2  # The last two of each batch are left for a vacuum's estimate.
    db.wait_until_frozen(marked)
    assert "early passes are no longer held back" in db.cluster.log()

    # With feedback, a pass waits for the standby's readers.
    standby.wait_for_replay(db.cluster)
    reader = Early(standby, db.name).connect("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    before = db.status()
    db.append(MANY_PAGES)
    db.hasten(lambda: db.counted_since(before, "passes"), "a pass")
    standby.wait_for_replay(db.cluster)
    assert reader.value("SELECT count(*) FROM t") == MANY_PAGES * ROWS_PER_PAGE
    assert max(db.frozen()) < MANY_PAGES
    reader.run("COMMIT")
    db.wait_until_frozen(2 * marked)

    db.run("SELECT pg_create_physical_replication_slot('standby')")
    standby.reload({"primary_slot_name": "standby"})
    db.session.wait_for("SELECT xmin IS NOT NULL FROM pg_replication_slots")
    db.drain()
    standby.reload({"hot_standby_feedback": "off"})
    wait_for_state(db, "held back")


def test_a_huge_record_is_skipped_and_passes_go_on(new_db):
    db = new_db({"max_wal_size": "4GB"})
    db.run("SELECT pg_logical_emit_message(true, '', repeat('x', 34000000))")
    db.hasten(lambda: "the record is too large" in db.cluster.log(), "the record to be skipped")
    db.drain()
