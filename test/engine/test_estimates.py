"""No figure in pg_class or in the statistics is further from the truth than stock's."""

import os
import random
from types import SimpleNamespace

import pytest
from engine.kit import Database, Paused, stock_vacuum, vacuum
from engine.mishaps import damage
from engine.twins import Twins

RELTUPLES = "SELECT reltuples FROM pg_class WHERE relname = 't'"
FLUSH = "SELECT pg_stat_force_next_flush()"
SEEDS = range(int(os.getenv("UPKEEP_FUZZ_SEEDS", "4")))

# A page holds 4 wide rows and then no other, or 185 narrow ones.
TABLE = (
    "CREATE UNLOGGED TABLE t (id int, v int, pad text STORAGE PLAIN, body text STORAGE EXTERNAL)"
)
WIDE, NARROW = 1996, 0
INDEXES = (
    "btree (id)",
    "btree (id) WHERE id % 2 = 0",
    "hash (id)",
    "gin ((ARRAY[id]))",
    "gist (point(id, id))",
    "spgist (point(id, id))",
    "brin (id)",
)


def append(pages, width, first=1):
    last = first + pages * (4 if width == WIDE else 185) - 1
    return f"""INSERT INTO t SELECT g, 0, repeat('x', {width})
               FROM generate_series({first}, {last}) g"""


def figures_of(database):
    """For each figure, its value and the truth."""
    database.run(FLUSH)
    found = {}
    for name, kind, reltuples, relpages, visible, frozen, pages in database.rows(
        """SELECT c.oid::regclass::text, relkind, reltuples, relpages, relallvisible,
                  (to_jsonb(c) -> 'relallfrozen')::int, pg_relation_size(c.oid) / 8192
           FROM (SELECT unnest(ARRAY[oid, reltoastrelid]) heap FROM pg_class WHERE relname = 't') h,
                LATERAL (SELECT heap UNION SELECT indexrelid FROM pg_index WHERE indrelid = heap) r,
                pg_class c
           WHERE c.oid = r.heap"""
    ):
        found[name, "relpages"] = relpages, pages
        if kind == "i":
            ((table, condition),) = database.rows(
                """SELECT indrelid::regclass::text, coalesce(pg_get_expr(indpred, indrelid), 'true')
                   FROM pg_index WHERE indexrelid = %s::regclass""",
                name,
            )
            rows = database.value(f"SELECT count(*) FROM {table} WHERE {condition}")
            found[name, "reltuples"] = reltuples, rows
            continue
        rows = database.value(f"SELECT count(*) FROM {name}")
        ((live, dead, all_visible, all_frozen),) = database.rows(
            """SELECT n_live_tup, n_dead_tup, all_visible, all_frozen
               FROM pg_stat_all_tables, pg_visibility_map_summary(relid)
               WHERE relid = %s::regclass""",
            name,
        )
        found[name, "reltuples"] = reltuples, rows
        found[name, "n_live_tup"] = live, rows
        found[name, "n_dead_tup"] = dead, 0
        found[name, "relallvisible"] = visible, all_visible
        if frozen is not None:
            found[name, "relallfrozen"] = frozen, all_frozen
    return found


def vacuum_and_compare(twins, session, options=""):
    stock_vacuum(twins.stock, options)
    report = vacuum(session, options)
    stock = figures_of(twins.stock)
    for figure, (value, truth) in figures_of(twins.ours).items():
        stock_value, stock_truth = stock[figure]
        assert abs(value - truth) <= abs(stock_value - stock_truth), (
            figure,
            value,
            truth,
            stock[figure],
        )
    return report


def change_both(twins, *statements):
    for twin in (twins.stock, twins.ours):
        twin.run(*statements, FLUSH)


def test_one_row_changes_in_a_tiny_table(db):
    db.run(
        "CREATE TABLE t AS SELECT g id, 0 v, repeat('x', 44) pad FROM generate_series(1, 1018) g"
    )
    db.run("VACUUM FREEZE t")
    with Twins(db) as twins:
        session = twins.ours.engine(0)
        for turn in range(20):
            change_both(twins, f"UPDATE t SET v = v + 1 WHERE id = {1 + turn}")
            assert vacuum_and_compare(twins, session, "FREEZE")["skipped"] > 0
            assert twins.ours.value(RELTUPLES) == 1018


def test_half_of_the_rows_are_on_a_few_pages(db):
    db.run(TABLE, append(1000, WIDE), append(30, NARROW, -9999), append(1000, WIDE, 50001))
    db.run(FLUSH, "VACUUM FREEZE t")
    session = db.engine(0)
    for turn in range(5):
        db.run(f"DELETE FROM t WHERE id > 0 AND id % 120 = {turn * 4}", FLUSH)
        assert vacuum(session, "FREEZE")["skipped"] > 1900
        assert db.value(RELTUPLES) == db.value("SELECT count(*) FROM t")


