"""Pruning after the indexes is safe against whatever happens between the phases."""

import psycopg
import pytest
from engine.kit import (
    Database,
    Paused,
    assert_scans_agree,
    assert_sound,
    btree_entries,
    ends,
    half_deleted,
    line_pointers,
    stock_vacuum,
    vacuum,
)

from harness.session import wait_for

WAITING_FOR_PIN = """SELECT count(*) FROM pg_stat_activity
                     WHERE datname = current_database()
                     AND wait_event IN ('BufferPin', 'BufferCleanup')"""
REFILL = "INSERT INTO t SELECT -g, 0, repeat('y', 268) FROM generate_series(1, 3000) g"


def raw_pages(db):
    return db.rows(
        """SELECT md5(get_raw_page('t', block))
           FROM generate_series(1, pg_relation_size('t') / 8192 - 1) block"""
    )


def test_survey_changes_nothing(db):
    half_deleted(db)
    db.run("CHECKPOINT")
    before = raw_pages(db)
    with Paused(db, db.engine(2), "finish"):
        assert raw_pages(db) == before
        assert len(btree_entries(db, "t_id_idx")) == 1000
    assert line_pointers(db)[1] == 1000


@pytest.mark.parametrize("hot_chains", [False, True])
def test_each_page_is_imaged_once_and_after_pruning(db, hot_chains):
    db.run("CREATE EXTENSION pg_walinspect")
    db.run(
        "CREATE TABLE t (id int, v int, pad text) WITH (fillfactor = 80)", "CREATE INDEX ON t (id)"
    )
    db.run("BEGIN", "INSERT INTO t SELECT g, 0, repeat('x', 268) FROM generate_series(1, 2000) g")
    db.run(
        f"UPDATE t SET v = 1 WHERE id % 10 = 1 AND {hot_chains}",
        "DELETE FROM t WHERE id % 2 = 0 AND id < 1000",
    )
    db.run("SELECT FROM t WHERE id > 1500 FOR UPDATE", "COMMIT", "CHECKPOINT")
    db.run("SELECT pg_create_physical_replication_slot('keeps_the_wal', true, true)")
    start = db.value("SELECT pg_current_wal_insert_lsn()::text")
    report = vacuum(db.engine(2))
    db.run("CHECKPOINT")
    images = db.rows(
        """SELECT record_type, count(*) FROM pg_get_wal_block_info(%s, pg_current_wal_lsn())
           WHERE relfilenode = pg_relation_filenode('t') AND relforknumber = 0
             AND block_fpi_length > 0 AND 'APPLY' = ANY (block_fpi_info) GROUP BY 1""",
        start,
    )
    assert images == [("PRUNE_VACUUM_SCAN", report["pages"])]


def test_pages_are_dirtied_once(own_db):
    db = own_db()
    half_deleted(db, 30000)
    db.run("CREATE TABLE twin AS TABLE t WITH NO DATA", "CREATE INDEX ON twin (id)")
    db.run("INSERT INTO twin SELECT g, 0, repeat('x', 268) FROM generate_series(1, 30000) g")
    db.run("DELETE FROM twin WHERE id % 2 = 0")
    db.cluster.restart()
    db = Database(db.cluster)
    once = vacuum(db.engine(1), "BUFFER_USAGE_LIMIT '512kB'")
    twice = vacuum(db.engine(1, write_once=False), "BUFFER_USAGE_LIMIT '512kB'", "twin")
    assert once["dirtied"] < 1.12 * once["pages"]
    assert twice["dirtied"] > 1.9 * twice["pages"]


