"""pg_upkeep status."""

import json
import os
import re
import signal
import subprocess

import pytest

from harness import wraparound
from harness.installation import CHECKOUT
from harness.session import wait_for

WIDE_ROWS = "SELECT a, repeat('x', 900) AS b FROM generate_series(1, 10000) a"


def by_name(items):
    return {item["name"]: item for item in items}


def test_a_healthy_server_fits_one_screen(site):
    before = site.next_xid()
    lines = site.run("status", "--sample=10ms").stdout.splitlines()
    assert lines[0].startswith("Healthy")
    assert len(lines) <= 24 and max(map(len, lines)) < 80
    assert site.next_xid() == before
    ages = {each["name"]: each["xid_age"] for each in site.status()["databases"]}
    assert ages == dict(site.connect().rows("SELECT datname, age(datfrozenxid) FROM pg_database"))


def test_at_the_limit(site):
    site.reach_limit()
    report = site.status()
    assert report["codes"] == ["writes_refused"]
    assert report["findings"][0]["command"] == "pg_upkeep rescue"
    assert report["limits"]["xid"]["seconds_left"] == 0
    assert site.run("status", "--sample=0", code=2).stdout.startswith("EMERGENCY")


def test_the_limit_is_the_servers(site):
    limit = site.status()["limits"]["xid"]["limit"]
    site.set_age(limit - 1)
    assert site.status()["codes"] == ["xid_age"]
    assert site.accepts_writes()
    assert site.status()["codes"] == ["writes_refused"]
    assert not site.accepts_writes()


def test_steady_burn_alarms_while_there_is_time(site):
    site.sql(f"CREATE TABLE large AS {WIDE_ROWS}")
    site.await_counters("SELECT sum(n_live_tup) > 0 FROM pg_stat_user_tables")
    site.set_age(900_000_000)
    assert site.status("--sample=10ms")["limits"]["xid"]["seconds_left"] is None

    watch = site.start(
        "status", "--watch=50ms", "--format=json", "--sample=0", "--min-time-left=99999d"
    )
    assert "time_left" not in watch.stdout.readline()
    site.sql("DO $$ BEGIN FOR i IN 1..5000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$")
    while (report := json.loads(watch.stdout.readline()))["limits"]["xid"]["used"] < 900_005_000:
        pass
    watch.send_signal(signal.SIGINT)
    watch.communicate()
    assert watch.returncode == 2

    xid = report["limits"]["xid"]
    assert xid["per_second"] * report["sample_seconds"] == pytest.approx(5000, rel=0.02)
    assert xid["seconds_left"] == pytest.approx(
        (xid["limit"] - xid["used"]) / xid["per_second"], rel=0.01
    )
    message = next(each["message"] for each in report["findings"] if each["code"] == "time_left")
    assert re.search(r"run out in .* up to \d+ MB to freeze", message)
    assert by_name(report["databases"])["postgres"]["overdue_bytes"] > site.value(
        "SELECT pg_relation_size('large')"
    )

    site.open_template0()
    site.paste(next(each["command"] for each in report["findings"] if each["code"] == "time_left"))
    assert site.status()["healthy"] and site.cluster_age() <= 200_000_000