def test_sample_that_misses_the_full_pages_does_not_overrule_the_last_count(db):
    """One page in 4,000 is full, so most samples have none."""
    db.run(TABLE, append(6000, WIDE), append(3, NARROW, -9999), append(6000, WIDE, 50001))
    db.run(FLUSH, "VACUUM FREEZE t")
    assert db.value("SELECT count(DISTINCT (ctid::text::point)[0]) FROM t WHERE id < 0") == 3
    session = db.engine(0)
    for turn in range(6):
        db.run(f"DELETE FROM t WHERE id > 0 AND id % 120 = {turn * 4}", FLUSH)
        assert vacuum(session, "FREEZE")["sampled"] < 1200
        assert db.value(RELTUPLES) == db.value("SELECT count(*) FROM t")


def test_sample_corrects_a_wrong_figure_in_a_large_table(db):
    db.run(TABLE, append(10000, WIDE), "VACUUM FREEZE t", "DELETE FROM t WHERE id % 40 = 0")
    db.run(
        "UPDATE pg_class SET reltuples = 1000 WHERE relname = 't'", FLUSH, "SELECT pg_stat_reset()"
    )
    assert 1000 < vacuum(db.engine(0))["sampled"] < 1200
    assert db.value(RELTUPLES) == pytest.approx(39000, rel=0.01)


def test_servers_counter_keeps_a_large_table_from_drifting(db):
    """Only wide rows change, in so many places that stock would read every page."""
    db.run(TABLE, append(10000, WIDE), append(300, NARROW, -99999), FLUSH, "VACUUM FREEZE t")
    session = db.engine(0)
    for _ in range(3):
        db.run("SELECT FROM t WHERE id > 0 AND id % 100 = 0 FOR UPDATE")
        assert vacuum(session, "FREEZE")["sampled"] < 1200
        assert db.value(RELTUPLES) == 10000 * 4 + 300 * 185


def test_few_changes_cost_no_more_reading_than_in_stock(db):
    db.wide_table(26 * 1000, FLUSH, "VACUUM FREEZE t")
    db.run("DELETE FROM t WHERE id IN (26 * 500, 26 * 505)", FLUSH)
    report = vacuum(db.engine(0))
    assert (report["scanned"], report["sampled"]) == (3, 4)


def test_few_pages_that_lose_many_rows_are_noticed(db):
    """Stock keeps its old figure here."""
    db.run(TABLE, append(3, NARROW, -9999), append(500, WIDE), FLUSH, "VACUUM FREEZE t")
    db.run("DELETE FROM t WHERE id < 0", FLUSH)
    assert vacuum(db.engine(0))["scanned"] == 4
    assert db.value(RELTUPLES) == 2000


def test_gin_index_gets_new_figures_whenever_stock_gives_them(db):
    db.wide_table(26 * 300, "CREATE INDEX words ON t USING gin ((ARRAY[id, v]))", "VACUUM FREEZE t")
    db.run("UPDATE t SET v = -id WHERE id % 130 = 0")
    with Twins(db) as twins:
        assert vacuum_and_compare(twins, twins.ours.engine(0))["skipped"] > 200
        value, truth = figures_of(twins.ours)["words", "relpages"]
        assert value == truth


