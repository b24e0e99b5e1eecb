"""The cost delay and the WAL brake. Times have only lower bounds, which load cannot fail."""

import time

import psycopg
import pytest
from engine.chores import PENDING_LIST, indexed, many_small_tables
from engine.kit import ENGINE_SETTINGS, Database, Gate, Paused, ends, proof, statement, vacuum

from harness.session import wait_for


def bloat(db, pages=200):
    db.wide_table(
        26 * pages, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id % 2 = 0", "CHECKPOINT"
    )


def timed(session, options=""):
    started = time.monotonic()
    report = vacuum(session, options)
    return report, time.monotonic() - started


def test_all_processes_share_one_cost_budget(db):
    db.wide_table(26 * 400, "CHECKPOINT")
    session = db.engine(3, vacuum_cost_delay=10, vacuum_cost_limit=50)
    report, seconds = timed(session)
    assert report["workers_scanned"] > 100
    assert seconds > 0.8 * report["dirtied"] * 20 / 50 * 0.010


def test_the_sweepers_of_a_btree_share_one_cost_budget(db):
    db.run(*indexed("btree (id)", 150000), "CHECKPOINT")
    session = db.engine(3, vacuum_cost_delay=10, vacuum_cost_limit=100)
    finishing = Gate(db, "finish")
    with Paused(db, session, "index", key=0) as paused:
        started = time.monotonic()
        paused.gate.open()
        finishing.wait()
        seconds = time.monotonic() - started
        finishing.open()
    assert paused.report["helped"] > 100
    assert seconds > 0.7 * paused.report["swept"] * 20 / 100 * 0.010


def test_cost_delay_ends_with_the_statement(db):
    bloat(db)
    session = db.engine(0, vacuum_cost_delay=100, vacuum_cost_limit=1)
    running = session.start("VACUUM t")
    db.wait_for_event("VacuumDelay", session.pid)
    assert db.value("SELECT count(*) FROM t") == 2600  # It sleeps without a lock.
    session.connection.cancel()
    with pytest.raises(psycopg.errors.QueryCanceled):
        running.result()

    # This has delay points of its own, at which it would now sleep for an hour.
    db.run("CREATE TABLE g (a int[])", "CREATE INDEX i ON g USING gin (a)")
    db.run("INSERT INTO g SELECT ARRAY[n] FROM generate_series(1, 50000) n")
    session.run("SELECT gin_clean_pending_list('i')")


@pytest.mark.parametrize("workers", [0, 3])
def test_wal_rate_holds_for_all_processes_together(db, workers):
    db.wide_table(26 * 300, "CHECKPOINT")
    report, seconds = timed(db.engine(workers, max_wal_rate="2MB"), "FREEZE")
    assert seconds > 0.85 * report["wal"] / 2**21 > 0.9


@pytest.mark.parametrize(("shared", "wait"), [("on", "UpkeepWalRate"), ("off", "VacuumDelay")])
def test_wal_rate_holds_within_an_index(db, shared, wait):
    db.run("CREATE TABLE t AS SELECT generate_series(1, 100000) id", "CREATE INDEX ON t (id)")
    db.run("DELETE FROM t WHERE id % 100 = 0", "CHECKPOINT")
    session = db.engine(0, max_wal_rate="20kB", share_indexes=shared)
    running = session.start("VACUUM t")
    db.wait_for_event(wait, session.pid)
    assert (
        db.value("SELECT phase FROM pg_stat_progress_vacuum WHERE pid = %s", session.pid)
        == "vacuuming indexes"
    )
    db.rows("SELECT bt_index_check('t_id_idx')")  # It pauses without a lock.
    session.connection.cancel()
    with pytest.raises(psycopg.errors.QueryCanceled):
        running.result()


# Each makes its index write one or two megabytes.
INDEX_WORK = {
    "gin cleanup": PENDING_LIST,
    "gin": (*PENDING_LIST, "DELETE FROM t WHERE id % 500 = 0"),
    "btree": indexed("btree (id)", 70000),
    "hash": indexed("hash (id)", 70000),
    "gist": indexed("gist (point(id, id))", 35000),
    "spgist": indexed("spgist (point(id, id))", 35000),
    "bloom": indexed("bloom (id) WITH (length = 800)", 15000),
}