def test_every_holder_is_ranked_and_its_command_works(site):
    def burn(count):
        site.sql(
            f"DO $$ BEGIN FOR i IN 1..{count} LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$"
        )

    site.sql("SELECT pg_create_logical_replication_slot('logical', 'pgoutput')")
    burn(100)
    site.sql("SELECT pg_create_physical_replication_slot('physical')")
    feedback = {"hot_standby_feedback": "on", "wal_receiver_status_interval": 1}
    standby = site.standby(feedback | {"primary_slot_name": "physical"})
    site.connect().wait_for("SELECT xmin FROM pg_replication_slots WHERE slot_name = 'physical'")
    standby.cluster.stop()
    burn(100)
    standby.cluster.configure({"primary_slot_name": ""}).start()
    standby.cluster.wait_for_replay(site.cluster)
    standby.connect().run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    site.connect().wait_for("SELECT age(backend_xmin) = 0 FROM pg_stat_replication")
    burn(100)
    temporary = site.connect()
    temporary.run("CREATE TEMP TABLE scratch (a text)")
    burn(100)
    idle = site.connect()
    idle.run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    burn(100)
    site.sql("BEGIN", "SELECT txid_current()", "PREPARE TRANSACTION 'it''s'")
    burn(100)

    report = site.status("--max-holder-age=50")
    holders = report["holders"]
    assert report["codes"] == ["horizon_held"]
    assert [holder["kind"] for holder in holders] == [
        "logical_slot",
        "physical_slot",
        "standby_feedback",
        "temporary_table",
        "session",
        "prepared_transaction",
    ]
    assert all(99 <= holder["gain"] <= 102 for holder in holders)
    assert sum(holder["gain"] for holder in holders) == holders[0]["xid_age"]
    assert (holders[3]["pid"], holders[4]["pid"]) == (temporary.pid, idle.pid)
    screen = site.run("status", "--sample=0", "--max-holder-age=50", "--top=1", code=2).stdout
    assert all(holder["command"] in screen for holder in holders)

    # Those that do no harm are listed, but nobody is tempted to end them.
    screen = site.run("status", "--sample=0", "--max-holder-age=450", "--top=3", code=2).stdout
    assert [holder["command"] in screen for holder in holders] == [True] * 2 + [False] * 4
    assert f"Session {idle.pid}" in screen and "1 more, which --top=4 shows" in screen

    # Neither needs a privilege to be seen, and nothing has gone unasked.
    site.sql("CREATE ROLE plain LOGIN")
    assert [each["kind"] for each in site.status("-Uplain")["holders"]] == [
        each["kind"] for each in holders
    ]

    # For feedback there is only a look, and the standby's own report has the cure.
    assert [holder["command_only_looks"] for holder in holders] == [0, 0, 1, 0, 0, 0]
    places = {"standby_feedback": standby.connect(), "temporary_table": temporary}
    for holder in holders:
        places.get(holder["kind"], site.connect()).run(*holder["command"].split("; "))
    (threshold,) = re.findall(r"pg_upkeep status (\S+)", holders[2]["instruction"])
    standby.cluster.wait_for_replay(site.cluster)
    (culprit,) = (each for each in standby.status(threshold)["holders"] if each["harmful"])
    standby.sql(culprit["command"], "SELECT pg_reload_conf()")
    wait_for(
        lambda: (
            site.status("--max-holder-age=50")["healthy"] or temporary.run(holders[3]["command"])
        ),
        "none",
    )


def test_never_waits_for_a_table(site):
    site.sql(f"CREATE TABLE locked AS {WIDE_ROWS}", f"CREATE TABLE free AS {WIDE_ROWS}")
    site.await_counters("SELECT sum(n_tup_ins) = 20000 FROM pg_stat_user_tables")
    site.sql("VACUUM locked")
    site.connect().run("BEGIN", "LOCK locked")
    site.connect().start("VACUUM locked")
    site.connect().wait_for("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'relation'")

    report = site.status("--top=9999")
    tables = by_name(report["oldest_tables"])
    assert (
        tables["locked"]["bytes"]
        == tables["free"]["bytes"]
        == site.value("SELECT pg_relation_size('free')")
    )
    assert len(report["holders"]) == 1  # The VACUUM that waits holds nothing back.
    assert "lock timeout" not in site.cluster.log()