def test_rows_that_move_during_the_index_phase_are_counted_once(db):
    db.wide_table(2000, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id % 10 = 0")
    with Paused(db, db.engine(2), "indexes") as paused:
        db.run("UPDATE t SET id = -id")
    assert paused.report["deferred"] == 77
    assert db.value(RELTUPLES) == paused.report["remain"] == 1800


def test_damaged_page_that_stock_skips_does_not_fail_the_count(own_db):
    db = own_db()
    db.wide_table(26 * 200, "VACUUM FREEZE t", "DELETE FROM t WHERE id <= 26 * 20 AND id % 2 = 0")
    db = damage(db, 100 * 8192 + 5000, b"damage")
    with Paused(db, db.engine(0), "statistics") as paused:
        assert db.value("SELECT heap_blks_total FROM pg_stat_progress_vacuum") == 200
    assert (paused.report["removed"], db.value(RELTUPLES)) == (260, 26 * 200 - 260)
    assert "vacuum goes on despite an error: invalid page in block 100" in db.cluster.log()


def random_change(chance, turn, last_id):
    start = chance.randrange(last_id)
    rows = chance.choice(
        [
            f"id = {start}",
            f"id BETWEEN {start} AND {start + chance.choice([20, 200, 2000])}",
            f"id % {chance.choice([7, 101, 499, 1999])} = {turn % 7}",
        ]
    )
    first = last_id + 10000 * turn
    return chance.choice(
        [
            f"DELETE FROM t WHERE {rows}",
            f"DELETE FROM t WHERE {rows}",
            f"UPDATE t SET v = v + 1 WHERE {rows}",
            f"UPDATE t SET pad = repeat('y', {chance.choice([WIDE, NARROW])}) WHERE {rows}",
            f"UPDATE t SET body = repeat('z', 5000) WHERE {rows} AND id % 4 = 0",
            append(chance.choice([1, 5, 40]), WIDE, first),
            append(chance.choice([1, 5]), NARROW, first),
        ]
    )


def random_table(db, chance):
    """Returns the highest id."""
    db.run(TABLE)
    last_id = 0
    for _ in range(chance.randint(1, 6)):
        width = chance.choice([WIDE, NARROW])
        db.run(append(chance.choice([3, 40, 200] if width == WIDE else [1, 8]), width, last_id + 1))
        last_id = db.value("SELECT max(id) FROM t")
    db.run(*(f"CREATE INDEX ON t USING {index}" for index in INDEXES if chance.random() < 0.6))
    db.run(FLUSH, chance.choice(["VACUUM t", "VACUUM FREEZE t"]))
    return last_id


@pytest.mark.parametrize("seed", SEEDS)
def test_twins_that_share_a_history(db, seed):
    chance = random.Random(seed + 1000)
    last_id = random_table(db, chance)
    with Twins(db) as twins:
        session = twins.ours.engine(0)
        for turn in range(1, 11):
            change_both(twins, random_change(chance, turn, last_id))
            vacuum_and_compare(twins, session)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_history(db, seed):
    """Stock vacuums a copy of each state that the engine's own vacuums have led to."""
    chance = random.Random(seed)
    last_id = random_table(db, chance)
    for turn in range(1, 9):
        db.run(*(random_change(chance, turn, last_id) for _ in range(chance.randint(0, 2))))
        db.disconnect()
        twins = SimpleNamespace(stock=Database.copy_of(db.cluster, db.name))
        twins.ours = db = Database(db.cluster, db.name)
        session = db.engine(chance.choice([0, 0, 2]))
        vacuum_and_compare(twins, session, chance.choice(["", "", "FREEZE", "INDEX_CLEANUP ON"]))
        twins.stock.drop()


def test_row_estimate_does_not_drift(db):
    """The pages that keep changing hold a tenth as many rows as the others."""
    db.run(
        "CREATE TABLE t (id int, pad text)",
        "INSERT INTO t SELECT g, '' FROM generate_series(1, 226 * 500) g",
    )
    db.run(
        "INSERT INTO t SELECT -g, repeat('x', 268) FROM generate_series(1, 26 * 100) g",
        "VACUUM FREEZE t",
    )
    rows = db.value("SELECT count(*) FROM t")
    session = db.engine(0)
    for _ in range(25):
        db.run(
            "SELECT FROM t WHERE id < 0 FOR UPDATE",
            "UPDATE t SET id = id WHERE id < 0 AND id % 13 = 0",
        )
        assert vacuum(session)["skipped"] > 400
        assert db.value(RELTUPLES) == pytest.approx(rows, rel=0.02)


def test_row_estimate_survives_a_sample_that_misses_all_rows(db):
    db.wide_table(26 * 2000, "DELETE FROM t WHERE id NOT BETWEEN 26 * 1000 + 1 AND 26 * 1005")
    db.run("VACUUM (FREEZE, TRUNCATE OFF) t")
    session = db.engine(0)
    for _ in range(5):
        db.run("INSERT INTO t SELECT -g, 0, repeat('x', 268) FROM generate_series(1, 26 * 50) g")
        db.run("DELETE FROM t WHERE id < 0")
        assert vacuum(session, "FREEZE, TRUNCATE OFF")["sampled"] > 0
        assert db.value(RELTUPLES) == 130


def test_row_estimate_follows_repeated_sparse_deletes(db):
    db.wide_table(26 * 1000, "VACUUM FREEZE t")
    session = db.engine(0)
    for turn in range(12):
        db.run(f"DELETE FROM t WHERE id % 520 BETWEEN {26 * turn + 1} AND {26 * turn + 20}")
        assert vacuum(session, "FREEZE")["skipped"] > 900
    assert db.value(RELTUPLES) == pytest.approx(db.value("SELECT count(*) FROM t"), rel=0.35)
