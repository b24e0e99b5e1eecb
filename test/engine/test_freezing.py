"""relfrozenxid moves only past XIDs that are gone from every page, and the failsafe is obeyed."""

import psycopg
import pytest
from engine.kit import (
    ANY_WORKER,
    Database,
    Gate,
    Paused,
    assert_scans_agree,
    assert_sound,
    btree_entries,
    btrees,
    line_pointers,
    proof,
    statement,
    stock_vacuum,
    vacuum,
)

from harness import wraparound
from harness.libraries import no_autovacuum_library

# The failsafe then fires at an age of 105,000.
EARLY_FAILSAFE = {"autovacuum_freeze_max_age": 100000, "vacuum_failsafe_age": 0}


def xid(session):
    return session.value("SELECT pg_current_xact_id()::xid::text::bigint")


@pytest.mark.parametrize("block", [0, 40, 76])
def test_oldest_xid_is_found_by_whichever_process(db, block):
    db.wide_table(2000, "VACUUM FREEZE t")
    db.burn_xids(10)
    db.run("BEGIN", f"SELECT FROM t WHERE ctid = '({block},1)' FOR UPDATE")
    oldest = xid(db.session)
    db.run("COMMIT", "SELECT FROM t WHERE ctid::text LIKE '%,2)' FOR UPDATE")
    assert db.frozen_xid() < oldest

    # A row lock leaves a page all-visible, so a plain vacuum would skip them all.
    report = vacuum(db.engine(3, vacuum_freeze_min_age=1000000), "DISABLE_PAGE_SKIPPING")
    assert (report["skipped"], db.frozen_xid()) == (0, oldest)


def test_oldest_xid_is_a_circular_minimum(own_db):
    db = own_db()
    db.run("UPDATE pg_database SET datallowconn = true")
    cluster = db.cluster
    for target in (1_500_000_000, 3_000_000_000, 2**32 - 100):
        cluster.run("vacuumdb", "--all", "--freeze")
        cluster.stop()
        wraparound.set_next_xid(cluster, target)
        cluster.start()
    cluster.run("vacuumdb", "--all", "--freeze")

    db = Database(cluster)
    db.run("CREATE TABLE t (id int, v int, pad text)", "BEGIN")
    db.run("INSERT INTO t SELECT g, 0, repeat('x', 268) FROM generate_series(1, 26) g")
    oldest = xid(db.session)
    db.run("COMMIT")
    db.burn_xids(200)
    db.run("INSERT INTO t SELECT g, 0, repeat('x', 268) FROM generate_series(1, 4000) g")
    assert xid(db.session) < oldest

    assert vacuum(db.engine(3))["workers_scanned"] > 0
    assert db.frozen_xid() == oldest


def test_size_and_map_are_read_after_the_cutoffs(db):
    db.wide_table(2000, "VACUUM FREEZE t")
    with Paused(db, db.engine(2), "cutoffs", "FREEZE"):
        db.run("UPDATE t SET v = 1 WHERE id = 1000", "INSERT INTO t SELECT * FROM t")
    assert db.value("SELECT bool_and(all_frozen) FROM pg_visibility_map('t')")
    assert_sound(db)


def test_one_skipped_unfrozen_page_keeps_the_horizon(db):
    db.wide_table(5000, "VACUUM t")
    before = db.frozen_xid()
    db.burn_xids(10)
    report = vacuum(db.engine(2, vacuum_freeze_min_age=0))
    assert (report["scanned"], db.frozen_xid()) == (1, before)
    assert_sound(db)


def test_few_unfrozen_pages_are_read_to_advance_the_horizon(db):
    db.wide_table(5000, "VACUUM FREEZE t", "UPDATE t SET v = 1 WHERE id % 1000 = 0", "VACUUM t")
    before = db.frozen_xid()
    db.run("DELETE FROM t WHERE id = 4")
    report = vacuum(db.engine(0, vacuum_freeze_min_age=0))
    assert report["scanned"] < 10
    assert db.frozen_xid() > before
    assert_sound(db)


@pytest.mark.parametrize(("table_age", "advances"), [(1200, True), (3000, False)])
def test_short_gaps_are_read_when_the_table_is_old(db, table_age, advances):
    db.wide_table(10000, "VACUUM t", "DELETE FROM t WHERE id % 260 = 0")
    before = db.frozen_xid()
    db.burn_xids(1000)
    session = db.engine(1, vacuum_freeze_min_age=10, vacuum_freeze_table_age=table_age)
    report = vacuum(session)
    assert session.notices[0].text.startswith("vacuuming")
    assert (db.frozen_xid() > before, report["skipped"] == 0) == (advances, advances)