def test_toast_is_shown_under_its_owner_and_parents_raise_no_alarm(site):
    site.sql(
        "CREATE TABLE parent (a int) PARTITION BY LIST (a)",
        "CREATE TABLE leaf PARTITION OF parent DEFAULT",
        "CREATE TABLE owner (a text)",
        "ALTER TABLE owner ALTER a SET STORAGE EXTERNAL",
        "INSERT INTO owner SELECT repeat('x', 100000) FROM generate_series(1, 10)",
    )
    site.set_age(1000000)
    site.sql("VACUUM (FREEZE, PROCESS_TOAST false) owner")
    report = site.status("--top=9999")
    tables = by_name(report["oldest_tables"])
    assert report["healthy"] and "leaf" in tables and "parent" not in tables
    assert not any(name.startswith("pg_toast") for name in tables)
    assert tables["owner"]["xid_age"] == 0 and tables["owner"]["toast"]["xid_age"] > 999000
    assert tables["owner"]["toast"]["pages_to_freeze"] > 100
    assert tables["owner"]["pages_to_freeze"] == (0 if site.major >= 18 else 1)
    assert re.search(
        r"public\.owner .*\n +its TOAST table +999,",
        site.run("status", "--top=9999", "--sample=0").stdout,
    )


def test_catalogs_do_not_crowd_out_the_oldest_tables(site):
    site.create_tables(5)
    site.sql("UPDATE pg_class SET relfrozenxid = '0', relminmxid = '0' WHERE relname = 'small1'")
    report = site.status("--top=4")
    first, *others = report["oldest_tables"]
    assert first["schema"] == "pg_catalog" and len(others) == 3
    assert {table["schema"] for table in others} == {"public"}

    # So an access method that has no transaction IDs leaves them. It is not old for ever.
    assert report["healthy"] and "small1" not in by_name(others)


def test_holders_that_cannot_be_read_are_not_absent(site):
    site.sql("CREATE ROLE plain LOGIN", "REVOKE SELECT ON pg_replication_slots FROM PUBLIC")
    assert site.status("-Uplain")["codes"] == ["holders_unknown"]
    for user, code in (("plain", 2), ("postgres", 0)):
        metrics = site.run("status", "--sample=0", "--format=prometheus", "-U", user, code=code)
        assert ("pg_upkeep_holder_xid_age" in metrics.stdout) == (code == 0)


def test_no_vacuum_is_advised_while_a_snapshot_keeps_the_dead_rows(site):
    site.sql(f"CREATE TABLE one AS {WIDE_ROWS}", f"CREATE TABLE two AS {WIDE_ROWS}")
    site.await_counters("SELECT sum(n_tup_ins) = 20000 FROM pg_stat_user_tables")
    idle = site.connect()
    idle.run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    site.sql("DELETE FROM one", "DELETE FROM two WHERE a > 1000")
    site.await_counters("SELECT sum(n_dead_tup) = 19000 FROM pg_stat_user_tables")

    report = site.status("--max-holder-age=1")
    assert report["codes"] == ["horizon_held", "dead_rows"]
    assert [finding["command"] for finding in report["findings"]] == [None, None]
    assert [(each["pid"], each["multixact_age"]) for each in report["holders"]] == [
        (idle.pid, None)
    ]

    idle.run("COMMIT")
    (finding,) = site.status("--max-holder-age=1")["findings"]
    site.run(*finding["command"].split()[1:])
    assert site.value("SELECT pg_relation_size('one')") == 0


def test_counters_lost_in_a_crash_are_unknown(site):
    site.sql(f"CREATE TABLE bloated AS {WIDE_ROWS}")
    site.await_counters("SELECT sum(n_tup_ins) = 10000 FROM pg_stat_user_tables")
    site.sql("ANALYZE bloated")
    site.sql("DELETE FROM bloated WHERE a > 1000")
    wait_for(lambda: site.status()["codes"] == ["dead_rows"], "the counters")
    assert site.status("--max-dead=100")["healthy"]

    site.cluster.configure({"autovacuum": "off"}).restart("immediate")
    site.sql("UPDATE bloated SET a = 0 WHERE a = 1")
    report = site.status("--top=9999")
    assert report["codes"] == ["counters_missing", "autovacuum_off"]
    assert by_name(report["oldest_tables"])["bloated"]["dead_rows"] is None
    site.run(*report["findings"][0]["command"].split()[1:])
    wait_for(lambda: site.status()["codes"] == ["dead_rows", "autovacuum_off"], "the counters")

    # ANALYZE would not bring back those of a TOAST table.
    site.sql("DROP TABLE bloated", "CREATE TABLE toasted (a text)")
    site.sql(
        "ALTER TABLE toasted ALTER a SET STORAGE EXTERNAL",
        "INSERT INTO toasted SELECT repeat('x', 9000000)",
    )
    for arguments, part in [([], "findings"), (["-ttoasted"], "tables")]:
        site.cluster.configure({"autovacuum": "on"}).restart("immediate")
        advice = site.status(*arguments)[part][0]
        assert "counters_missing" in (advice.get("code"), advice["cause"])
        site.paste(advice["command"])
        wait_for(lambda: site.status()["healthy"], "the counters")


