"""Other sessions can use the space that a long vacuum has freed before it ends."""

import pytest
from engine.kit import Database, Paused

from harness import wraparound
from harness.libraries import no_autovacuum_library

PAGES = 9000


def fill(db, *statements):
    """Every page is full and the map says so, until the rows of the first pages are deleted."""
    db.run(
        "CREATE UNLOGGED TABLE t (id int, pad text STORAGE PLAIN)",
        f"INSERT INTO t SELECT g, repeat('x', 8000) FROM generate_series(0, {PAGES - 1}) g",
        *statements,
        "DELETE FROM t WHERE id < 100",
    )


def page_for_a_new_row(db):
    """A new session knows no page, and so asks the free space map."""
    query = "INSERT INTO t VALUES (-1, repeat('y', 8000)) RETURNING (ctid::text::point)[0]"
    return db.connect().value(query)


@pytest.mark.parametrize(
    ("index", "options"), [("SELECT", ""), ("CREATE INDEX ON t (id)", "INDEX_CLEANUP OFF")]
)
def test_scan_without_rounds_publishes_as_it_goes(db, index, options):
    fill(db, index)
    with Paused(db, db.engine(0), "scanned", options, key=PAGES - 1):
        assert page_for_a_new_row(db) < 100


def test_each_process_publishes_its_own_part(db):
    fill(db)
    session = db.engine(2)
    with Paused(db, session, "scanned", key=PAGES - 1):
        db.session.wait_for(
            """SELECT count(*) = 2 FROM pg_stat_activity WHERE datname = current_database()
               AND wait_event IN ('UpkeepNextPhase', 'UpkeepWorkers')"""
        )
        assert page_for_a_new_row(db) < 100


def test_round_publishes_pages_that_had_no_dead_items(db):
    """Pruning the first page's HOT chain frees its space, and leaves nothing for the index."""
    db.run("CREATE UNLOGGED TABLE t (id int, pad text STORAGE PLAIN)", "CREATE INDEX ON t (id)")
    db.run("INSERT INTO t VALUES (0, repeat('x', 8000))", "UPDATE t SET pad = ''")
    db.run("INSERT INTO t SELECT g, repeat('x', 8050) FROM generate_series(1, 12500) g")
    db.run("DELETE FROM t WHERE id > 4100")
    session = db.engine(0, maintenance_work_mem="64kB")
    with Paused(db, session, "scanned", "TRUNCATE OFF", key=12500) as paused:
        assert page_for_a_new_row(db) == 0
    assert paused.report["rounds"] == 2


def test_scan_under_the_failsafe_publishes_as_it_goes(own_db):
    db = own_db({"autovacuum_freeze_max_age": 100000, "vacuum_failsafe_age": 0})
    fill(db, "CREATE INDEX ON t (id)")
    db.cluster.stop()
    wraparound.set_age(db.cluster, 106000)
    without_autovacuum = {
        "shared_preload_libraries": no_autovacuum_library(db.cluster.installation)
    }
    db = Database(db.cluster.configure(without_autovacuum).start())
    with Paused(db, db.engine(0), "scanned", key=PAGES - 1) as paused:
        assert page_for_a_new_row(db) < 100
    assert "bypassed by failsafe" in "".join(notice.text for notice in paused.notices)
