"""The horizon stays without a scan while a table holds it, and moves as stock's when none does."""

import pytest
from engine.kit import Gate
from horizon.kit import Horizon

AVOIDED = {"scans_avoided": 1}


def hold_horizon_lock(db):
    """Stop a stock VACUUM inside the server's function, where it has the lock."""
    blocker = db.connect("BEGIN", f"ALTER DATABASE {db.name} CONNECTION LIMIT 25")
    stock = db.connect("SET pg_upkeep.enabled = off")
    running = stock.start("VACUUM (ONLY_DATABASE_STATS)")
    db.wait_for_event("transactionid", stock.pid)
    return blocker, running


@pytest.mark.parametrize(
    "statement",
    [
        "VACUUM t",
        "VACUUM (FREEZE, ANALYZE) t",
        "VACUUM (FULL) t",
        "VACUUM (FULL, SKIP_DATABASE_STATS, SKIP_DATABASE_STATS off) t",
        "VACUUM empty",
        "VACUUM pg_am, t, empty",
    ],
)
def test_a_held_horizon_costs_no_scan_and_no_lock(db, statement):
    db.tables("old", "t")
    db.run("CREATE TABLE empty ()")
    db.leave_oldest("old")
    blocker, running = hold_horizon_lock(db)

    scans = "SELECT pg_stat_get_numscans('pg_class'::regclass)"
    session = db.connect("SET lock_timeout = '10s'", "SET stats_fetch_consistency = none")
    db.run("SELECT pg_stat_force_next_flush()")
    session.run(statement, "SELECT pg_stat_force_next_flush()")
    before = session.value(scans)
    assert db.cost(statement, "SELECT pg_stat_force_next_flush()", session=session) == AVOIDED
    assert session.value(scans) == before

    blocker.run("ROLLBACK")
    running.result()
    db.assert_as_stock()


@pytest.mark.parametrize(
    "release",
    [
        ["VACUUM (FREEZE) old"],
        ["VACUUM (FULL, FREEZE) old"],
        ["VACUUM (FREEZE)"],
        ["DROP TABLE old", "VACUUM t"],
        ["TRUNCATE old", "VACUUM t"],
        ["ALTER TABLE old ALTER a TYPE bigint", "VACUUM t"],
        ["VACUUM (FREEZE, SKIP_DATABASE_STATS) old", "VACUUM t"],
    ],
    ids=lambda statements: statements[0],
)
def test_the_statement_after_the_witness_lets_go_advances_both_counters(db, release):
    db.tables("old", "t")
    db.make_multixact()
    db.leave_oldest("old")
    xid, multixact = db.position()

    db.run(*release)
    assert db.position()[0] > xid and db.position()[1] > multixact
    db.assert_as_stock()


def test_multixacts_have_a_witness_of_their_own(db):
    db.tables("holds_xid", "holds_multixact")
    db.make_multixact()
    db.leave_oldest("holds_.*")
    db.run(
        """UPDATE pg_class
           SET relminmxid = (SELECT relminmxid FROM pg_class WHERE relname = 'pg_am')
           WHERE relname = 'holds_xid'"""
    )
    assert db.cost("VACUUM pg_am") == AVOIDED
    xid, multixact = db.position()

    db.run("VACUUM (FREEZE) holds_multixact")
    assert db.position()[0] == xid and db.position()[1] > multixact
    db.assert_as_stock()


def test_a_witness_that_gains_only_a_little_stays_the_oldest(db):
    db.run("CREATE TABLE old (a int)")
    db.burn_xids(5)
    db.run("INSERT INTO old VALUES (1)")
    db.burn_xids(5)
    db.tables("younger")
    db.leave_oldest("old|younger")
    db.run("VACUUM old")
    assert db.position()[0] == db.value("SELECT xmin::text::bigint FROM old")
    assert db.cost("VACUUM (FREEZE) younger") == AVOIDED
    db.assert_as_stock()


def test_a_temporary_table_is_a_witness(db):
    owner = db.connect("CREATE TEMP TABLE old AS SELECT 1")
    db.leave_oldest("old")
    assert db.cost("VACUUM (FREEZE)") == AVOIDED
    before = db.position()
    owner.run("VACUUM (FREEZE) old")
    assert db.position() > before
    db.assert_as_stock()


def test_a_toast_table_is_a_witness(db):
    db.tables("old", columns="a int, b text")
    db.leave_oldest("old")
    assert db.cost("VACUUM (FREEZE, PROCESS_TOAST off) old") == AVOIDED
    before = db.position()
    db.run("VACUUM (FREEZE, PROCESS_MAIN off) old")
    assert db.position() > before
    db.assert_as_stock()


def test_a_witness_that_autovacuum_takes(own_db):
    db = own_db({"autovacuum_naptime": 1})
    db.tables("old", "next")
    db.run("ALTER TABLE next SET (autovacuum_enabled = off)")
    db.leave_oldest("old|next")
    db.run(
        "ALTER TABLE old SET (autovacuum_freeze_min_age = 0)",
        "ALTER TABLE old SET (autovacuum_vacuum_insert_threshold = 0)",
        "INSERT INTO old VALUES (2), (3)",
        "SELECT pg_stat_force_next_flush()",
    )
    db.cluster.reload({"autovacuum": "on"})
    db.session.wait_for(
        """SELECT datfrozenxid = relfrozenxid FROM pg_database, pg_class
           WHERE datname = current_database() AND relname = 'next'"""
    )
    db.cluster.reload({"autovacuum": "off"})
    db.session.wait_for("SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type ~ 'autovac'")
    assert db.cost("VACUUM old") == AVOIDED
    db.run("VACUUM (FREEZE) next")
    db.assert_as_stock()