def test_eager_freezing_has_stocks_effect(db):
    if db.cluster.installation.major < 18:
        pytest.skip("eager freezing is new in 18")
    db.run("CREATE UNLOGGED TABLE t (id int, pad text) WITH (fillfactor = 10)")
    db.run("INSERT INTO t SELECT g, repeat('x', 500) FROM generate_series(1, 9000) g", "VACUUM t")
    db.burn_xids(10)

    too_young = vacuum(db.engine(0, vacuum_freeze_min_age=10**6))
    assert too_young["eager"] == 0
    assert (
        vacuum(db.engine(0, vacuum_freeze_min_age=0, vacuum_max_eager_freeze_failure_rate=0))[
            "eager"
        ]
        == 0
    )

    vacuum(db.engine(2, vacuum_freeze_min_age=0))
    frozen = db.value("SELECT all_frozen FROM pg_visibility_map_summary('t')")
    assert 1799 <= frozen < 1799 + 3 * 800  # A fifth, and what was being read ahead by then.


def test_eager_freezing_gives_up_on_young_regions(db):
    if db.cluster.installation.major < 18:
        pytest.skip("eager freezing is new in 18")
    db.run(
        "CREATE UNLOGGED TABLE t (id int, pad text) WITH (fillfactor = 10)",
        "INSERT INTO t VALUES (0, repeat('x', 500))",
    )
    db.burn_xids(200)
    db.run("INSERT INTO t SELECT g, repeat('x', 500) FROM generate_series(1, 9000) g", "VACUUM t")
    assert 2 * 122 <= vacuum(db.engine(0, vacuum_freeze_min_age=100))["eager"] < 2000