@pytest.mark.parametrize(
    ("kind", "workers", "settings"),
    [(kind, 0, {}) for kind in INDEX_WORK]
    + [("gin", 1, {"vacuum_cost_page_hit": 0, "vacuum_cost_page_miss": 0})]
    + [("btree", 2, {}), ("btree", 0, {"share_indexes": "off"})]
    + [("gin cleanup", 0, {"maintenance_work_mem": "64kB"})],
)
def test_wal_rate_holds_in_every_kind_of_index(db, kind, workers, settings):
    """At no moment is the index ahead of the rate. A pause after it would come too late."""
    db.run(*INDEX_WORK[kind], "CHECKPOINT")
    session = db.engine(workers, max_wal_rate="2MB", **settings)
    written = "SELECT pg_current_wal_insert_lsn() - %s::pg_lsn"
    with Paused(db, session, "index", "INDEX_CLEANUP ON", key=0) as paused:
        start = db.value("SELECT pg_current_wal_insert_lsn()::text")
        started = time.monotonic()
        paused.gate.open()
        while not paused.running.done():
            assert db.value(written, start) < (time.monotonic() - started) * 2**21 + 600_000
    assert paused.report["wal"] > 1_000_000


def test_timer_of_the_brake_does_not_shorten_the_cost_delay(db):
    db.run(*PENDING_LIST)
    session = db.engine(0, max_wal_rate="1GB", vacuum_cost_delay=20, vacuum_cost_limit=1000)
    report, seconds = timed(session)
    assert seconds > 0.8 * report["hits"] / 1000 * 0.020 > 0.5


@pytest.mark.parametrize(("how", "workers"), [("cancel", 0), ("terminate", 1)])
def test_pause_within_an_index_can_be_interrupted(db, how, workers):
    db.run(*PENDING_LIST, "DELETE FROM t WHERE id % 500 = 0")
    session = db.engine(workers, max_wal_rate="100kB", vacuum_cost_page_hit=5)
    running = session.start(statement(session, "INDEX_CLEANUP ON"))
    db.run(f"SELECT pg_{how}_backend({db.wait_for_event('VacuumDelay')})")
    with pytest.raises(psycopg.OperationalError):
        running.result()
    assert session.value("SHOW vacuum_cost_page_hit") == "5"
    session.run("SELECT gin_clean_pending_list('i')")

    # A pause that was left open would end in the next vacuum, and put the old costs back there.
    db.run(
        """CREATE FUNCTION tell(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
               IF id = 0 THEN
                   RAISE NOTICE 'cost %', current_setting('vacuum_cost_page_hit');
               END IF;
               RETURN id;
           END $$""",
        "CREATE INDEX ON t USING brin (tell(id)) WITH (pages_per_range = 1)",
        "INSERT INTO t SELECT 0 FROM generate_series(1, 2000)",
    )
    session.run("SET pg_upkeep.max_wal_rate = 0", "SET vacuum_cost_page_hit = 7")
    notices = session.run(statement(session, "INDEX_CLEANUP ON"))
    assert proof(session, notices)["rounds"] == 1
    assert {notice.text for notice in notices if notice.text.startswith("cost ")} == {"cost 7"}


def test_brake_has_a_wait_event_and_holds_no_lock(db):
    db.wide_table(26 * 200, "CHECKPOINT")
    session = db.engine(1, max_wal_rate="1kB")
    running = session.start("VACUUM FREEZE t")
    db.wait_for_event("UpkeepWalRate", session.pid)
    db.run("UPDATE t SET v = 1")
    session.connection.cancel()
    with pytest.raises(psycopg.errors.QueryCanceled):
        running.result()


@pytest.fixture
def lagging(new_cluster):
    """A primary with much to vacuum, and a standby whose replay is paused."""
    db = Database.prepared(new_cluster(ENGINE_SETTINGS))
    db.wide_table(26 * 800, "CHECKPOINT")
    standby = new_cluster.standby(db.cluster, {"wal_receiver_status_interval": "1s"})
    standby.wait_for_replay(db.cluster)
    standby.connect().run("SELECT pg_wal_replay_pause()")
    db.session.wait_for("SELECT replay_lsn FROM pg_stat_replication")
    return db, standby