def test_databases_that_cannot_be_read(site):
    site.sql(
        "CREATE DATABASE half", "UPDATE pg_database SET datconnlimit = -2 WHERE datname = 'half'"
    )
    site.sql("CREATE DATABASE private", "REVOKE CONNECT ON DATABASE private FROM PUBLIC")
    site.sql("CREATE DATABASE full_ CONNECTION LIMIT 0", "CREATE ROLE plain LOGIN")
    site.open_template0()
    site.set_age(1_500_000_000)
    site.run("rescue")
    site.sql("ALTER DATABASE template0 ALLOW_CONNECTIONS false")

    report = site.status("-Uplain")
    databases = by_name(report["databases"])
    assert report["healthy"] and databases["half"]["xid_age"] >= 1_500_000_000
    assert {name: each["state"] for name, each in databases.items()} == {
        "half": "invalid",
        "private": "unreachable",
        "full_": "unreachable",
        "template0": "closed",
        "template1": "read",
        "postgres": "read",
    }
    assert "too many connections" in str(report["not_seen"])
    assert "DROP DATABASE" in site.run("status", "--sample=0").stdout

    site.sql(*(gap["command"] for gap in report["not_seen"] if gap["command"]))
    assert len(site.status("-Uplain")["not_seen"]) == 1


def test_members_are_estimated_without_the_files(site):
    site.sql("CREATE ROLE plain LOGIN", "CREATE TABLE t AS SELECT generate_series(1, 300) a")
    first, second = site.connect(), site.connect()
    first.run("BEGIN", "SELECT FROM t FOR SHARE")
    for row in range(1, 301):
        second.run(f"SELECT FROM t WHERE a = {row} FOR SHARE")
    first.run("COMMIT")

    members = site.status("-Uplain")["limits"]["members"]
    assert members["estimated"] and members["used"] == 600
    assert not site.status()["limits"]["members"]["estimated"]

    site.sql("REVOKE EXECUTE ON FUNCTION pg_get_multixact_members FROM PUBLIC")
    report = site.status("-Uplain")
    assert report["limits"]["members"]["used"] is None
    has_limit = site.major < 19
    assert report["codes"] == ["members_unknown"] * has_limit
    site.run("rescue", "-Uplain", code=2 if has_limit else 0)
    site.sql(report["not_seen"][0]["command"])
    assert site.status("-Uplain")["healthy"]


def test_a_small_ring_is_pointed_out_only_beside_a_large_table(new_site):
    site = new_site({"fsync": "on"})
    site.sql("CREATE TABLE large AS SELECT generate_series(1, 100)")
    site.await_counters("SELECT sum(n_tup_ins) = 100 FROM pg_stat_user_tables")
    assert site.status()["advice"] == []
    site.cluster.stop()
    os.truncate(max((site.cluster.data / "base").glob("*/16384")), 2**30)
    site.cluster.start()
    report = site.status()
    assert report["healthy"] and len(report["advice"]) == (site.major >= 16)
    for advice in report["advice"]:
        site.sql(*advice["command"].split("; "))
    wait_for(lambda: site.status()["advice"] == [], "the reload")


