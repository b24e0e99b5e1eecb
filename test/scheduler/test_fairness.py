"""Nothing starves a table that can be helped, and none is vacuumed again and again in vain."""

import datetime
import itertools

import pytest
from engine.kit import Gate
from scheduler.kit import FLUSH, Scheduled, repeatedly

TINY = {"pg_upkeep.scheduler_min_table_size": 0, "autovacuum_analyze_threshold": 9999}


def tiny_tables(db, count):
    """Each is far more urgent than a table that is half dead."""
    db.run(
        f"""DO $$ BEGIN FOR i IN 1..{count} LOOP
                EXECUTE format('CREATE TABLE t%s WITH (autovacuum_vacuum_threshold = 1)
                                AS SELECT generate_series(1, 100)', i);
                EXECUTE format('DELETE FROM t%s', i);
            END LOOP; END $$""",
        FLUSH,
    )


def test_more_pinned_tables_than_the_view_holds(new_db):
    db = new_db(TINY | {"pg_upkeep.scheduler_naptime": "300ms"})
    db.run("CREATE DATABASE other")
    other = Scheduled(db.cluster, "other")
    other.bloated("free")
    db.snapshot()
    tiny_tables(db, 1030)
    db.start(max_workers=4, include="public.*")
    db.done("free")

    vacuums = "SELECT min(vacuum_count), max(vacuum_count) FROM pg_stat_user_tables"
    db.session.wait_for(f"SELECT min > 0 FROM ({vacuums}) counts")
    for percent in (70, 90):
        other.delete("free", percent)
        other.session.wait_for("SELECT pg_stat_get_dead_tuples('free'::regclass) = 0")
        other.run("UPDATE free SET v = v + 1", FLUSH)
        other.session.wait_for("SELECT pg_stat_get_dead_tuples('free'::regclass) = 0")
    assert db.rows(vacuums) == [(1, 1)]
    db.wait("status", state="running", tables_due=1030)
    assert len(db.view("queue", state="horizon pinned")) == 1024


def test_reloads_that_come_faster_than_a_round(db):
    for number in range(6):
        db.run(f"CREATE DATABASE other{number}")
    db.bloated()
    reloader = db.connect()
    with repeatedly(lambda: reloader.run("SELECT pg_reload_conf()")):
        db.start()
        db.done()


def test_a_slow_round_does_not_ration_the_jobs(new_db):
    """Each round waits for a locked catalog until its inspector gives up."""
    db = new_db(TINY)
    db.run("CREATE DATABASE slow")
    Scheduled(db.cluster, "slow").run("BEGIN", "LOCK pg_class")
    tiny_tables(db, 20)
    db.start(max_workers=1, include="public.*")
    db.wait("history", count=20, outcome="done")
    assert db.cluster.log().count("lock timeout") < 15


@pytest.mark.parametrize("processes", [3, 12])
def test_urgent_tables_that_stay_locked(new_db, processes):
    """They are ready again at once. Three processes leave one for jobs and inspections."""
    db = new_db(TINY | {"max_worker_processes": processes, "pg_upkeep.scheduler_naptime": "10ms"})
    tiny_tables(db, 30)
    db.table("free")
    db.connect("BEGIN", *(f"LOCK t{n} IN SHARE MODE" for n in range(1, 31)))
    db.start(max_workers=1, include="public.*")
    db.wait("queue", count=25, state="locked")
    db.delete("free", 25)
    db.done("free")


def test_a_table_with_setbacks_gets_its_turn_beside_ones_that_are_always_due(new_db):
    db = new_db(TINY | {"pg_upkeep.scheduler_naptime": "10ms"})
    tiny_tables(db, 12)
    db.bloated("mild", 25)
    holder = db.connect("BEGIN", "LOCK mild IN SHARE MODE")
    churn = "; ".join(
        f"INSERT INTO t{n} SELECT generate_series(1, 50); DELETE FROM t{n}" for n in range(1, 13)
    )
    writer = db.connect()
    with repeatedly(lambda: writer.run(churn, FLUSH)):
        db.start(max_workers=1, include="public.*")
        db.wait("queue", "mild", state="locked")
        holder.run("COMMIT")
        db.session.wait_for("SELECT pg_stat_get_vacuum_count('mild'::regclass) = 2")


@pytest.mark.parametrize("obstacle", ["lock", "pin"])
def test_a_job_that_is_stuck_yields_its_worker(db, obstacle):
    db.table(options="WITH (autovacuum_freeze_table_age = 0, autovacuum_freeze_min_age = 0)")
    db.delete()
    db.run("CREATE DATABASE other")
    other = Scheduled(db.cluster, "other")
    other.table("free")
    if obstacle == "pin":
        holder = db.pin(3)
    else:
        holder = db.connect("BEGIN", "ALTER INDEX t_id_idx SET TABLESPACE pg_default")
    db.start(max_workers=1)
    db.wait_for_event(db.cluster.installation.pin_wait_event if obstacle == "pin" else "relation")
    other.delete("free")
    db.done("free")
    assert "another table needed its worker" in db.wait("history", "t").message
    holder.run("COMMIT")
    db.done()