def test_an_open_transaction_holds_the_horizon_until_it_ends(db):
    creator = db.connect("BEGIN", "CREATE TABLE unseen AS SELECT 1")
    db.burn_xids(5)
    db.run("VACUUM (FREEZE)")
    assert db.cost("VACUUM (FREEZE)") == AVOIDED
    creator.run("COMMIT")
    db.run("VACUUM (FREEZE) pg_am")
    db.assert_as_stock()
    db.leave_oldest("unseen")
    assert db.position()[0] == db.frozen_xid("unseen")


def test_four_sessions_finish_the_last_old_tables_at_once(db):
    names = [f"old{n}" for n in range(4)]
    db.tables(*names)
    sessions = [db.connect() for _ in names]
    for gated in (True, False, False, False):
        db.make_multixact()
        db.leave_oldest("old.")
        before, counts = db.position(), db.counts()
        gate = Gate(db, "horizon" if gated else "nowhere")
        running = [s.start(f"VACUUM (FREEZE) {n}") for s, n in zip(sessions, names, strict=True)]
        if gated:
            db.session.wait_for("SELECT count(*) = 4 FROM pg_locks WHERE NOT granted")
        gate.open()
        for vacuum in running:
            vacuum.result()
        assert db.position() > before
        db.assert_as_stock()
        if gated:
            assert (db.counts() - counts)["scans_avoided"] == 3


def test_a_wait_for_the_lock_is_counted(db):
    db.tables("old")
    db.leave_oldest("old")
    blocker, stock = hold_horizon_lock(db)
    session = db.connect()
    before = db.counts()
    running = session.start("VACUUM (FREEZE) old")
    db.wait_for_event("frozenid", session.pid)
    blocker.run("ROLLBACK")
    stock.result()
    running.result()
    assert (db.counts() - before)["lock_waits"] == 1
    db.assert_as_stock()


@pytest.mark.parametrize("options", ["FREEZE", "FULL, FREEZE"])
def test_skip_and_only_database_stats(db, options):
    db.tables("old")
    db.leave_oldest("old")
    before = db.position()
    assert db.cost(f"VACUUM ({options}, SKIP_DATABASE_STATS) old") == {}
    assert db.position() == before
    db.run("VACUUM (ONLY_DATABASE_STATS)")
    assert db.position() > before
    db.assert_as_stock()


@pytest.mark.parametrize("column", ["datfrozenxid", "datminmxid"])
def test_a_horizon_in_the_future_is_repaired(db, column):
    db.tables("old")
    db.leave_oldest("old")
    db.run(f"UPDATE pg_database SET {column} = '900000' WHERE datname = current_database()")
    db.run("VACUUM pg_am")
    db.assert_as_stock()


def test_a_table_in_the_future_stops_the_horizon(db):
    db.tables("old", "bogus")
    db.leave_oldest("old")
    db.run("UPDATE pg_class SET relfrozenxid = '900000' WHERE relname = 'bogus'")
    before = db.position()
    db.run("VACUUM (FREEZE) old")
    assert db.position() == before


def test_a_database_that_reuses_an_oid(horizon_cluster):
    with horizon_cluster.connect() as admin:
        for names in (["old", "other"], ["other", "third", "old"]):
            admin.run("CREATE DATABASE reused OID 77777")
            db = Horizon(horizon_cluster, "reused")
            db.tables(*names)
            assert db.cost("VACUUM other") == {"scans": 1}
            db.leave_oldest("old")
            db.run("VACUUM (FREEZE) old")
            db.assert_as_stock()
            db.drop()


def test_more_databases_than_the_cache_holds(own_db):
    first = own_db({"max_connections": 60})
    databases = [first] + [Horizon.copy_of(first.cluster, "template1") for _ in range(33)]
    for db in databases:
        assert db.cost("VACUUM pg_am") == {"scans": 1}
    for db in databases[2:]:
        assert db.cost("VACUUM pg_am") == AVOIDED

    assert first.cost("VACUUM pg_am") == {"scans": 1}
    assert first.cost("VACUUM pg_am") == AVOIDED
    for db in databases[1:4]:
        db.run("VACUUM (FREEZE)")
        db.assert_as_stock()


def test_sessions_share_a_census_only_when_preloaded(db, new_cluster):
    db.tables("t")
    assert [db.cost("VACUUM t", session=db.connect()) for _ in range(2)] == [{"scans": 1}, AVOIDED]
    assert db.value("SELECT shared FROM upkeep.horizon") is True

    bare = Horizon(new_cluster())
    bare.run("CREATE EXTENSION pg_upkeep")
    bare.tables("t")
    for _ in range(2):
        session = bare.connect("LOAD 'pg_upkeep'", "VACUUM t", "VACUUM t", "VACUUM t")
        assert session.rows("TABLE upkeep.horizon") == [(False, 1, 2, 0, 0, 0)]
    session.run("VACUUM (FREEZE)")
    bare.assert_as_stock()


def test_only_monitors_see_the_counts(db):
    db.run("SET ROLE pg_monitor", "TABLE upkeep.horizon", "RESET ROLE")
    query = "SELECT has_function_privilege('public', 'upkeep.horizon_counts()', 'EXECUTE')"
    assert db.value(query) is False
