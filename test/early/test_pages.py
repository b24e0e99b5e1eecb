"""Which pages an early pass takes, when, and what it leaves of them."""

import pytest
from early.kit import MANY_PAGES, ROWS_PER_PAGE
from engine.kit import Gate, assert_scans_agree, assert_sound, line_pointers

from harness.installation import SUPPORTED_MAJORS
from harness.session import wait_for

CATALOG_ROW = "SELECT to_jsonb(c) FROM pg_class c WHERE relname = 't'"


def test_appended_pages_are_frozen_for_little_wal_and_never_read_again(db):
    db.run("CREATE TABLE t (id int, v int, pad text)", "CREATE INDEX ON t (id)")
    before, catalog_row = db.status(), db.value(CATALOG_ROW)
    work = "SELECT tables, rows_frozen FROM upkeep.work WHERE source = 'early pass'"
    ((tables, rows),) = db.rows(work)
    db.append(200.5)
    db.wait_until_frozen(200)

    assert db.frozen() == set(range(200)), "the page that is still filling is left"
    assert db.counted_since(before, "pages_marked") == 200
    assert db.counted_since(before, "rows_frozen") == 200 * ROWS_PER_PAGE
    assert 0 < db.counted_since(before, "wal_bytes") < 200 * 8192 / 10
    assert db.counted_since(before, "pages_dirtied") < 10
    assert db.rows(work) == [(tables + 1, rows + 200 * ROWS_PER_PAGE)]
    assert db.value(CATALOG_ROW) == catalog_row
    assert db.statistic("vacuum_count + autovacuum_count") == 0
    assert db.statistic("n_ins_since_vacuum") == 200.5 * ROWS_PER_PAGE
    assert_sound(db)

    db.run("ANALYZE t", "SET enable_seqscan = off", "SET enable_bitmapscan = off")
    assert db.value(CATALOG_ROW)["relallvisible"] == 200
    plan = db.value("EXPLAIN (ANALYZE, FORMAT JSON) SELECT id FROM t")[0]["Plan"]
    assert plan["Heap Fetches"] == ROWS_PER_PAGE / 2
    assert "201 remain, 1 scanned" in "".join(n.text for n in db.run("VACUUM (FREEZE, VERBOSE) t"))


def test_pages_that_have_left_the_buffers_are_read_back(db):
    db.create()
    before, gate = db.status(), Gate(db, "early slice")
    db.append(MANY_PAGES)
    db.hasten(gate.arrival, "a pass")
    db.run(
        """SELECT pg_buffercache_evict(bufferid) FROM pg_buffercache
           WHERE relfilenode = pg_relation_filenode('t')"""
    )
    gate.open()
    db.wait_until_frozen(MANY_PAGES)
    assert db.counted_since(before, "pages_read") >= MANY_PAGES
    assert db.counted_since(before, "wal_bytes") < MANY_PAGES * 8192 / 10


def test_a_checkpoint_ends_a_pages_cheap_time(db):
    db.create()
    before, gate = db.status(), Gate(db, "early page", 10)
    db.append(MANY_PAGES)
    db.hasten(gate.arrival, "a pass")
    db.run("CHECKPOINT")
    gate.open()
    db.drain()
    assert db.frozen() == set(range(10))
    assert db.counted_since(before, "pages_missed") > 0


def test_changed_pages_wait_for_the_checkpoint_and_keep_what_indexes_need(db):
    db.old_table(60, "t", "CREATE INDEX ON t (id)")
    db.old_table(40, "unindexed")
    db.old_table(40, "written")
    db.run("DELETE FROM t WHERE id % 18 = 2 AND id > 18 * 50")
    db.update_each_page()
    db.update_each_page("written")
    db.run(
        "DELETE FROM unindexed WHERE id % 18 = 2",
        """SELECT pg_buffercache_evict(bufferid) FROM pg_buffercache
           WHERE relfilenode = pg_relation_filenode('written')""",
    )
    assert db.statistic("n_dead_tup") == 70
    db.drain()
    assert db.frozen() == set()

    db.approach_checkpoint()
    db.drain()
    assert db.frozen() == set(range(50))
    assert db.frozen("written") == set(), "it is not worth a read and a write"
    assert (line_pointers(db)[3], line_pointers(db, "unindexed")[3]) == (10, 40)

    wait_for(lambda: db.statistic("n_dead_tup") <= 10, "the pass's counts")
    assert db.statistic("n_dead_tup") == 10
    assert db.statistic("n_dead_tup", "unindexed") == 40
    assert_sound(db)
    assert_scans_agree(db, 60 * 18 - 10)


def test_room_that_pruning_makes_is_offered_to_inserts(db):
    db.old_table(40, "t", "ALTER TABLE t SET (fillfactor = 100)")
    db.run("UPDATE t SET pad = '' WHERE id % 18 = 1")
    recorded = "SELECT min(avail) FROM pg_freespace('t')"
    before = db.value(recorded)
    db.approach_checkpoint()
    db.drain()
    assert db.frozen() == set(range(40))
    assert db.value(recorded) > before


def test_changed_pages_are_taken_before_they_are_evicted(db):
    db.old_table(40)
    db.create("flood", "WITH (fillfactor = 10)", "UNLOGGED")
    db.update_each_page()

    def keeps_dirty_pages_and_moves_the_sweep():
        db.run("INSERT INTO flood SELECT 0, 0, repeat('x', 500) FROM generate_series(1, 100)")
        db.value("SELECT count(*) FROM t")
        return len(db.frozen()) == 40

    db.hasten(keeps_dirty_pages_and_moves_the_sweep, "a pass")


