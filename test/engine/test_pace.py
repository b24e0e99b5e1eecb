"""The cost delay and the WAL brake. Times have only lower bounds, which load cannot fail."""

import time

import psycopg
import pytest
from engine.kit import ENGINE_SETTINGS, Database, Paused, proof, statement, vacuum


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


def test_wal_rate_holds_within_an_index(db):
    db.run("CREATE TABLE t AS SELECT generate_series(1, 100000) id", "CREATE INDEX ON t (id)")
    db.run("DELETE FROM t WHERE id % 100 = 0", "CHECKPOINT")
    session = db.engine(0, max_wal_rate="20kB")
    running = session.start("VACUUM t")
    db.wait_for_event("VacuumDelay", session.pid)
    assert (
        db.value("SELECT phase FROM pg_stat_progress_vacuum WHERE pid = %s", session.pid)
        == "vacuuming indexes"
    )
    db.rows("SELECT bt_index_check('t_id_idx')")  # It pauses without a lock.
    session.connection.cancel()
    with pytest.raises(psycopg.errors.QueryCanceled):
        running.result()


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


def test_endless_pause_holds_no_lock_and_can_be_cancelled(lagging):
    db, _ = lagging
    session = db.engine(0, max_replica_lag="512kB", wal_sender_timeout="1h")
    running = session.start("VACUUM FREEZE t")
    db.wait_for_event("UpkeepReplicaLag", session.pid)
    assert db.value("SELECT count(*) FROM t") == 26 * 800
    session.connection.cancel()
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


def many_small_tables(db):
    names = [f"small{number}" for number in range(40)]
    db.run(
        *(f"CREATE TABLE {name} AS SELECT generate_series(1, 400)" for name in names), "CHECKPOINT"
    )
    return ", ".join(names)


def test_wal_rate_holds_over_many_small_tables(db):
    tables = many_small_tables(db)
    started = time.monotonic()
    db.engine(0, max_wal_rate="600kB").run(f"VACUUM FREEZE {tables}")
    assert time.monotonic() - started > 40 * 14 / 600


def test_stuck_standby_is_waited_for_only_once(lagging):
    db, _ = lagging
    tables = many_small_tables(db)
    session = db.engine(0, max_replica_lag="64kB", wal_sender_timeout="1s")
    session.run(
        f"VACUUM FREEZE {tables}", "SET max_parallel_maintenance_workers = 2", "VACUUM FREEZE t"
    )
    assert db.cluster.log().count("no longer waits") == 1
