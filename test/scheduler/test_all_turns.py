"""With "all", who gets a worker when: many tables, hot ones, small ones and old ones."""

import psycopg
import pytest
from engine.kit import Gate
from scheduler.kit import FLUSH, repeatedly

from harness.session import wait_for

JOB_PROCESSES = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'pg_upkeep job'"
MANY = 60


@pytest.fixture
def db(plain_db):
    return plain_db


def many_due_tables(db):
    db.run(
        *(f"CREATE TABLE t{n} AS SELECT generate_series(1, 200) id" for n in range(MANY)),
        FLUSH,
        "VACUUM ANALYZE",
        *(f"DELETE FROM t{n} WHERE id > 100" for n in range(MANY)),
        FLUSH,
    )


def vacuuming_processes(db):
    lines = db.cluster.log().splitlines()
    return [line.split("[")[1].split("]")[0] for line in lines if 'vacuum of table "' in line]


def test_one_worker_takes_many_tables_and_then_leaves(db):
    many_due_tables(db)
    db.start_all(max_workers=1, naptime="1h", include="public.*", log_autovacuum_min_duration=0)
    db.wait("history", count=MANY, outcome="done", rows_removed=100, analyzed=True)
    db.session.wait_for(f"SELECT ({JOB_PROCESSES}) = 0")
    processes = vacuuming_processes(db)
    assert len(processes) == MANY and len(set(processes)) == 1


def test_a_failure_in_a_run_of_tables_touches_no_other(db):
    many_due_tables(db)
    db.run(
        "CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END'",
        "CREATE INDEX ON t30 (f(id))",
        """CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
           AS 'BEGIN RAISE ''broken''; END'""",
    )
    db.start_all(max_workers=1, naptime="1h", include="public.*")
    db.wait("history", count=MANY - 1, outcome="done", rows_removed=100, analyzed=True)
    assert db.wait("history", "t30", outcome="failed").message == "broken"
    assert len(db.view("history")) == MANY


def test_a_worker_takes_no_table_under_settings_that_have_been_replaced(db):
    many_due_tables(db)
    gate = Gate(db, "cutoffs")
    db.start_all(max_workers=1, naptime="1h", include="public.*")
    gate.wait()
    db.configure(log_autovacuum_min_duration=0)
    db.wait("queue", count=MANY - 1)
    gate.open()
    db.wait("history", count=MANY, outcome="done")
    assert len(vacuuming_processes(db)) == MANY - 1


def test_a_small_table_does_not_wait_for_large_ones(db):
    db.table("large", rows=60_000)
    db.table("small", rows=200)
    db.run("VACUUM ANALYZE")
    db.delete("large")
    holder = db.connect("BEGIN", "ALTER INDEX large_id_idx SET TABLESPACE pg_default")
    db.start_all(max_workers=1, naptime="1h", include="large")
    db.wait_for_event("relation")

    db.delete("small")
    db.configure(include="large, small")
    db.done("small")
    assert [job.table_name for job in db.view("jobs")] == ["large"]
    holder.run("COMMIT")
    db.done("large")


def churn(db, table="t"):
    writer = db.connect()
    statements = (f"UPDATE {table} SET id = id + 1", FLUSH)
    return repeatedly(lambda: writer.run(*statements), pause=0.05)


def test_a_table_that_turns_hot_is_found_and_kept_without_waiting_for_a_naptime(db):
    db.table(rows=200)
    db.bloated("bait", rows=200)
    db.start_all(naptime="1h", include="t, bait")
    db.done("bait")

    # Only a round analyzes it, so a vacuum without an analysis came of a glance.
    with churn(db):
        db.done(count=2, reason="dead rows", vacuumed=True, analyzed=False)


def test_a_hot_table_is_truncated_when_it_has_cooled_down(db):
    db.table(rows=200)
    db.start_all(naptime="2s", include="t")

    def drain_until_a_vacuum_is_brief():
        before = len(db.view("history", "t", vacuumed=True))
        db.run("INSERT INTO t SELECT generate_series(1, 200), 0, ''; DELETE FROM t", FLUSH)
        return not db.done(count=before + 1, vacuumed=True).analyzed

    wait_for(drain_until_a_vacuum_is_brief, "a brief vacuum")
    assert db.done(reason="cooled down").vacuumed
    assert db.value("SELECT pg_relation_size('t')") == 0


def test_effort_rises_with_age_and_then_the_job_gives_way_to_nobody(new_plain_db):
    db = new_plain_db({"autovacuum_freeze_max_age": 200_000, "autovacuum_vacuum_cost_delay": 10})
    db.table()
    db = db.aged(170_000)
    gate = Gate(db, "cutoffs")
    db.start_all(include="t")
    gate.wait()
    assert 4 < db.wait("jobs", "t").cost_delay < 6
    db.run("ALTER TABLE t SET (fillfactor = 90)")
    db.wait("history", "t", outcome="gave way")

    # The table grows older while its next job is running.
    gate.wait()
    db.burn_xids(32_000)
    wait_for(lambda: db.wait("jobs", "t").cost_delay == 0, "more effort")
    with pytest.raises(psycopg.errors.LockNotAvailable):
        db.connect("SET lock_timeout = 1000", "TRUNCATE t")
    gate.open()
    assert db.done(reason="xid age").times_given_way == 1


def test_a_failing_analysis_does_not_hold_the_tables_vacuums_back(db):
    db.table(rows=200)
    db.run("CREATE STATISTICS broken ON (1 / v) FROM t", "UPDATE t SET id = id + 1", FLUSH)
    db.start_all(include="t, marker*")
    db.wait("history", "t", 2, outcome="failed")

    # The next analysis is now as good as never.
    db.configure(naptime="1h")
    far_off = "SELECT failures FROM upkeep.scheduler_queue WHERE retry_at > now() + '1h'"
    wait_for(lambda: db.configure() or db.value(far_off), "a long pause")
    failures = db.value(far_off)
    db.configure(naptime="30ms")
    db.run("UPDATE t SET id = id + 1", FLUSH)
    db.settle()
    db.settle()
    assert db.done(vacuumed=True, analyzed=False) and db.dead_rows() == 0
    assert db.wait("queue", "t", state="backing off").failures == failures


def test_aborted_rows_are_removed_while_the_cutoff_stands_still(db):
    db.table(rows=200)
    db.snapshot()
    db.start_all(include="t")
    for count in (1, 2):
        db.run("BEGIN", "INSERT INTO t SELECT generate_series(1, 500)", "ROLLBACK", FLUSH)
        assert db.done(count=count, vacuumed=True).rows_removed == 500


def test_freeing_the_items_of_pruned_rows_is_no_vacuum_in_vain(db):
    """The vacuum removes no row, and leaves the table due. Yet the next one need not wait."""
    db.bloated(percent=30)
    db.run("SELECT count(*) FROM t")
    holder = db.snapshot()
    db.delete(percent=60)
    overlapping = db.snapshot()
    db.run("DELETE FROM t WHERE id = 99")
    db.burn_xids(2)
    db.start_all(include="t", naptime="1h")
    assert db.done().rows_removed < 30

    holder.run("COMMIT")
    db.configure(naptime="59min")
    assert db.done(count=2).rows_removed == 300
    overlapping.run("COMMIT")


def test_a_table_that_grows_old_is_frozen_without_waiting_for_a_naptime(db):
    db.table(options="WITH (autovacuum_freeze_max_age = 100000)")
    db.bloated("bait", rows=200)
    db.start_all(naptime="1h", include="t, bait")
    db.done("bait")
    db.burn_xids(81_000)
    db.done(reason="xid age")
