"""A shared sweep of a B-tree deletes the same pages as stock, and counts them alike."""

import psycopg
import pytest
from engine.kit import Database, Gate, Paused, btree_entries, statement, vacuum
from engine.mishaps import damage
from engine.trees import PAD, Tree
from engine.twins import Twins

from harness.session import wait_for

ORDERS = {"ascending": "g", "descending": "-g", "scattered": "hashint4(g)"}


def grow(db, order, rows=30000):
    """Splits give the blocks their order, and put pages above the leaves among them."""
    db.run(
        "CREATE TABLE t (id int, pad text)",
        "CREATE INDEX i ON t (id) INCLUDE (pad)",
        f"INSERT INTO t SELECT g, {PAD} FROM generate_series(1, {rows}) g ORDER BY {ORDERS[order]}",
    )


@pytest.mark.parametrize(
    ("order", "workers"), [("ascending", 2), ("descending", 1), ("scattered", 0), ("scattered", 3)]
)
def test_many_batches_of_empty_leaves_end_as_with_stock(db, order, workers):
    grow(db, order)
    db.run("DELETE FROM t WHERE id < 1500", "VACUUM t")
    db.burn_xids(2)
    db.run("DELETE FROM t WHERE id % 10000 > 700 OR id % 3 = 0")
    logged = len(db.cluster.log())
    with Twins(db) as twins:
        twins.vacuum("DISABLE_PAGE_SKIPPING", workers).assert_alike()
        ((_, newly_deleted, deleted, reusable),) = twins.index_pages.values()
        assert newly_deleted > 1000 and deleted > newly_deleted and reusable > 0
        twins.ours.run("SELECT bt_index_parent_check('i', true, true)")
    assert 'index "i"' not in db.cluster.log()[logged:]


def test_page_that_is_deleted_before_it_is_swept_counts_once(db):
    """A parent's last child stays, though empty, until the first batch deletes the others."""
    db.run(
        f"CREATE TABLE t AS SELECT g * 1000 id, {PAD} pad FROM generate_series(1, 16000) g",
        "CREATE INDEX i ON t (pad, id)",
        f"""INSERT INTO t SELECT gap * 700000 + g, {PAD}
            FROM generate_series(1, 4) gap, generate_series(1, 999) g""",
        "DELETE FROM t WHERE id % 1000 > 0",
        "VACUUM t",
        "DELETE FROM t WHERE id < 9000000",
    )
    db.burn_xids(2)
    late_and_empty = """SELECT count(*) FROM bt_multi_page_stats('i', 700, -1)
                        WHERE type = 'l' AND live_items = 1"""
    assert db.value(late_and_empty) > 0
    with Twins(db) as twins:
        twins.vacuum("DISABLE_PAGE_SKIPPING").assert_alike()
        assert twins.report["swept"] > 700
        assert twins.ours.value(late_and_empty) == 0


METAPAGE_VERSION = 28


def test_index_from_before_version_12_ends_as_with_stock(own_db):
    """pg_upgrade leaves such an index, whose equal keys are in no order and span many leaves."""
    db = own_db(checksums=False)
    db.run("CREATE TABLE t (id int, key numeric, pad text)", "CREATE INDEX i ON t (key, pad)")
    db = damage(db, METAPAGE_VERSION, (3).to_bytes(4, "little"), "i")
    db.run(
        f"INSERT INTO t SELECT g, g / 1000, {PAD} FROM generate_series(1, 9000) g",
        "DELETE FROM t WHERE id % 3000 > 200 OR id % 3 = 0",
    )
    assert db.value("SELECT version FROM bt_metap('i')") == 3
    with Twins(db) as twins:
        twins.vacuum(workers=2).assert_alike()
        ((total, newly_deleted, _, _),) = twins.index_pages.values()
        assert twins.report["swept"] == total - 1 and newly_deleted > 256
        twins.ours.run("SELECT bt_index_parent_check('i', true)")


@pytest.mark.parametrize("ring", ["0", "'128kB'"])
def test_deletion_in_the_smallest_buffer_pool(own_db, ring):
    """The server's pins on a tall subtree come on top of ours on the leaf's neighbours."""
    db = own_db()
    db.run(
        f"CREATE UNLOGGED TABLE t AS SELECT generate_series(1, 12000) id, {PAD} pad",
        "CREATE INDEX i ON t (pad, id)",
        "DELETE FROM t WHERE id > 100",
    )
    db.cluster.configure({"shared_buffers": "128kB"}).restart()
    db = Database(db.cluster)
    assert vacuum(db.engine(0), f"BUFFER_USAGE_LIMIT {ring}")["swept"] > 500
    assert count_pages(db, "d") > 450 and count_pages(db, "D") > 10
    assert len(btree_entries(db, "i")) == 100
    db.run("SELECT bt_index_parent_check('i', true)")