@pytest.mark.parametrize("relief", ["resume", "disconnect"])
def test_vacuum_waits_for_a_standby(lagging, relief):
    db, standby = lagging
    session = db.engine(1, max_replica_lag="512kB", wal_sender_timeout="1h")
    running = session.start(statement(session, "FREEZE"))
    db.session.wait_for(
        "SELECT count(*) = 2 FROM pg_stat_activity WHERE wait_event = 'UpkeepReplicaLag'"
    )
    assert (
        db.value("SELECT pg_current_wal_insert_lsn() - replay_lsn FROM pg_stat_replication")
        < 700 * 1024
    )

    if relief == "resume":
        standby.connect().run("SELECT pg_wal_replay_resume()")
    else:
        standby.stop("immediate")
    assert proof(session, running.result())["frozen"] == 26 * 800
    assert "no longer waits" not in db.cluster.log()


def test_gin_pending_list_waits_for_a_standby(lagging):
    db, standby = lagging
    replica = standby.connect()
    db.run("DROP TABLE t", *PENDING_LIST)
    replica.run("SELECT pg_wal_replay_resume()")
    standby.wait_for_replay(db.cluster)
    replica.run("SELECT pg_wal_replay_pause()")
    lag = "SELECT pg_current_wal_insert_lsn() - replay_lsn FROM pg_stat_replication"
    wait_for(lambda: db.value(lag) < 10000, "the standby's report")

    session = db.engine(0, max_replica_lag="128kB", wal_sender_timeout="1h")
    running = session.start(statement(session))
    db.session.wait_for(
        """SELECT wait_event IN ('VacuumDelay', 'UpkeepReplicaLag')
           FROM pg_stat_activity WHERE pid = %s""",
        session.pid,
    )
    assert db.value(lag) < 600_000
    replica.run("SELECT pg_wal_replay_resume()")
    assert proof(session, running.result())["wal"] > 1_000_000


def test_endless_pause_holds_no_lock_and_can_be_cancelled(lagging):
    db, _ = lagging
    session = db.engine(0, max_replica_lag="512kB", wal_sender_timeout="1h")
    running = session.start("VACUUM FREEZE t")
    db.wait_for_event("UpkeepReplicaLag", session.pid)
    assert ends(db.connect().start("SELECT count(*) FROM t")), "a page is locked"
    session.connection.cancel()
    assert ends(running), "the cancel is ignored"
    with pytest.raises(psycopg.errors.QueryCanceled):
        running.result()


def test_standby_that_never_catches_up_is_disregarded(lagging):
    db, _ = lagging
    session = db.engine(1, max_replica_lag="512kB", wal_sender_timeout="1s")
    started = time.monotonic()
    with Paused(db, session, "statistics", "FREEZE"):
        assert "vacuum no longer waits for the standby" in db.cluster.log()
        assert (
            time.monotonic() - started > 0.7
        )  # A quiet standby is first asked at half the timeout.


def test_wal_rate_holds_over_many_small_tables(db):
    tables = many_small_tables(db)
    started = time.monotonic()
    db.engine(0, max_wal_rate="600kB").run(f"VACUUM FREEZE {tables}")
    assert time.monotonic() - started > 40 * 14 / 600


@pytest.mark.parametrize(("workers", "options"), [(0, ""), (0, "ANALYZE"), (1, "")])
def test_cost_delay_holds_over_many_small_tables(db, workers, options):
    """No table reaches the limit by itself."""
    tables = many_small_tables(db)
    session = db.engine(workers, vacuum_cost_delay=100, vacuum_cost_limit=500)
    session.run("SET vacuum_cost_page_hit = 0", "SET vacuum_cost_page_miss = 0")
    session.run("SET vacuum_cost_page_dirty = 50")
    started = time.monotonic()
    proof(session, session.run(statement(session, options, tables)))
    assert time.monotonic() - started > 0.9 * (40 * 4 * 50) / 500 * 0.1


def test_stuck_standby_is_waited_for_only_once(lagging):
    db, _ = lagging
    tables = many_small_tables(db)
    session = db.engine(0, max_replica_lag="64kB", wal_sender_timeout="1s")
    session.run(
        f"VACUUM FREEZE {tables}", "SET max_parallel_maintenance_workers = 2", "VACUUM FREEZE t"
    )
    assert db.cluster.log().count("no longer waits") == 1
