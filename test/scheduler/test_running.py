"""How jobs run: their budget, their settings, their failures, and what can be seen of them."""

import datetime
import itertools
import re

import psycopg
import pytest
from engine.kit import Gate
from scheduler.kit import FLUSH, Scheduled

from harness.session import wait_for

SLOW = {"autovacuum_vacuum_cost_delay": 100, "autovacuum_vacuum_cost_limit": 2}


def budgets(db):
    return {job.table_name: (job.cost_delay, job.cost_limit) for job in db.view("jobs")}


def wait_for_budgets(db, **expected):
    wait_for(lambda: budgets(db) == expected, f"the budgets {expected}")


def test_jobs_share_one_budget_that_follows_the_settings(db):
    db.bloated("a")
    Gate(db, "cutoffs")
    db.start(max_workers=3, autovacuum_vacuum_cost_delay=2, autovacuum_vacuum_cost_limit=600)
    wait_for_budgets(db, a=(2, 600))

    for name, options in (("b", ""), ("own", ", autovacuum_vacuum_cost_limit = 7")):
        db.run(
            f"""CREATE TABLE {name} WITH (fillfactor = 90{options})
                AS SELECT g::char(900) FROM generate_series(1, 1000) g""",
            FLUSH,
        )
    wait_for_budgets(db, a=(2, 300), b=(2, 300), own=(2, 7))

    db.configure(
        autovacuum_vacuum_cost_delay=-1, autovacuum_vacuum_cost_limit=-1, vacuum_cost_delay=0.5
    )
    wait_for_budgets(db, a=(0.5, 100), b=(0.5, 100), own=(0.5, 7))


@pytest.mark.parametrize("point", ["scan", "index"])
def test_quiet_hours_lift_the_delay_of_a_running_vacuum(db, point):
    """With the delay, either phase would outlast the test."""
    db.table(rows=20000)
    db.run("DROP INDEX t_id_idx", "CREATE INDEX ON t (id, (pad || repeat('.', 9)))")
    db.delete()
    gate = Gate(db, point)
    db.start(autovacuum_vacuum_cost_delay=0.01, autovacuum_vacuum_cost_limit=10000)
    pid = gate.wait()
    db.configure(**SLOW, timezone="Asia/Tokyo")
    wait_for_budgets(db, t=(100, 2))
    gate.open()
    db.wait_for_event("VacuumDelay", pid)

    now = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=9)))
    before, after = (f"{now + datetime.timedelta(hours=h):%H:%M}" for h in (-1, 1))
    db.configure(quiet_hours=f"{after}-{before}", autovacuum_vacuum_cost_limit=1)
    wait_for_budgets(db, t=(100, 1))
    db.configure(quiet_hours=f"0:00-0:01, {before} - {after}")
    db.done()


def test_it_obeys_the_wal_brake(db):
    db.bloated(rows=5000)
    db.run("CHECKPOINT")
    db.start(**{"pg_upkeep.max_wal_rate": "64kB"})
    db.wait_for_event("UpkeepWalRate")


def test_a_small_busy_table_gets_its_turn_beside_long_vacuums(db):
    for name in ("long1", "long2", "long3"):
        db.bloated(name, rows=20000)
    db.table("busy", options="WITH (autovacuum_vacuum_cost_delay = 0)")
    db.start(**SLOW)
    db.wait("jobs", count=2)
    db.delete("busy", 25)
    db.done("busy")
    db.delete("busy", 60)
    db.done("busy", 2, vacuumed=True)
    assert len(db.view("queue", state="ready", table_pages=db.view("jobs")[0].table_pages)) == 1


def write_second_page(file, page):
    with file.open("r+b") as opened:
        opened.seek(8192)
        opened.write(page)


def test_a_failing_table_backs_off_and_holds_up_no_other(db):
    db.bloated("damaged", 90)
    db.bloated("sound")
    file = db.cluster.data / db.value("SELECT pg_relation_filepath('damaged')")
    db.cluster.stop()
    intact = file.read_bytes()[8192:16384]
    write_second_page(file, b"\xff" * 8192)
    db.cluster.configure({"zero_damaged_pages": "on"})
    db = Scheduled(db.cluster.start())

    db.start(max_workers=1)
    db.done("sound")
    db.wait("history", "damaged", 4, outcome="failed")
    entry = db.wait("queue", "damaged", state="backing off")
    assert entry.failures >= 4 and "invalid page in block 1" in entry.last_error
    attempts = db.view("history", "damaged")
    for failures, (one, following) in enumerate(itertools.pairwise(attempts), 1):
        pause = following.started_at - one.started_at - one.duration
        assert pause >= datetime.timedelta(milliseconds=30) * 2**failures
    assert "ERROR:  invalid page in block 1" in db.cluster.log()
    message = "SELECT message FROM upkeep.scheduler_history WHERE outcome = 'failed'"
    assert "invalid page in block 1" in db.connect("SET ROLE pg_monitor").value(message)

    write_second_page(file, intact)
    assert db.done("damaged").rows_removed == 900