def test_nothing_is_deleted_while_another_process_sweeps(db):
    tree = Tree(db)
    tree.empty(20, 180)
    at_help = Gate(db, "help")
    with Paused(db, db.engine(1), "sweep", key=1) as paused:
        at_help.wait()
        paused.gate.open()
        waits = "SELECT wait_event = 'UpkeepIndexAssist' FROM pg_stat_activity WHERE pid = %s"
        wait_for(lambda: db.value(waits, paused.pid) or tree.pages("d"), "the owner's wait")
        assert not tree.pages("d", "D", "e")
        at_help.open()
    assert len(tree.pages("d")) > 150
    tree.assert_clean()


def test_empty_leaves_are_deleted_before_the_sweep_is_over(db):
    tree = Tree(db, leaves=700)
    tree.empty(20, 600)
    with Paused(db, db.engine(0), "sweep", key=550):
        assert len(tree.pages("d")) >= 256
    tree.assert_clean()


def test_leaf_that_is_filled_again_is_kept(db):
    tree = Tree(db)
    leaf = tree.leaf_from(50)
    key = tree.keys(leaf)[3]
    tree.empty(leaf, leaf)
    with Paused(db, db.engine(0), "delete", "INDEX_CLEANUP ON", key=leaf):
        db.run(f"INSERT INTO t VALUES ({key}, '')")
    assert tree.keys(leaf) == [key]
    tree.assert_clean()


@pytest.mark.parametrize("order", ["ascending", "descending"])
def test_deleted_pages_stay_in_the_ring(own_db, order):
    db = own_db()
    grow(db, order, rows=15000)
    db.run("DELETE FROM t WHERE id > 100")
    db.cluster.restart()
    db = Database(db.cluster)
    vacuum(db.engine(0), "BUFFER_USAGE_LIMIT '512kB'")
    cached = db.value(
        "SELECT count(*) FROM pg_buffercache WHERE relfilenode = pg_relation_filenode('i')"
    )
    deleted = db.value("SELECT count(*) FROM bt_multi_page_stats('i', 1, -1) WHERE type = 'd'")
    assert cached < deleted / 4


def interrupt_a_deletion(db, dead, **settings):
    """The cancel is noticed after the first of the deletion's two steps."""
    db.run(
        """CREATE FUNCTION compare(a int, b int) RETURNS int IMMUTABLE PARALLEL SAFE
           LANGUAGE plpgsql AS $$ BEGIN
               PERFORM pg_cancel_backend(pg_backend_pid())
               WHERE current_setting('application_name') = 'doomed';
               RETURN btint4cmp(a, b);
           END $$""",
        """CREATE OPERATOR CLASS cancelling FOR TYPE int USING btree
           AS OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 compare(int, int)""",
        f"CREATE TABLE t AS SELECT generate_series(1, 4000) id, {PAD} pad",
        "CREATE INDEX i ON t (pad, id cancelling)",
    )
    db.run(f"DELETE FROM t WHERE {dead()}")
    session = db.engine(0, application_name="doomed", **settings)
    with pytest.raises(psycopg.errors.QueryCanceled):
        session.run(statement(session, "INDEX_CLEANUP ON"))
    assert (count_pages(db, "e"), count_pages(db, "d")) == (1, 0)


def count_pages(db, letter):
    return db.value("SELECT count(*) FROM bt_multi_page_stats('i', 1, -1) WHERE type = %s", letter)


def test_half_dead_leaf_is_finished(db):
    interrupt_a_deletion(db, lambda: "id BETWEEN 100 AND 190")
    assert vacuum(db.engine(1), "INDEX_CLEANUP ON")["swept"] > 0
    assert count_pages(db, "e") == 0
    assert count_pages(db, "d") >= 2
    db.run("SELECT bt_index_parent_check('i', true)")


def test_half_dead_leaf_beside_an_empty_one_that_cannot_be_deleted(db):
    """Some versions fail an assertion there, so with assertions the leaf stays as it is."""

    def last_two_children_of_a_parent():
        (*_, before_last, last) = db.rows(
            """SELECT (ctid::text::point)[0]::int FROM bt_page_items('i', (
                   SELECT blkno FROM bt_multi_page_stats('i', 1, -1)
                   WHERE btpo_level = 1 AND btpo_prev = 0)) ORDER BY itemoffset"""
        )
        return f"""ctid IN (SELECT htid FROM unnest(ARRAY[{before_last[0]}, {last[0]}]) block,
                            bt_page_items('i', block) WHERE itemoffset > 1)"""

    interrupt_a_deletion(db, last_two_children_of_a_parent, share_indexes="off")
    assert vacuum(db.engine(1), "INDEX_CLEANUP ON")["swept"] > 0
    stays = db.value(
        """SELECT current_setting('debug_assertions')::bool
                  AND current_setting('server_version_num')::int NOT BETWEEN 170012 AND 179999"""
    )
    assert (count_pages(db, "e"), count_pages(db, "d")) == ((1, 0) if stays else (0, 1))
