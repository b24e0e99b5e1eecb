"""status names the one cause for which a table is not cleaned, and its commands clear it."""

import re
import subprocess

import pytest
from diagnosis import (
    SLOW,
    await_finding,
    await_health,
    await_report,
    burn,
    count_rows,
    create_wide,
    delete_most,
    obey,
)

from harness.cluster import as_server_user
from harness.session import wait_for

SNAPSHOT = ("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
SCHEDULER = {
    "shared_preload_libraries": "pg_upkeep",
    "pg_upkeep.scheduler_naptime": "100ms",
    "pg_upkeep.scheduler_min_table_size": 0,
}


@pytest.fixture(scope="session")
def clinic_site(new_lasting_site):
    site = new_lasting_site()
    site.sql("CREATE ROLE plain LOGIN", "CREATE DATABASE other")
    return site


@pytest.fixture
def clinic(clinic_site):
    """One server for the tests that leave nothing behind but tables and sessions."""
    yield clinic_site
    clinic_site.sql(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity"
        " WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()",
        "DROP SCHEMA public CASCADE",
        "CREATE SCHEMA public",
        "GRANT USAGE ON SCHEMA public TO PUBLIC",
    )


def create_queue(site, rows):
    """It is far too small for a finding by its size."""
    site.sql(f"CREATE TABLE queue AS SELECT generate_series(1, {rows}) a")
    count_rows(site, "queue", "n_live_tup", rows)


def empty_queue(site, rows):
    site.sql("DELETE FROM queue")
    count_rows(site, "queue", "n_dead_tup", rows)


def needs_extension(site):
    if not site.cluster.installation.has_extension("pg_upkeep"):
        pytest.skip("this server has no extension")


def test_a_young_snapshot_that_keeps_a_small_queue_is_the_finding(clinic):
    create_queue(clinic, 100_000)
    idle = clinic.connect()
    idle.run(*SNAPSHOT)
    empty_queue(clinic, 100_000)
    clinic.sql("VACUUM queue")

    finding = await_finding(clinic, "vacuum_starved", "holder")
    assert f"Session {idle.pid}" in finding["message"] and finding["command"] is None
    (holder,) = clinic.status()["holders"]
    assert holder["harmful"] and holder["xid_age"] < 10
    screen = clinic.run("status", "--sample=0", code=2).stdout
    assert holder["command"] in "\n".join(screen.splitlines()[:8])
    assert "pg_upkeep vacuum" not in screen
    clinic.sql(holder["command"])
    await_health(clinic)


def test_a_holder_is_judged_by_the_clock_too(clinic):
    idle = clinic.connect()
    idle.run(*SNAPSHOT)
    assert clinic.status("--max-holder-time=1ms")["healthy"]  # It holds nothing back yet.
    burn(clinic, 1)
    assert clinic.status("--max-holder-time=1ms")["codes"] == ["horizon_held"]
    assert clinic.status()["healthy"]


def test_holders_that_do_not_reach_a_table_do_not_stop_its_vacuum(clinic):
    clinic.sql("SELECT pg_create_logical_replication_slot('old', 'pgoutput')")
    clinic.connect("other").run(*SNAPSHOT)
    create_wide(clinic, "t")
    delete_most(clinic, "t")
    try:
        finding = await_finding(clinic, "dead_rows", "waiting", "--max-holder-age=1")
        assert "First let" not in finding["message"]
        obey(clinic, finding)
        await_report(clinic, lambda each: each["codes"] == ["horizon_held"], "--max-holder-age=1")

        # The slot does hold the catalogs.
        clinic.sql("CREATE TABLE gone ()", "DROP TABLE gone")
        await_report(clinic, lambda each: each["tables"][0]["cause"] == "holder", "-tpg_class")
    finally:
        clinic.sql("SELECT pg_drop_replication_slot('old')")


@pytest.mark.parametrize(
    ("options", "cause", "words"),
    [
        ("autovacuum_enabled = 'OFF'", "switched_off", "by autovacuum_enabled"),
        ("vacuum_index_cleanup = off", "index_cleanup_off", "vacuum_index_cleanup is off"),
        ("autovacuum_vacuum_threshold = 9999", "not_due", "10,000 dead rows, 1,900 more"),
    ],
)
def test_what_a_table_sets_against_its_vacuum(clinic, options, cause, words):
    never = "autovacuum_vacuum_insert_threshold = -1"
    create_wide(clinic, '"Odd t"', f"{options}, {never}")
    delete_most(clinic, '"Odd t"')
    finding = await_finding(clinic, "dead_rows", cause, "-Uplain")
    assert words in finding["message"] and "may not vacuum it" in finding["message"]

    (finding,) = clinic.status()["findings"]
    obey(clinic, finding, "prevention")
    assert clinic.status()["findings"][0]["cause"] == "waiting"
    obey(clinic, finding)
    await_health(clinic)


def test_a_lock_that_autovacuum_passes_over(clinic):
    create_wide(clinic, "t")
    delete_most(clinic, "t")
    locker = clinic.connect()
    locker.run("BEGIN", "LOCK t IN SHARE MODE")
    assert (
        f"session {locker.pid}" in await_finding(clinic, "dead_rows", "lock", "-Uplain")["message"]
    )
    obey(clinic, await_finding(clinic, "dead_rows", "lock"))
    obey(clinic, await_finding(clinic, "dead_rows", "waiting"))
    await_health(clinic)
    assert "lock timeout" not in clinic.cluster.log()


@pytest.mark.parametrize("engine", ["off", "auto"])
def test_a_vacuum_that_is_stuck_on_a_pin(clinic, engine):
    clinic.sql("CREATE TABLE t AS SELECT generate_series(1, 100) a", "CREATE TABLE u ()")
    clinic.connect().run("BEGIN", "SELECT FROM u")
    reader = clinic.connect()
    reader.run("BEGIN", "DECLARE c CURSOR FOR TABLE t", "FETCH c")
    vacuum = clinic.start("vacuum", "--freeze", "-tt", f"--engine={engine}")

    finding = await_finding(clinic, "vacuum_stuck", "pin")
    assert re.findall(r"session (\d+)", finding["message"]) == [str(reader.pid)]
    assert "postgres.public.t" in finding["message"]
    obey(clinic, finding)
    assert vacuum.wait(120) == 0 and clinic.status()["healthy"]


def test_a_vacuum_that_waits_for_an_index(clinic):
    clinic.sql("CREATE TABLE t (a int PRIMARY KEY)")
    locker = clinic.connect()
    locker.run("BEGIN", "ALTER INDEX t_pkey SET TABLESPACE pg_default")
    vacuum = clinic.connect().start("VACUUM t")
    finding = await_finding(clinic, "vacuum_stuck", "lock")
    assert f"session {locker.pid}" in finding["message"]
    obey(clinic, finding)
    vacuum.result(120)


def test_the_index_that_takes_a_vacuums_time(clinic):
    if not clinic.cluster.installation.has_extension("vector"):
        pytest.skip("pgvector is not installed")
    clinic.sql(
        "CREATE EXTENSION vector",
        "CREATE TABLE t AS SELECT a, md5(a::text) AS b, ARRAY[a, a % 7]::vector(2) AS v"
        " FROM generate_series(1, 300) a",
        "CREATE INDEX graph ON t USING hnsw (v vector_l2_ops)",
        "CREATE INDEX larger ON t (a, b) WITH (fillfactor = 10)",
        "DELETE FROM t WHERE a % 2 = 0",
    )
    session = clinic.connect()
    session.start("SET vacuum_cost_delay = 50", "SET vacuum_cost_limit = 1", "VACUUM t")
    report = await_report(
        clinic, lambda each: any(v["cause"] == "slow_index" for v in each["vacuums"]), "-tt"
    )
    (vacuum,) = report["vacuums"]
    assert "hnsw index public.graph" in vacuum["explanation"] and vacuum["done"] < 0.9
    clinic.sql(f"SELECT pg_terminate_backend({session.pid}, 60000)")
    obey(clinic, vacuum, "prevention")


def test_progress_covers_the_last_pass_of_a_throttled_vacuum(clinic):
    needs_extension(clinic)
    create_wide(clinic, "t")
    clinic.sql("CREATE INDEX ON t (a)", "DELETE FROM t WHERE a % 4 = 0", "CHECKPOINT")
    clinic.connect().start("LOAD 'pg_upkeep'", "SET pg_upkeep.max_wal_rate = '100kB'", "VACUUM t")
    clinic.await_counters("SELECT heap_blks_vacuumed > 0 FROM pg_stat_progress_vacuum")

    def is_throttled(report):
        return report["vacuums"][0]["cause"] == "throttled"

    (vacuum,) = await_report(clinic, is_throttled, "--sample=300ms")["vacuums"]
    assert vacuum["pages_scanned"] == vacuum["pages"] and 0.5 < vacuum["done"] < 0.99
    assert vacuum["seconds_left"] > 0 and "pg_upkeep.max_wal_rate" in vacuum["explanation"]
    prose = clinic.run("status", "--sample=0").prose
    assert "100%" not in prose and re.search(r"About \d\d% of all its work is done, and", prose)


def test_the_story_of_one_table(clinic):
    clinic.sql(
        "CREATE TABLE parent (a int PRIMARY KEY, b text) PARTITION BY RANGE (a)",
        "CREATE TABLE low PARTITION OF parent FOR VALUES FROM (0) TO (1001)",
        "CREATE TABLE high PARTITION OF parent DEFAULT WITH (autovacuum_enabled = off)",
        "INSERT INTO parent SELECT generate_series(1, 2000)",
        "CREATE VIEW v AS SELECT",
    )
    count_rows(clinic, "high", "n_live_tup", 1000)
    clinic.sql("VACUUM ANALYZE parent", "DELETE FROM low WHERE a <= 50")
    count_rows(clinic, "low", "n_dead_tup", 50)
    create_wide(clinic, "unrelated")
    delete_most(clinic, "unrelated")
    clinic.connect().run("BEGIN", "LOCK high")
    before = clinic.next_xid()

    prose = clinic.run("status", "--sample=0", "-t", "LOW").prose
    assert "that takes 251 dead rows, 201 more than now" in prose
    assert "the server's autovacuum_vacuum_scale_factor of 0.2" in prose
    assert "dead rows 50 250 vacuum_scale_factor" in prose and "unrelated" not in prose
    report = await_report(clinic, lambda each: "lock" in str(each["tables"]), "-t", "parent")
    assert {each["name"]: each["cause"] for each in report["tables"]} == {
        "low": "not_due",
        "high": "lock",
    }
    toast = clinic.value("SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = 'low'")
    for name in (toast, "low_pkey"):
        assert [each["name"] for each in clinic.status("-t", name)["tables"]] == ["low"]
    assert clinic.status("-tunrelated", "-Uplain")["codes"] == ["dead_rows"]
    assert clinic.next_xid() == before and "lock timeout" not in clinic.cluster.log()

    for arguments, complaint in [
        (["-tabsent"], "no such table"),
        (["-tlow", "other"], "no such table"),
        (["-tv"], "not a table"),
        (["-t", "a.b.c.d'; --"], "--table=a.b.c.d'; --: "),
        (["-t", " "], "needs a value"),
        (["-tlow", "-thigh"], "only once"),
        (["-tlow", "--format=prometheus"], "cannot be used"),
    ]:
        assert complaint in clinic.run("status", *arguments, code=1).stderr


@pytest.mark.parametrize("setting", ["autovacuum", "track_counts"])
def test_autovacuum_is_off(clinic, setting):
    clinic.sql(f"ALTER SYSTEM SET {setting} = off", "SELECT pg_reload_conf()")
    finding = await_finding(clinic, "autovacuum_off", None, "-Uplain")
    obey(clinic, finding)
    assert setting in finding["message"]
    await_health(clinic)


def test_no_command_is_given_for_a_setting_that_it_would_not_change(clinic):
    clinic.sql("ALTER DATABASE other SET track_counts = off")
    try:
        (finding,) = clinic.status("other")["findings"]
    finally:
        clinic.sql("ALTER DATABASE other RESET track_counts")
    assert finding["code"] == "autovacuum_off" and finding["command"] is None


def test_every_worker_is_busy_while_a_queue_starves(new_site):
    site = new_site({"autovacuum_max_workers": 1})
    create_wide(site, "slow", SLOW)
    site.cluster.configure({"autovacuum_naptime": 1}).restart()
    site.await_counters("SELECT relid = 'slow'::regclass FROM pg_stat_progress_vacuum")
    create_queue(site, 20_000)
    empty_queue(site, 20_000)

    finding = await_finding(site, "vacuum_starved", "workers_busy")
    assert "public.queue" in finding["message"]
    await_report(site, lambda each: "autovacuum_vacuum_cost_limit" in str(each["vacuums"]))
    obey(site, finding, "prevention" if site.major >= 18 else "command")
    await_health(site)


def damage(site, relation, block):
    path = site.cluster.data / site.value(f"SELECT pg_relation_filepath('{relation}')")
    site.cluster.stop()
    with path.open("r+b") as file:
        file.seek(8192 * block)
        file.write(b"\xff" * 8192)


def test_autovacuum_fails_again_and_again(site):
    site.sql("CREATE TABLE broken AS SELECT generate_series(1, 1000) a")
    damage(site, "broken", 2)
    site.cluster.start()
    site.set_age(900_000_000)
    assert (
        "Database template0, whose tables we cannot see" in site.status()["findings"][-1]["message"]
    )
    site.open_template0()
    many = await_finding(site, "freeze_overdue", "probable_error")
    assert many["command"] == "pg_upkeep rescue"
    site.run("rescue", code=2)

    (finding,) = site.status()["findings"]
    assert re.match(r"postgres.public.broken has XID age [\d,]+, 4.5 times", finding["message"])
    assert "invalid page in block 2" in site.run(*finding["command"].split()[1:], code=None).output
    site.sql("SET zero_damaged_pages = on", "VACUUM broken")
    assert site.status()["healthy"]


def test_the_scheduler_in_place_of_autovacuum(site, promtool):
    needs_extension(site)
    site.sql(
        "CREATE ROLE plain LOGIN",
        "CREATE TABLE t AS SELECT generate_series(1, 1000) a",
        "CREATE INDEX broken ON t (a)",
        "DELETE FROM t WHERE a % 2 = 0",
    )
    damage(site, "broken", 2)
    everything = {"pg_upkeep.scheduler": "all", "autovacuum": "off"}
    site.cluster.configure(SCHEDULER | everything).start()

    for role in ("postgres", "plain"):
        finding = await_finding(site, "autovacuum_off", None, "-U", role)
        assert "unknown" in finding["message"]
        obey(site, finding)
    finding = await_finding(site, "scheduler_failing", "error", "-Uplain")
    assert "postgres.public.t" in finding["message"] and "invalid page" in finding["message"]
    metrics = site.run("status", "--sample=0", "--format=prometheus", code=2).stdout
    assert "pg_upkeep_scheduler_tables_failing 1" in metrics
    assert finding["command"] == "REINDEX INDEX CONCURRENTLY public.broken;"
    obey(site, finding)
    report = await_health(site)
    assert report["scheduler"]["last_hour"]["jobs_failed"] > 0
    assert "In the last hour" in site.run("status", "--sample=0", code=None).stdout

    site.cluster.reload({"pg_upkeep.scheduler_exclude": "a b"})
    report = await_report(site, lambda each: "scheduler_idle" in each["codes"])
    assert report["codes"] == ["scheduler_idle", "autovacuum_off"]
    promtool("metrics", text=metrics)


def test_a_well_kept_busy_server_raises_no_alarm(new_site):
    site = new_site({"autovacuum_naptime": 1})
    site.cluster.run("pgbench", "-iq", "-s1")
    site.sql(
        "CREATE ROLE watcher LOGIN IN ROLE pg_monitor",
        "CREATE ROLE plain LOGIN",
        "SELECT pg_create_physical_replication_slot('replica')",
        "SELECT pg_create_logical_replication_slot('feed', 'pgoutput')",
    )
    standby = site.standby({"hot_standby_feedback": "on", "primary_slot_name": "replica"})
    pgbench = [site.cluster.installation.bindir / "pgbench", "-nc3", "-T600", "-R500"]
    site.processes.append(
        subprocess.Popen(pgbench, env=site.cluster.environment, cwd="/", **as_server_user())
    )
    reporter = site.connect()
    site.connect().run("CREATE TEMP TABLE scratch (a int)")
    standby.await_counters("SELECT count(*) > 0 FROM pgbench_history")

    def stays_healthy_until_vacuumed():
        for server in (site, standby):
            for role in ("postgres", "watcher", "plain"):
                reporter.run("ROLLBACK", *SNAPSHOT)
                report = server.status("-U", role, "--sample=50ms")
                assert report["findings"] == [] and report["advice"] == []
        return site.value("SELECT sum(autovacuum_count) > 1 FROM pg_stat_user_tables")

    wait_for(stays_healthy_until_vacuumed, "autovacuum")