@pytest.mark.parametrize("workers", [0, 2])
def test_pinned_page_holds_the_horizon_back(db, workers):
    db.wide_table(2000, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id % 2 = 0")
    inserter = db.value("SELECT xmin::text::bigint FROM t LIMIT 1")
    db.pin(10)
    report = vacuum(db.engine(workers, vacuum_freeze_min_age=0))
    assert (report["missed"], report["remain"], db.frozen_xid()) == (13, 1013, inserter)
    assert_sound(db)


@pytest.mark.parametrize("workers", [0, 2])
def test_multixact_on_a_pinned_page_holds_relminmxid_back(db, workers):
    """Pruning removes every multixact that has ended, so only a page passed over can keep one."""
    db.wide_table(2000, "VACUUM FREEZE t")
    for block in (10, 40, 60):
        lock = f"SELECT FROM t WHERE ctid = '({block},1)' FOR SHARE"
        first = db.connect("BEGIN", lock)
        db.run(lock)
        first.run("COMMIT")
    kept = db.value("SELECT xmax::text::bigint FROM t WHERE ctid = '(40,1)'")
    min_multixact = "SELECT relminmxid::text::bigint FROM pg_class WHERE oid = 't'::regclass"
    assert db.value(min_multixact) < kept

    db.pin(40)
    vacuum(db.engine(workers))
    assert db.value(min_multixact) == kept


def test_aggressive_vacuum_waits_for_a_pinned_page(db):
    db.wide_table(2000)
    pin = db.pin(10)
    session = db.engine(2)
    running = session.start(statement(session, "FREEZE"))
    db.wait_for_event(db.cluster.installation.pin_wait_event)
    pin.close()
    assert proof(session, running.result())["frozen"] == 2000


def test_workers_use_the_leaders_cutoffs_and_hold_nobody_back(db):
    db.wide_table(2000, "CREATE TABLE other AS SELECT generate_series(1, 100) id")
    cutoff = xid(db.session) + 1
    with Paused(db, db.engine(2), "scan", "FREEZE") as paused:
        db.run("UPDATE t SET v = 1 WHERE id % 100 = 0", "DELETE FROM other WHERE id > 60")
        assert stock_vacuum(db, table="other")["removed"] == 40
        workers = Gate(db, "scanned", ANY_WORKER)
        paused.gate.open()
        workers.wait()
        db.run("DELETE FROM other")
        assert stock_vacuum(db, table="other")["removed"] == 60
        workers.open()
    assert db.frozen_xid() == cutoff
    assert db.value("SELECT count(*) FROM t WHERE v = 1") == 20
    assert paused.report["frozen"] == 1980
    assert_sound(db)


def test_vacuum_takes_no_transaction_id(db):
    db.wide_table(2000, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id % 2 = 0")
    session = db.engine(2)
    before = xid(db.session)
    vacuum(session, "FREEZE")
    assert xid(db.session) == before + 1


def test_writes_return_at_the_wraparound_limit(own_db):
    db = own_db()
    cluster = db.cluster
    db.run("UPDATE pg_database SET datallowconn = true")
    db.wide_table(4000, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id > 2000")

    cluster.stop()
    wraparound.set_age(cluster, wraparound.AGE_AT_STOP_LIMIT)
    cluster.configure({"shared_preload_libraries": no_autovacuum_library(cluster.installation)})
    db = Database(cluster.start())

    with pytest.raises(psycopg.errors.ProgramLimitExceeded):
        db.run("INSERT INTO t VALUES (0)")
    session = db.engine(2)
    report = vacuum(session, "FREEZE")
    assert report["workers_scanned"] > 0
    assert (report["rounds"], report["truncated"]) == (0, 0)

    # The table is young now, so no failsafe keeps it from the lock that needs a transaction ID.
    report = vacuum(session)
    assert (report["rounds"], report["truncated"]) == (1, 0)

    for name in ("postgres", "template0", "template1"):
        Database(cluster, name).engine(2).run("VACUUM")
    assert vacuum(session)["truncated"] > 0
    db.run("INSERT INTO t VALUES (0)")


def failsafe_warnings(notices):
    return [n for n in notices if n.severity == "WARNING" and 'public.t" as a failsafe' in n.text]


@pytest.fixture
def ageing_db(own_db):
    db = own_db(EARLY_FAILSAFE)
    db.wide_table(40000, "CREATE INDEX ON t (id)", "CREATE INDEX ON t (v)")
    db.run("DELETE FROM t WHERE id % 2 = 0 OR id > 30000")
    db.cluster.stop()
    wraparound.set_age(db.cluster, 99000)
    return Database(db.cluster.start())


def test_failsafe_reaches_every_process_mid_scan(ageing_db):
    db = ageing_db
    # At this pace the scan would take half an hour.
    session = db.engine(2, vacuum_cost_delay=100, vacuum_cost_limit=1, max_wal_rate="1kB")
    with Paused(db, session, "scanned", "BUFFER_USAGE_LIMIT '384kB'", ANY_WORKER) as paused:
        db.burn_xids(7000)

    assert len(failsafe_warnings(paused.notices)) == 1
    assert (paused.report["rounds"], paused.report["truncated"]) == (0, 0)
    assert paused.report["deferred"] > 0
    cached = "SELECT count(*) FROM pg_buffercache WHERE relfilenode = pg_relation_filenode('t')"
    assert db.value(cached) > 1400
    assert line_pointers(db) == {0: 0, 1: 15000, 2: 0, 3: 25000}
    assert_scans_agree(db, 15000)


def test_failsafe_between_indexes_frees_nothing(ageing_db):
    db = ageing_db
    with Paused(db, db.engine(0), "index", "FREEZE", key=0) as paused:
        db.burn_xids(7000)

    assert "bypassed by failsafe" in "".join(notice.text for notice in paused.notices)
    assert paused.report["frozen"] == 15000
    assert line_pointers(db) == {0: 0, 1: 15000, 2: 0, 3: 25000}
    assert_sound(db)


@pytest.mark.parametrize("workers", [0, 2])
def test_failsafe_stops_the_sweep_of_a_btree_and_frees_nothing(ageing_db, workers):
    """Under a cost delay every page is followed by a look at the failsafe."""
    db = ageing_db
    db.run("DROP INDEX t_v_idx")
    session = db.engine(workers, vacuum_cost_delay=0.01, vacuum_cost_limit=10000)
    with Paused(db, session, "sweep", "FREEZE", key=20) as paused:
        db.burn_xids(7000)

    assert len(failsafe_warnings(paused.notices)) == 1
    assert 'index "t_id_idx": pages' not in "".join(notice.text for notice in paused.notices)
    assert 15000 < len(btree_entries(db, "t_id_idx")) < 40000
    assert line_pointers(db) == {0: 0, 1: 15000, 2: 0, 3: 25000}
    assert_sound(db)


@pytest.mark.parametrize(("workers", "shared"), [(0, "on"), (1, "on"), (0, "off"), (1, "off")])
def test_failsafe_within_an_index_frees_nothing(ageing_db, workers, shared):
    db = ageing_db
    entries = btree_entries(db, btrees(db, "t")[0])
    with Paused(db, db.engine(workers, share_indexes=shared), "index", "FREEZE", key=0):
        db.burn_xids(7000)

    assert btree_entries(db, btrees(db, "t")[0]) == entries
    assert line_pointers(db) == {0: 0, 1: 15000, 2: 0, 3: 25000}
    assert_sound(db)