def test_a_table_that_cannot_be_inspected_hides_no_other(db):
    for name in ("before", "unreadable", "after"):
        db.bloated(name)
    db.run("CHECKPOINT")
    file = db.cluster.data / db.value("SELECT pg_relation_filepath('unreadable')")
    file.chmod(0)
    db.start()
    db.done("before")
    db.done("after")
    assert "pg_upkeep: inspecting relation" in db.cluster.log()

    file.chmod(0o600)
    db.done("unreadable")


def test_the_log_names_the_table_whose_analysis_fails(db):
    db.bloated()
    function = "CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT {}'"
    db.run(function.format("$1"), "CREATE INDEX ON t (f(id))", function.format("$1 / ($1 - 99)"))
    db.start()
    job = db.wait("history", "t", outcome="failed")
    assert (job.vacuumed, job.analyzed, job.message) == (True, False, "division by zero")
    assert 'pg_upkeep: job for table "postgres.public.t"' in db.cluster.log()


@pytest.mark.parametrize("function", ["pg_cancel_backend", "pg_terminate_backend"])
def test_a_job_that_somebody_ends_is_tried_again(db, function):
    db.bloated()
    gate = Gate(db, "scanned")
    db.start()
    db.rows(f"SELECT {function}(%s)", gate.wait())
    assert db.wait("history", "t", outcome="failed").message
    gate.open()
    db.done()


def test_settings_of_the_database_and_the_role_do_not_reach_it(db):
    db.bloated()
    db.run("CREATE ROLE nobody")
    gate = Gate(db, "scanned")
    db.run(
        *(
            f"ALTER {level} postgres SET {name}_timeout = 1"
            for level in ("DATABASE", "ROLE")
            for name in ("statement", "lock", "transaction")
        ),
        "ALTER DATABASE postgres SET default_transaction_isolation = serializable",
        "ALTER DATABASE postgres SET default_transaction_read_only = on",
        "ALTER DATABASE postgres SET role = nobody",
        "ALTER SYSTEM SET pg_upkeep.scheduler = on",
        "SELECT pg_reload_conf()",
    )
    waited = "SELECT 1 FROM pg_locks WHERE pid = %s AND waitstart < now() - interval '50 ms'"
    db.session.wait_for(waited, gate.wait())
    gate.open()
    assert db.done().analyzed
    assert db.view("history", outcome="failed") == []


def test_an_index_expression_is_analyzed_as_the_owner(db):
    db.bloated()
    db.run(
        "CREATE ROLE owner",
        """CREATE FUNCTION tell(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
               IF $1 = 99 THEN RAISE LOG 'evaluated by %', current_user; END IF; RETURN $1;
           END $$""",
        "CREATE INDEX ON t (tell(id))",
        "ALTER TABLE t OWNER TO owner",
    )
    db.start()
    db.done()
    assert re.findall(r"pg_upkeep job LOG:  evaluated by (\w+)", db.cluster.log()) == ["owner"]


def test_it_idles_on_a_standby_and_starts_at_promotion(db, new_cluster):
    db.bloated()
    standby = Scheduled(new_cluster.standby(db.cluster, {"pg_upkeep.scheduler": "on"}))
    assert standby.launcher() is None
    assert standby.view("history") == []
    standby.idle("in recovery")
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        standby.run("CREATE DATABASE other")
    standby.run("SELECT pg_promote()")
    assert standby.done().reason == "visibility map"


def test_after_a_switch_back_it_distrusts_the_counters_of_its_first_turn(db, new_cluster):
    db.table()
    db.table("clean")
    first, second = db.cluster, new_cluster.standby(db.cluster)
    second.wait_for_replay(first)
    first.stop()
    second.connect().run("SELECT pg_promote()")
    (first.data / "standby.signal").touch()
    first.configure({"primary_conninfo": f"host={second.directory} user=postgres"}).start()
    Scheduled(second).delete()
    first.wait_for_replay(second)
    first.connect().run("SELECT pg_promote()")
    first.restart()

    db = Scheduled(first)
    assert db.value("SELECT pg_stat_get_vacuum_count('t'::regclass)") == 1
    db.start()
    db.settle()
    db.settle()
    assert [(job.reason, job.rows_removed) for job in db.view("history", "t")] == [
        ("visibility map", 500)
    ]
    assert db.view("history", "clean") == []


