"""Which B-trees are shared, what the sweep does with their entries, and how it ends early."""

import psycopg
import pytest
from engine.kit import Gate, btree_entries, line_pointers, statement, vacuum
from engine.mishaps import damage, error_of
from engine.trees import Tree
from engine.twins import Twins


@pytest.mark.parametrize(("workers", "memory"), [(0, "64MB"), (3, "64kB")])
def test_entries_of_every_shape_end_as_with_stock(db, workers, memory):
    """Posting lists lose some TIDs, all or none. Small memory makes several rounds."""
    db.run(
        "CREATE TABLE t (id int, few int, many int, word text) WITH (fillfactor = 10)",
        """INSERT INTO t SELECT g, g % 5, g / 4, CASE WHEN g % 9 > 0 THEN md5(g::text) END
           FROM generate_series(1, 45000) g""",
        "CREATE UNIQUE INDEX ON t (id)",
        "CREATE INDEX ON t (few)",
        "CREATE INDEX ON t (many DESC)",
        "CREATE INDEX ON t (word, few) WHERE id % 2 = 0",
        "DELETE FROM t WHERE id % 3 = 0 OR few = 2 OR many % 7 = 0 OR id BETWEEN 9000 AND 12000",
    )
    with Twins(db) as twins:
        twins.stock.run("SET max_parallel_maintenance_workers = 0")
        twins.vacuum(workers=workers, maintenance_work_mem=memory).assert_alike()
        pages = sum(total - 1 for total, *_ in twins.index_pages.values())
        assert twins.report["swept"] == pages * twins.report["rounds"]
        assert (twins.report["rounds"] > 1) == (memory == "64kB")


def test_the_setting_returns_to_the_servers_routine(db):
    tree = Tree(db)
    tree.kill_every_other_row()
    assert "swept" not in vacuum(db.engine(1, share_indexes="off"))
    tree.assert_clean()


def test_other_access_methods_are_not_swept(db):
    db.wide_table(2000, "CREATE INDEX ON t USING hash (id)", "CREATE INDEX i ON t (id)")
    db.run("DELETE FROM t WHERE id % 2 = 0")
    pages = db.value("SELECT pg_relation_size('i') / 8192")
    assert vacuum(db.engine(1))["swept"] == pages - 1


@pytest.mark.parametrize(
    ("settings", "options", "share_of_rows", "launched"),
    [
        ({}, "", 20, 1),
        ({}, "PARALLEL 3", 20, 3),
        ({}, "PARALLEL 0", 20, 0),
        ({"share_indexes": "off"}, "", 20, 0),
        ({"min_parallel_size": "16MB"}, "", 20, 0),
        ({}, "", 1000, 0),
    ],
)
def test_one_large_index_earns_workers(db, settings, options, share_of_rows, launched):
    """Too little of the table has changed to earn any. In the last case the index is bypassed."""
    Tree(db, leaves=1100)
    db.run("VACUUM t", f"DELETE FROM t WHERE id < (SELECT max(id) FROM t) / {share_of_rows}")
    report = vacuum(db.engine(**settings), options)
    assert (report["planned"], report["launched"]) == (launched, launched)
    assert report.get("workers_scanned", 0) == 0


@pytest.mark.parametrize("how", ["cancel", "terminate"])
@pytest.mark.parametrize("victim", ["owner", "helper"])
def test_ending_either_process_frees_nothing_and_gives_up_the_cycle_id(db, how, victim):
    tree = Tree(db)
    tree.kill_every_other_row()
    entries = len(btree_entries(db, "i"))
    session = db.engine(1)
    at_help, at_first_block = Gate(db, "help"), Gate(db, "sweep", 1)
    running = session.start(statement(session))
    processes = {"helper": at_help.wait(), "owner": at_first_block.wait()}
    at_first_block.open()
    db.wait_for_event("UpkeepIndexAssist", processes["owner"])
    db.run(f"SELECT pg_{how}_backend({processes[victim]})")
    with pytest.raises(psycopg.OperationalError):
        running.result()
    at_help.open()
    db.session.wait_for(
        """SELECT count(*) = 0 FROM pg_locks
           WHERE relation = 't'::regclass AND mode = 'ShareUpdateExclusiveLock'"""
    )

    assert len(btree_entries(db, "i")) < entries
    assert sum(line_pointers(db)[flags] for flags in (1, 3)) == entries
    assert vacuum(db.engine(1))["swept"] > 0
    tree.assert_clean()


PAGE_LOWER, FIRST_LINE_POINTER = 12, 24


@pytest.mark.parametrize("kind", ["item count", "posting list"])
def test_damaged_leaf_is_an_error(own_db, kind):
    db = own_db({"ignore_checksum_failure": "on"})
    db.run(
        "CREATE TABLE t AS SELECT 1 id, g FROM generate_series(1, 20) g",
        "CREATE INDEX i ON t (id)",
        "DELETE FROM t WHERE g = 3",
    )
    page = db.value("SELECT get_raw_page('i', 1)")
    entry = int.from_bytes(page[FIRST_LINE_POINTER : FIRST_LINE_POINTER + 2], "little") & 0x7FFF
    position, number = (PAGE_LOWER, 4024) if kind == "item count" else (entry + 4, 0x2000 | 4000)
    db = damage(db, 8192 + position, number.to_bytes(2, "little"), "i")

    session = db.engine(0)
    error = error_of(session, statement(session))
    assert (error.sqlstate, error.message_hint) == ("XX002", "Please REINDEX it.")
    assert error.message_primary == 'index "i" contains corrupted page at block 1'
    assert line_pointers(db)[0] == 0
