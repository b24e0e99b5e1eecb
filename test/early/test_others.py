"""An early pass is in nobody's way, waits for nobody, and survives what they do."""

import os
import signal

import pytest
from early.kit import MANY_PAGES, ROWS_PER_PAGE
from engine.kit import Gate, Paused, assert_scans_agree, assert_sound

from harness.session import wait_for


def hold_a_pass(db, point="early slice", *key, pages=MANY_PAGES):
    db.create()
    gate = Gate(db, point, *key)
    db.append(pages)
    return gate, db.hasten(gate.arrival, "a pass")


def test_vacuum_analyze_and_index_builds_run_beside_a_pass(db):
    gate, _ = hold_a_pass(db, "early page", 10)
    db.run("SET lock_timeout = '10s'", "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id % 500 = 0")
    db.run("SET pg_upkeep.enabled = off", "VACUUM (SKIP_LOCKED, ANALYZE, TRUNCATE off) t")
    assert db.statistic("vacuum_count + analyze_count") == 2
    gate.open()
    db.drain()
    assert_sound(db)
    assert_scans_agree(db, MANY_PAGES * ROWS_PER_PAGE - MANY_PAGES * ROWS_PER_PAGE // 500)


def test_a_pass_runs_between_the_phases_of_a_vacuum(db):
    db.old_table(60, "t", "CREATE INDEX ON t (id)")
    db.run("DELETE FROM t WHERE id % 18 = 1")
    before = db.status()
    with Paused(db, db.engine(), "index", "FREEZE"):
        db.run("DELETE FROM t WHERE id % 18 = 2")
        db.approach_checkpoint()
        db.drain()
        assert db.counted_since(before, "pages_pruned") == 60
    assert_sound(db)
    assert_scans_agree(db, 60 * 16)


def test_rows_on_pages_that_a_pass_marks_ahead_of_a_vacuum_are_counted(db):
    """As the vacuum begins, the only clean page is an empty one."""
    db.old_table(400, "t", "DELETE FROM t WHERE id BETWEEN 19 AND 36")
    db.update_each_page()
    with Paused(db, db.engine(0), "scanned", "FREEZE", key=0) as paused:
        db.approach_checkpoint()
        db.drain()
    assert paused.report["skipped"] > 100
    reltuples = db.value("SELECT reltuples FROM pg_class WHERE relname = 't'")
    assert reltuples == pytest.approx(399 * 18, rel=0.01)


def test_locked_tables_are_passed_over_and_taken_later(db):
    db.create("first")
    db.create("second")
    gate = Gate(db, "early slice")
    with db.session.connection.transaction():
        db.append(MANY_PAGES, "first")
        db.append(MANY_PAGES, "second")
    worker = db.hasten(gate.arrival, "a pass")
    locker = db.connect("BEGIN", "LOCK first, second")

    # The gate closes again behind the worker, which comes to it before each table.
    closer = db.connect()
    closing = closer.start("SELECT pg_advisory_lock(hashtext('early slice'), -1)")
    db.wait_for_event("advisory", closer.pid)
    gate.open()
    closing.result()
    gate.holder = closer
    assert db.hasten(gate.arrival, "the other table") == worker

    gate.open()
    locker.run("COMMIT")
    db.wait_until_frozen(MANY_PAGES, "first")
    db.wait_until_frozen(MANY_PAGES, "second")


@pytest.mark.parametrize(
    "statements",
    [["TRUNCATE t"], ["DROP TABLE t", "CREATE TABLE t (id int)"], ["DELETE FROM t", "VACUUM t"]],
    ids=["truncate", "drop", "shrink"],
)
def test_a_table_may_change_between_two_slices(db, statements):
    inside, _ = hold_a_pass(db, "early page", 10)
    between, before = Gate(db, "early slice"), db.status()
    inside.open()
    between.wait()
    db.run(*statements)
    assert db.value("SELECT pg_relation_size('t')") == 0
    between.open()
    db.drain()
    assert db.counted_since(before, "failures") == 0


def test_a_locked_catalog_ends_a_pass_quietly(db):
    gate, _ = hold_a_pass(db)
    before = db.status()
    locker = db.connect("BEGIN", "LOCK pg_namespace")
    gate.open()
    with db.cluster.connect() as outside:
        outside.wait_for("SELECT passes > %s FROM upkeep.early_vacuum", before["passes"])
    locker.run("COMMIT")
    db.wait_until_frozen(MANY_PAGES)
    assert db.counted_since(before, "failures") == 0


def test_a_pass_leaves_a_database_that_is_to_be_copied(db):
    gate, worker = hold_a_pass(db, pages=2 * MANY_PAGES)
    os.kill(worker, signal.SIGSTOP)
    try:
        gate.open()
        before = db.status()
        db.disconnect()
        outside, copier = db.cluster.connect(), db.cluster.connect()
        copying = copier.start(f"CREATE DATABASE copy_of_{db.name} TEMPLATE {db.name}")
        outside.wait_for("SELECT granted FROM pg_locks WHERE objid = (SELECT oid FROM pg_database"
                         " WHERE datname = %s) AND pid = %s", db.name, copier.pid)  # fmt: skip
    finally:
        os.kill(worker, signal.SIGCONT)
    copying.result()
    with db.cluster.connect(f"copy_of_{db.name}") as copy:
        assert copy.value("SELECT all_visible FROM pg_visibility_map_summary('t')") == 0
    outside.run(f"DROP DATABASE copy_of_{db.name}")
    assert outside.value("SELECT failures FROM upkeep.early_vacuum") == before["failures"]


def test_an_owner_drops_a_database_by_force_during_a_pass(db):
    owner = f"owner_of_{db.name}"
    db.run(
        f"CREATE ROLE {owner} NOLOGIN CONNECTION LIMIT 0",
        f"ALTER DATABASE {db.name} OWNER TO {owner}",
        f"ALTER ROLE {owner} SET transaction_timeout = '1ms'",
    )
    _, worker = hold_a_pass(db)
    os.kill(worker, signal.SIGSTOP)
    try:
        db.disconnect()
        outside, dropper = db.cluster.connect(), db.cluster.connect()
        dropping = dropper.start(f"SET ROLE {owner}", f"DROP DATABASE {db.name} (FORCE)")
        pending = "SELECT pg_read_file(%s) ~ 'ShdPnd:\\s*[0-9a-f]*[4-7c-f]...\\n'"
        wait_for(
            lambda: dropping.done() or outside.value(pending, f"/proc/{worker}/status"), "SIGTERM"
        )
    finally:
        os.kill(worker, signal.SIGCONT)
    dropping.result()


def test_an_error_in_one_table_does_not_keep_passes_from_the_others(db):
    gate, worker = hold_a_pass(db, "early page", 10)
    before = db.status()
    db.value("SELECT pg_cancel_backend(%s)", worker)
    db.hasten(lambda: db.counted_since(before, "failures"), "the failure")
    gate.open()
    db.drain()
    assert db.frozen() == set(range(10))
    assert 'early pass at block 10 of table "public.t"' in db.cluster.log()


def test_a_new_launcher_waits_for_the_worker_of_the_last(db):
    gate, worker = hold_a_pass(db)
    launcher = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'pg_upkeep scheduler'"
    old = db.value(launcher)
    db.value("SELECT pg_terminate_backend(%s)", old)
    db.session.wait_for(f"{launcher} AND pid != %s AND wait_event = 'UpkeepScheduler'", old)
    db.add_marker()
    end = db.value("SELECT pg_current_wal_flush_lsn() - 8192")
    db.hasten(lambda: db.value("SELECT read_lsn > %s FROM upkeep.early_vacuum", end), "reading")
    assert db.status()["pid"] == worker
    gate.open()
    db.wait_until_frozen(MANY_PAGES)