def test_it_logs_as_autovacuum_would(db):
    names = ["log_autovacuum_min_duration"]
    names += ["log_autoanalyze_min_duration"] * (db.cluster.installation.major >= 19)
    db.bloated("silent")
    db.bloated("logged", options=f"WITH ({', '.join(f'{name} = 0' for name in names)})")
    db.start(**dict.fromkeys(names, -1))
    db.settle()
    db.configure(**dict.fromkeys(names, 0))
    db.delete("silent", 90)
    db.done("silent", 2)
    assert re.findall(r'automatic (\w+) of table "postgres.public.(\w+)"', db.cluster.log()) == [
        (command, table) for table in ("logged", "silent") for command in ("vacuum", "analyze")
    ]


def test_without_a_spare_process_it_warns_once(new_db):
    db = new_db({"max_worker_processes": 2})
    db.bloated()
    db.start()
    wait_for(lambda: "out of background worker slots" in db.cluster.log(), "the warning")
    db.configure(naptime="20ms")
    assert db.cluster.log().count("scheduler is out of background worker slots") == 1
    db.idle("no background worker slot is free")


def test_without_a_process_of_its_own_it_says_so(new_db):
    new_db({"max_worker_processes": 0, "pg_upkeep.scheduler": "on"}).idle("not running")


def test_the_views_of_the_history_and_the_queue_are_bounded(new_db):
    db = new_db({"pg_upkeep.scheduler_min_table_size": 0, "pg_upkeep.scheduler_naptime": "1s"})
    db.run(
        """DO $$ BEGIN FOR i IN 1..1030 LOOP
               EXECUTE format('CREATE TABLE t%s AS SELECT 1 FROM generate_series(1, %s)',
                              i, CASE i WHEN 1030 THEN 200 ELSE 100 END);
           END LOOP; END $$""",
        FLUSH,
    )
    gate = Gate(db, "cutoffs")
    db.configure(include="postgres.public.*")
    db.start(max_workers=4, autovacuum_vacuum_insert_threshold=10, autovacuum_analyze_threshold=999)
    db.wait("jobs", count=4)
    assert len(db.view("queue")) == 1024 - 4
    assert "t1030" in budgets(db)

    gate.open()
    db.session.wait_for("SELECT count(*) > 520 FROM pg_stat_user_tables WHERE vacuum_count > 0")
    assert len(db.view("history")) == 512
    assert db.view("history", "t1030") == []


def test_names_from_a_database_with_another_encoding(db):
    db.run("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    with db.cluster.connect("latin", client_encoding="UTF8") as session:
        session.run("CREATE TABLE café AS SELECT g::char(900) FROM generate_series(1, 1000) g")
    db.start()
    assert db.done("caf?").database_name == "latin"


def test_the_views_need_a_monitor_and_a_preloaded_library(db, new_cluster):
    db.run("CREATE ROLE plain", "GRANT USAGE ON SCHEMA upkeep TO plain")
    bare = new_cluster().connect()
    bare.run("CREATE EXTENSION pg_upkeep")
    for view in ("queue", "jobs", "history"):
        query = f"SELECT * FROM upkeep.scheduler_{view}"
        db.run("SET ROLE pg_monitor", query, "SET ROLE plain")
        for forbidden in (query, f"{query}_rows()"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                db.run(forbidden)
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="preload"):
            bare.run(query)


def test_the_launcher_outlasts_a_full_lock_table(new_db):
    """A launcher that exits takes its jobs with it, and one of them may have run for hours."""
    db = new_db({"max_locks_per_transaction": 10})
    db.bloated()
    launcher = wait_for(db.launcher, "the launcher")
    db.wait("status", state="off")
    hog = db.connect()
    with pytest.raises(psycopg.errors.OutOfMemory):
        hog.run("SELECT count(pg_advisory_lock(g)) FROM generate_series(1, 1000000) g")

    def has_failed():
        return "pg_upkeep scheduler ERROR" in db.cluster.log()

    # No session can start now. The launcher tells its state after it has begun a round.
    db.cluster.configure({"pg_upkeep.scheduler": "on"})
    db.cluster.run("pg_ctl", "-D", db.cluster.data, "reload")
    wait_for(lambda: has_failed() or db.view("status", state="running"), "a round")
    assert not has_failed()

    hog.close()
    assert db.done().vacuumed
    assert db.launcher() == launcher