def test_standby(site, promtool):
    if site.major >= 17:
        site.sql("CREATE EXTENSION pg_upkeep")
    standby = site.standby({"shared_preload_libraries": "pg_upkeep"} if site.major >= 17 else {})
    site.sql("CREATE TABLE t ()")
    standby.connect().wait_for("SELECT to_regclass('t')")
    report = wait_for(
        lambda: (each := standby.status())["standby"]["lag_bytes"] == 0 and each, "replay"
    )
    assert report["healthy"] and report["standby"]["lag_seconds"] == 0
    assert (report["standby"]["prefetch"] is not None) == (site.major >= 17)

    standby.sql("SELECT pg_wal_replay_pause()")
    standby.connect().wait_for("SELECT pg_get_wal_replay_pause_state() = 'paused'")
    site.sql("DROP TABLE t")
    wait_for(lambda: standby.status("--max-replay-lag=0")["codes"] == ["replay_lag"], "lag")
    assert standby.status()["advice"] == []
    site.sql(
        "SELECT pg_switch_wal()", "CREATE TABLE t ()", "SELECT pg_switch_wal()", "DROP TABLE t"
    )
    report = wait_for(
        lambda: (each := standby.status())["standby"]["lag_bytes"] > 2**24 and each, "WAL"
    )
    assert report["standby"]["cause"] == "paused" and report["advice"] == []
    assert "Streaming. Lag:" in standby.run("status", "--sample=0").stdout
    metrics = standby.run("status", "--sample=0", "--format=prometheus").stdout
    assert "pg_upkeep_replay_lag_bytes" in metrics
    for command in ("vacuum", "rescue"):
        assert "primary" in standby.run(command, code=1).stderr
    promtool("metrics", text=metrics)


def test_standby_that_has_replayed_no_commit_since_its_start(site):
    standby = site.standby()
    standby.sql("SELECT pg_wal_replay_pause()")
    standby.connect().wait_for("SELECT pg_get_wal_replay_pause_state() = 'paused'")
    site.sql("CREATE TABLE t ()")
    report = wait_for(
        lambda: (each := standby.status("--max-replay-lag=0"))["standby"]["lag_bytes"] and each,
        "WAL",
    )
    assert standby.connect().value("SELECT pg_last_xact_replay_timestamp()") is None
    assert report["codes"] == ["replay_lag"]


def json_keys(value):
    if isinstance(value, dict):
        return set(value).union(*map(json_keys, value.values()))
    return set().union(*map(json_keys, value)) if isinstance(value, list) else set()


def test_formats_and_alerts_are_as_documented(site, promtool):
    if site.cluster.installation.has_extension("pg_upkeep"):
        site.sql("CREATE EXTENSION pg_upkeep")
        site.cluster.configure(
            {"shared_preload_libraries": "pg_upkeep", "pg_upkeep.scheduler": "on"}
        )
    site.sql("SELECT pg_create_logical_replication_slot('slot', 'pgoutput')")
    site.set_age(wraparound.AGE_AT_STOP_LIMIT)
    manual = (CHECKOUT / "docs" / "status.md").read_text()
    assert {
        key for key in json_keys(site.status()) - {"codes"} if f"`{key}`" not in manual
    } == set()

    metrics = site.run("status", "--sample=0", "--format=prometheus", code=2).stdout
    names = set(re.findall(r"^pg_upkeep_\w+", metrics, re.MULTILINE))
    assert {name for name in names if f"`{name}`" not in manual} == set()
    assert 'pg_upkeep_finding{code="writes_refused"} 1' in metrics

    rules = CHECKOUT / "examples" / "alerts.yml"
    # test_status_extension.py looks for those that come from the extension.
    used = re.findall(r"pg_upkeep_(?!scheduler|work|early)\w+", rules.read_text())
    cluster = site.run("status", "--sample=0", "--format=prometheus", "--cluster", code=2).stdout
    assert set(used) <= names | set(re.findall(r"^pg_upkeep_cluster_\w+", cluster, re.MULTILINE))
    promtool("metrics", text=metrics)
    promtool("rules", rules)


def test_a_report_that_cannot_be_written_is_a_failure(shared):
    with open("/dev/full", "w") as full:
        process = shared.start("status", "--sample=0", stdout=full, stderr=subprocess.PIPE)
    assert os.strerror(28) in process.communicate()[1] and process.returncode == 1