def test_a_job_that_is_stuck_keeps_its_worker_while_another_is_free(db):
    db.bloated()
    holder = db.connect("BEGIN", "ALTER INDEX t_id_idx SET TABLESPACE pg_default")
    db.start(max_workers=2)
    db.session.wait_for("SELECT 1 FROM pg_locks WHERE waitstart < now() - interval '2.2 s'")
    db.done(db.marker())
    holder.run("COMMIT")
    assert db.wait("history", "t").outcome == "done"


def test_many_tables_in_a_database_that_a_command_has_to_itself(new_db):
    """Each of them is ready again before the launcher could have tried them all one by one."""
    db = new_db(TINY | {"pg_upkeep.scheduler_naptime": "10ms", "max_locks_per_transaction": 256})
    db.run("CREATE DATABASE other")
    other = Scheduled(db.cluster, "other")
    tiny_tables(other, 2000)
    other.session.close()
    db.start(include="public.*")
    db.session.wait_for("SELECT tables_due > 1900 FROM upkeep.scheduler_status")
    db.connect("BEGIN", "ALTER DATABASE other RENAME TO mine")
    db.wait("queue", count=1000, state="locked")
    db.done(db.marker())


def test_a_table_that_needs_freezing_gets_a_worker_beside_long_jobs(db):
    db.bloated("long")
    db.table("old", rows=3000)
    db = db.aged(90_000)
    Gate(db, "cutoffs")
    db.start(max_workers=1)
    db.wait("jobs", "long")
    db.run("ALTER TABLE old SET (autovacuum_freeze_max_age = 100000)", FLUSH)
    assert db.wait("jobs", "old").reason == "xid age"


def test_a_removal_cutoff_that_creeps_causes_ever_fewer_vacuums(db):
    """Old transactions end one by one, but all of them began before the rows died."""
    db.table()
    holders = [db.connect("BEGIN", "SELECT pg_current_xact_id()") for _ in range(9)]
    db.delete()
    db.start()
    for count, holder in enumerate(holders[:6], 1):
        assert db.done(count=count, vacuumed=True).rows_removed == 0
        holder.run("COMMIT")

    jobs = db.view("history", "t", vacuumed=True)
    for times, (one, following) in enumerate(itertools.pairwise(jobs), 1):
        assert following.started_at - one.started_at >= datetime.timedelta(seconds=0.03) * 2**times


def test_a_rest_ends_when_the_removal_cutoff_has_passed(db):
    db.table()
    holders = [db.connect("BEGIN", "SELECT pg_current_xact_id()") for _ in range(2)]
    db.delete()
    db.start(naptime="1h")
    db.done()
    holders[0].run("COMMIT")
    db.configure(naptime="30ms")
    db.settle()
    assert db.vacuumed() == ["t"]
    assert db.wait("queue", "t").state == "horizon pinned"

    holders[1].run("COMMIT")
    assert db.done(count=2, vacuumed=True).rows_removed == 500


@pytest.mark.parametrize("age", ["xid", "multixact"])
def test_a_rest_ends_when_freezing_would_gain_much(db, age):
    """The transaction that held the age back ends, while a recent one stays open."""
    limits = "autovacuum_freeze_max_age = 100000, autovacuum_multixact_freeze_max_age = 10000"
    db.table(options=f"WITH ({limits})")
    db.run("CREATE TABLE shared AS SELECT 1 AS id")
    with db.connect("BEGIN", "SELECT FROM shared FOR KEY SHARE"):
        db.run("SELECT FROM shared FOR KEY SHARE")  # So that both ages can advance a little.
    ancient = db.connect("BEGIN", "SELECT FROM shared FOR KEY SHARE")
    if age == "xid":
        db.burn_xids(90_000)
    else:
        db.run(
            """DO $$ BEGIN FOR i IN 1..9000 LOOP
                   PERFORM FROM shared FOR KEY SHARE;
                   COMMIT;
               END LOOP; END $$"""
        )
    db.connect("BEGIN", "SELECT pg_current_xact_id()")
    db.start(naptime="1h")
    assert db.done().reason == f"{age} age"
    db.configure(naptime="30ms")
    assert db.wait("queue", "t").state == "horizon pinned"

    ancient.run("COMMIT")
    assert db.done(count=2).reason == f"{age} age"
