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
    db.cluster.reload(
        {"pg_upkeep.scheduler_pause_hours": "00:00-24:00", "pg_upkeep.early_vacuum": "ON"}
    )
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
