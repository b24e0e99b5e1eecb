"""A vacuum shows itself as stock's does."""

import re

import pytest
from engine.kit import ANY_WORKER, Gate, Paused, proof, statement, stock_vacuum, vacuum
from engine.twins import Twins


def bloat(db):
    db.wide_table(5200, "CREATE INDEX ON t (id)", "CREATE INDEX ON t (v)")
    db.run("DELETE FROM t WHERE id % 2 = 0 OR id > 4000")


def test_verbose_has_stocks_lines(db):
    def wording(notices):
        lines = [line for notice in notices for line in notice.text.splitlines()]
        # Since 19 stock counts its workers too. The engine's are not per phase: see its own line.
        return [
            re.sub(r"[0-9][0-9.]*", "N", line).replace("N resets", "N reset")
            for line in lines
            if not line.startswith(("pg_upkeep:", "parallel workers: index"))
        ]

    bloat(db)
    db.run("SELECT FROM t WHERE id = 1 FOR KEY SHARE")
    settings = ["SET track_io_timing = on", "SET min_parallel_index_scan_size = 0"]
    if db.cluster.installation.major >= 18:
        settings.append("SET track_cost_delay_timing = on")
    with Twins(db) as twins:
        ours = twins.ours.engine(1)
        ours.run(*settings)
        twins.stock.run(*settings)
        for options in ("INDEX_CLEANUP OFF", "FREEZE, PARALLEL 1", "PARALLEL 0"):
            twins.stock.burn_xids(1)
            stock_vacuum(twins.stock, options)
            found = ours.run(f"VACUUM (VERBOSE, {options}) t")
            assert "pg_upkeep: workers" in found[-1].text
            assert wording(found) == wording(twins.stock.session.notices)


def test_usage_includes_the_workers(db):
    bloat(db)
    db.run("CHECKPOINT")
    session = db.engine(3)
    start = db.value("SELECT pg_current_wal_insert_lsn()::text")
    report = vacuum(session)
    written = db.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", start)
    assert report["workers_finished"] > 0
    assert 0.95 * int(written) < report["wal"] <= written  # The rest is padding and page headers.
    assert report["dirtied"] > 200


def test_progress_view(db):
    bloat(db)
    session = db.engine(2)
    columns = """phase, heap_blks_total, heap_blks_scanned, heap_blks_vacuumed, index_vacuum_count,
                 num_dead_item_ids, dead_tuple_bytes > 0, indexes_total"""
    expected = {
        "scan": ("scanning heap", 200, 0, 0, 0, 0, False, 0),
        "indexes": ("vacuuming indexes", 200, 200, 0, 0, 3200, True, 2),
        "finish": ("vacuuming heap", 200, 200, 0, 1, 3200, True, 0),
        "cleanup": ("cleaning up indexes", 200, 200, 200, 1, 0, False, 2),
        "truncate": ("truncating heap", 200, 200, 200, 1, 0, False, 0),
        "statistics": ("performing final cleanup", 200, 200, 200, 1, 0, False, 0),
    }
    gates = {point: Gate(db, point) for point in expected}
    running = session.start(statement(session))
    for point, gate in gates.items():
        gate.wait()
        query = f"SELECT {columns} FROM pg_stat_progress_vacuum WHERE relid = 't'::regclass"
        assert db.rows(query) == [expected[point]]
        gate.open()
    proof(session, running.result())


@pytest.mark.parametrize(("options", "mode"), [("", "normal"), ("FREEZE", "aggressive")])
def test_progress_and_verbose_have_what_19_added(db, options, mode):
    if db.cluster.installation.major < 19:
        pytest.skip("the columns and the line came with 19")
    bloat(db)
    with Paused(db, db.engine(0), "indexes", options) as paused:
        query = "SELECT mode, started_by FROM pg_stat_progress_vacuum WHERE relid = 't'::regclass"
        assert db.rows(query) == [(mode, "manual")]
    assert "accumulated across 1 reset " in "".join(notice.text for notice in paused.notices)


@pytest.mark.parametrize(
    ("shared", "wait"), [("on", "UpkeepIndexAssist"), ("off", "UpkeepWorkers")]
)
def test_progress_moves_while_the_leader_only_waits(db, shared, wait):
    bloat(db)
    session = db.engine(1, share_indexes=shared)
    gate = Gate(db, "index", ANY_WORKER)
    running = session.start(statement(session))
    worker = gate.wait()
    db.wait_for_event(wait, session.pid)
    db.session.wait_for(
        "SELECT indexes_processed = 1 FROM pg_stat_progress_vacuum WHERE pid = %s", session.pid
    )
    assert db.value("SELECT query FROM pg_stat_activity WHERE pid = %s", worker) == statement(
        session
    )
    gate.open()
    running.result()


def test_table_statistics(db):
    bloat(db)
    db.connect("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    db.run("DELETE FROM t WHERE id < 20", "SELECT pg_stat_force_next_flush()", "SELECT")
    vacuum(db.engine(2))
    assert db.rows(
        """SELECT n_live_tup, n_dead_tup, n_ins_since_vacuum, vacuum_count, last_vacuum IS NOT NULL
           FROM pg_stat_all_tables WHERE relname = 't'"""
    ) == [(1990, 10, 0, 1, True)]