@pytest.mark.parametrize("point", ["scan", "indexes", "finish"])
@pytest.mark.parametrize("write_once", [False, True])
def test_rows_that_die_between_phases_keep_their_line_pointers(db, point, write_once):
    # One dead row a page leaves it full enough to be pruned on access again.
    db.wide_table(2000, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id % 26 = 0")
    with Paused(db, db.engine(2, write_once=write_once), point):
        db.run("DELETE FROM t WHERE id % 4 = 1")
        db.run("BEGIN", "UPDATE t SET id = id + 1 WHERE id % 8 = 3 AND id < 1000", "ROLLBACK")
        db.run("SELECT count(*) FROM t")  # On-access pruning makes them dead line pointers.
    assert_sound(db)
    db.run(REFILL)
    assert_scans_agree(db, 1424)


def test_pages_that_a_query_marks_meanwhile_hold_relfrozenxid_back(db):
    if db.cluster.installation.major < 19:
        pytest.skip("queries have marked pages only since 19")
    db.wide_table(5200)
    with Paused(db, db.engine(0), "scan") as paused:
        inserter = db.value("SELECT min(xmin::text::bigint) FROM t")
        assert db.value("SELECT all_visible FROM pg_visibility_map_summary('t')") > 100
    assert db.frozen_xid() <= inserter or paused.report["frozen"] == 5200
    assert_sound(db)


def test_survey_ignores_deaths_after_its_cutoff(db):
    half_deleted(db)
    with Paused(db, db.engine(0), "scan") as paused:
        db.run("DELETE FROM t WHERE id % 4 = 1")
    assert paused.report["dead_items"] == 1000
    assert len(btree_entries(db, "t_id_idx")) == 1000


def test_slot_of_an_aborted_hot_update_may_be_reused_meanwhile(db):
    db.run(
        "CREATE TABLE t (id int, v int, pad text) WITH (fillfactor = 50)", "CREATE INDEX ON t (id)"
    )
    db.run("INSERT INTO t SELECT g, 0, repeat('x', 268) FROM generate_series(1, 13) g")
    db.run("DELETE FROM t WHERE id = 1", "BEGIN", "UPDATE t SET v = 1", "ROLLBACK")
    assert line_pointers(db)[1] == 25
    with Paused(db, db.engine(0), "indexes") as paused:
        db.run("SELECT count(*) FROM t", "UPDATE t SET id = id + 100")
        assert db.value("SELECT count(*) FROM t WHERE ctid BETWEEN '(0,14)' AND '(0,26)'") == 12
    assert paused.report["dead_items"] == 1
    assert_scans_agree(db, 12)
    assert_sound(db)


def test_running_frozen_and_locked_rows_are_not_dead(db):
    db.wide_table(1000, "CREATE INDEX ON t (id)", "VACUUM FREEZE t")
    db.run("DELETE FROM t WHERE id % 10 = 0", "SELECT FROM t WHERE id % 10 = 1 FOR UPDATE")
    inserter = db.connect("BEGIN", "INSERT INTO t SELECT g FROM generate_series(1001, 1500) g")
    deleter = db.connect("BEGIN", "DELETE FROM t WHERE id % 10 = 2")
    db.run("BEGIN", "INSERT INTO t VALUES (9999)", f"PREPARE TRANSACTION '{db.name}'")
    report = vacuum(db.engine(2))
    inserter.run("COMMIT")
    deleter.run("ROLLBACK")
    db.run(f"COMMIT PREPARED '{db.name}'")
    assert (report["dead_items"], report["deferred"]) == (100, 39)
    assert_scans_agree(db, 1401)
    assert_sound(db)


def test_disagreement_with_pruning_is_a_corruption_error(db):
    half_deleted(db)
    db.run("CREATE EXTENSION pg_surgery", 'CREATE INDEX "Second" ON t (v)')
    with (
        pytest.raises(psycopg.errors.DataCorrupted, match=r"item \(3,2\)") as raised,
        Paused(db, db.engine(1), "finish"),
    ):
        db.run("SELECT heap_force_freeze('t', ARRAY['(3,2)']::tid[])")
    assert 'public.t_id_idx, public."Second"' in raised.value.diag.message_hint
    assert db.value("SELECT id FROM t WHERE ctid = '(3,2)'") == 80


def test_deferred_page_that_is_pinned_holds_the_horizon_back(db):
    half_deleted(db)
    inserter = db.value("SELECT xmin::text::bigint FROM t WHERE ctid = '(0,1)'")
    with Paused(db, db.engine(2, vacuum_freeze_min_age=0), "finish") as paused:
        pin = db.connect(
            "BEGIN", "DECLARE c CURSOR FOR SELECT FROM t WHERE ctid = '(76,1)'", "FETCH c"
        )
    assert (paused.report["missed"], db.frozen_xid()) == (12, inserter)
    assert_sound(db)

    pin.close()
    assert stock_vacuum(db, "INDEX_CLEANUP ON")["removed"] == 12
    db.run(REFILL)
    assert_scans_agree(db, 1000)


def test_aggressive_vacuum_waits_for_a_deferred_page_that_must_be_frozen(db):
    half_deleted(db)
    with Paused(db, db.engine(2), "finish", "FREEZE") as paused:
        pin = db.pin(76)
        paused.gate.open()
        wait_for(lambda: paused.running.done() or db.value(WAITING_FOR_PIN), "a wait or the end")
        assert not paused.running.done()
        pin.close()
    assert db.value("SELECT bool_and(all_frozen) FROM pg_visibility_map('t')")


@pytest.mark.parametrize("workers", [0, 2])
def test_aggressive_vacuum_passes_a_pinned_deferred_page_with_nothing_to_freeze(db, workers):
    half_deleted(db)
    inserter = db.value("SELECT xmin::text::bigint FROM t WHERE ctid = '(0,1)'")
    with Paused(db, db.engine(workers, vacuum_freeze_table_age=0), "indexes") as paused:
        db.connect("BEGIN", "DECLARE c CURSOR FOR SELECT FROM t WHERE ctid = '(76,1)'", "FETCH c")
        paused.gate.open()
        wait_for(lambda: paused.running.done() or db.value(WAITING_FOR_PIN), "a wait or the end")
        assert paused.running.done()
    assert paused.notices[0].text.startswith("aggressively")
    assert (paused.report["missed"], db.frozen_xid()) == (12, inserter)
    assert_sound(db)


@pytest.mark.parametrize(
    ("workers", "blocked"),
    [(0, "ANALYZE t"), (2, "ALTER INDEX t_id_idx SET TABLESPACE pg_default")],
)
def test_wait_for_a_deferred_page_gives_way_to_the_session_that_pins_it(db, workers, blocked):
    half_deleted(db)
    inserter = db.value("SELECT xmin::text::bigint FROM t WHERE ctid = '(0,1)'")
    with Paused(db, db.engine(workers, deadlock_timeout="50ms"), "indexes", "FREEZE") as paused:
        waiting = db.pin(76).start(blocked, "ROLLBACK")
        db.wait_for_event("relation")
        paused.gate.open()
        assert ends(waiting), "the two wait for each other"
    waiting.result()
    warnings = [notice.text for notice in paused.notices if notice.severity == "WARNING"]
    assert warnings == ['could not freeze block 76 of table "t"']
    assert db.frozen_xid() == inserter
    assert_sound(db)


def test_long_deadlock_timeout_does_not_prolong_the_wait_for_a_deferred_page(db):
    half_deleted(db)
    with Paused(db, db.engine(0, deadlock_timeout="1min"), "indexes", "FREEZE") as paused:
        waiting = db.pin(76).start("ANALYZE t", "ROLLBACK")
        db.wait_for_event("relation")
        paused.gate.open()
        assert ends(waiting), "the two wait for each other"


def test_only_flushed_commits_are_hinted(own_db):
    db = own_db(
        {"wal_writer_delay": "10s", "wal_writer_flush_after": "1GB", "bgwriter_lru_maxpages": 0}
    )
    db.wide_table(20, "VACUUM FREEZE t")
    session = db.engine(0)
    unflushed = "SELECT pg_current_wal_flush_lsn() < %s::pg_lsn"
    for _ in range(20):  # The WAL writer's timer may strike once.
        db.run("SET synchronous_commit = off", "BEGIN", "INSERT INTO t VALUES (0)")
        before_commit = db.value("SELECT pg_current_wal_insert_lsn()::text")
        db.run("COMMIT")
        vacuum(session)
        marks = db.rows(
            """SELECT t_infomask & 256, all_visible FROM heap_page_items(get_raw_page('t', 0)),
                      pg_visibility_map('t', 0) ORDER BY lp DESC LIMIT 1"""
        )
        if db.value(unflushed, before_commit):
            assert marks == [(0, False)]
            return
    pytest.fail("every commit was flushed")


def test_hints_that_stay_alone_are_protected_by_an_image(db):
    db.connect("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    db.wide_table(2600, "CHECKPOINT")
    report = vacuum(db.engine(1))
    assert report["frozen"] == 0
    assert report["images"] >= 100
    assert db.value(
        "SELECT bool_and(t_infomask & 256 > 0) FROM heap_page_items(get_raw_page('t', 50))"
    )