def test_a_timed_checkpoint_is_foreseen(new_db, installation):
    if installation.major != SUPPORTED_MAJORS[-1]:
        pytest.skip("it takes half a minute, and nothing in it differs between versions")
    db = new_db({"checkpoint_timeout": "30s"})
    db.old_table(40)
    redo = "SELECT redo_lsn FROM pg_control_checkpoint()"

    # A very busy machine may miss the last seconds of a cycle.
    for _ in range(5):
        cycle = db.value(redo)
        db.update_each_page()
        db.drain()
        wait_for(lambda cycle=cycle: len(db.frozen()) == 40 or db.value(redo) != cycle, "a pass")
        if len(db.frozen()) == 40:
            break
    assert len(db.frozen()) == 40
    since = "SELECT extract(epoch FROM now() - checkpoint_time) FROM pg_control_checkpoint()"
    assert db.value(since) > 20 or db.value(redo) != cycle


def test_rows_that_someone_cannot_see_or_has_locked_are_left_until_later(db):
    db.create()
    db.run("CREATE INDEX ON t (id)")
    gate = Gate(db, "early slice")
    db.append(MANY_PAGES)
    db.hasten(gate.arrival, "a pass")

    # The batch is made, so only the pass's own look at the page can find these.
    reader = db.connect("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    lockers = [db.connect("BEGIN", "SELECT FROM t WHERE id = 1 FOR SHARE") for _ in range(2)]
    writer = db.connect("BEGIN", f"DELETE FROM t WHERE id = {ROWS_PER_PAGE + 1}")
    db.run(f"DELETE FROM t WHERE id = {2 * ROWS_PER_PAGE + 1}")
    pin = db.pin(MANY_PAGES - 1)
    gate.open()
    db.wait_until_frozen(MANY_PAGES - 4)
    assert db.frozen() == set(range(3, MANY_PAGES - 1))
    assert reader.value("SELECT count(*) FROM t") == MANY_PAGES * ROWS_PER_PAGE
    unfrozen = """SELECT count(*) FROM generate_series(0, 2) block,
                  heap_page_items(get_raw_page('t', block)) WHERE t_infomask & 768 != 768"""
    assert db.value(unfrozen) == 3 * ROWS_PER_PAGE

    for session in (reader, *lockers, pin):
        session.run("COMMIT")
    writer.run("ROLLBACK")
    db.approach_checkpoint()
    db.drain()
    assert db.frozen() == set(range(MANY_PAGES)) - {2}
    assert_sound(db)
    assert_scans_agree(db, MANY_PAGES * ROWS_PER_PAGE - 1)


def test_a_snapshot_from_before_the_rows_keeps_their_pages_unmarked(db):
    db.create()
    db.run("CREATE INDEX ON t (id)")
    reader = db.connect("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    before = db.status()
    db.append(MANY_PAGES)
    db.hasten(lambda: db.counted_since(before, "passes"), "a pass")
    assert db.frozen() == set()
    assert reader.value("SELECT count(*) FROM t") == 0

    reader.run("COMMIT")
    db.wait_until_frozen(MANY_PAGES)


def test_a_table_whose_pages_are_reopened_gets_a_rest(db):
    db.old_table(40)
    db.old_table(40, "calm")
    for cycle in range(2):
        before = db.status()
        db.update_each_page()
        if cycle == 1:
            db.update_each_page("calm")
        db.approach_checkpoint()
        db.drain()
        if cycle == 0:
            assert len(db.frozen()) == 40
            db.run("CHECKPOINT")
    assert db.counted_since(before, "pages_reopened") == 40
    assert (len(db.frozen()), len(db.frozen("calm"))) == (0, 40)

    db.run("CHECKPOINT")
    db.drain()
    db.run("CHECKPOINT")
    db.update_each_page()
    db.approach_checkpoint()
    db.drain()
    assert len(db.frozen()) == 40


def test_which_tables_are_taken(db):
    db.cluster.reload({"pg_upkeep.scheduler_exclude": "excluded"})
    tables = ("plain", "disabled", "excluded", "unlogged", "temporary", "small")
    for table in tables:
        options = "WITH (autovacuum_enabled = off)" if table == "disabled" else ""
        db.create(table, options, table if table in ("unlogged", "temporary") else "")
        db.run(f"ALTER TABLE {table} ALTER pad SET STORAGE EXTERNAL")
        db.append(2 if table == "small" else 10, table)
        if table != "small":
            db.run(f"INSERT INTO {table} VALUES (0, 0, repeat('x', 100000))")
    db.run("CREATE MATERIALIZED VIEW copied AS TABLE plain", "VACUUM FULL pg_description")
    db.run(
        """INSERT INTO pg_description
           SELECT g, 0, 0, repeat('x', 268) FROM generate_series(1, 500) g"""
    )
    db.drain()

    assert len(db.frozen("plain")) >= 9 and len(db.frozen(db.toast_of("plain"))) >= 10
    assert len(db.frozen("copied")) >= 9
    for table in (*tables[1:], "pg_description"):
        assert db.frozen(table) == db.frozen(db.toast_of(table)) == set(), table
    assert_sound(db, "plain")


def test_a_vacuum_after_a_pass_counts_the_new_rows(db):
    db.create("t")
    db.append(2)
    db.run("ANALYZE t")
    db.append(600.5)
    db.wait_until_frozen(595)
    db.drain()
    for engine in ("off", "on"):
        db.run(f"SET pg_upkeep.enabled = {engine}", "VACUUM t", "RESET pg_upkeep.enabled")
        estimate = db.value("SELECT reltuples FROM pg_class WHERE relname = 't'")
        assert estimate == pytest.approx(db.value("SELECT count(*) FROM t"), rel=0.02)
