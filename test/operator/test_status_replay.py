"""status says why a standby is behind, and claims no lag that it does not know."""

import re

import pytest
from diagnosis import (
    IMPATIENT,
    QUICK,
    await_cause,
    await_finding,
    await_health,
    await_report,
    obey,
    stopped,
)

from harness.session import wait_for


@pytest.fixture
def pair(site):
    site.sql("CREATE ROLE plain LOGIN", "CREATE TABLE t AS SELECT generate_series(1, 1000) a")
    standby = site.standby(QUICK)
    await_cause(standby, "keeping_up")
    return site, standby


def test_each_cause_of_lag_gets_its_own_advice(pair):
    site, standby = pair
    assert standby.status(IMPATIENT)["standby"]["lag_seconds"] == 0
    assert "needs the primary" in standby.run("status", "-tt", code=1).stderr

    # A role that cannot see the receiver does not know that it is caught up.
    report = await_cause(standby, "unknown", "-Uplain", IMPATIENT)
    assert report["codes"] == ["replay_unknown"] and report["standby"]["lag_seconds"] is None
    assert standby.status("-Uplain", "--max-replay-lag=1d")["healthy"]
    site.sql(re.findall("GRANT .*;", report["findings"][0]["message"])[0])
    await_health(standby, "-Uplain", IMPATIENT)
    site.sql("REVOKE pg_monitor FROM plain")
    await_cause(standby, "unknown", "-Uplain", IMPATIENT)

    standby.connect().run("BEGIN", "SELECT FROM pg_am")
    for holds, conflicts in [
        (["BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1"], ["DELETE FROM t", "VACUUM t"]),
        (["BEGIN", "SELECT FROM t"], ["TRUNCATE t"]),
    ]:
        reader = standby.connect()
        reader.run(*holds)
        site.sql(*conflicts, "SELECT pg_switch_wal()", "SELECT txid_current()")
        finding = await_finding(standby, "replay_lag", "blocked", IMPATIENT)
        assert f"session {reader.pid} " in finding["message"]
        assert standby.status()["advice"] == []
        if conflicts == ["TRUNCATE t"]:
            hidden = await_finding(standby, "replay_lag", "blocked", IMPATIENT, "-Uplain")
            assert hidden["command"] == finding["command"]
        obey(standby, finding)
        await_health(standby, IMPATIENT)

    standby.cluster.reload({"recovery_min_apply_delay": "1h"})
    segment = ["SELECT pg_logical_emit_message(true, '', '')", "SELECT pg_switch_wal()"]
    site.sql(*segment * 3)
    report = await_cause(standby, "delayed", IMPATIENT)
    assert report["healthy"] and report["standby"]["lag_seconds"] > 0
    await_report(standby, lambda each: each["standby"]["lag_bytes"] > 2**24)
    assert standby.status()["advice"] == []
    assert await_cause(standby, "delayed", IMPATIENT, "-Uplain")["healthy"]
    standby.cluster.reload({"recovery_min_apply_delay": 0})
    await_cause(standby, "keeping_up")

    startup = standby.value("SELECT pid FROM pg_stat_activity WHERE backend_type = 'startup'")
    with stopped(startup):
        site.sql(*segment * 2, segment[0])
        report = await_report(
            standby,
            lambda each: (
                each["standby"]["cause"] == "slow" and each["standby"]["lag_bytes"] > 2**24
            ),
        )
    assert [each["setting"] for each in report["advice"]] == ["pg_upkeep.prefetch"] * (
        site.major >= 17
    )


def test_a_standby_that_diverged_in_a_failover(pair):
    site, ahead = pair
    promoted = site.standby(QUICK)
    promoted.cluster.stop()
    site.sql("DELETE FROM t")
    ahead.await_counters("SELECT count(*) = 0 FROM t")
    site.cluster.stop()
    promoted.cluster.start()
    promoted.sql("SELECT pg_promote()")
    upstream = f"host={promoted.cluster.directory} user=postgres"
    ahead.sql(f"ALTER SYSTEM SET primary_conninfo = '{upstream}'", "SELECT pg_reload_conf()")

    report = await_cause(ahead, "diverged")
    assert report["codes"] == ["replay_stopped"] and "pg_rewind" in report["findings"][0]["message"]
    assert report["standby"]["lag_bytes"] is None and report["standby"]["lag_seconds"] > 0
    assert not ahead.status("-Uplain", IMPATIENT)["healthy"]


def test_a_cascade_that_is_cut_off_and_then_lives_on_the_archive(pair):
    site, middle = pair
    leaf = middle.standby()
    leaf.cluster.reload({"checkpoint_timeout": "1d"})
    site.await_counters("SELECT now() > checkpoint_time + '2s' FROM pg_control_checkpoint()")
    site.sql("DELETE FROM t")
    leaf.await_counters("SELECT count(*) = 0 FROM t")
    middle.sql("ALTER SYSTEM SET primary_conninfo = 'host=/nonexistent'", "SELECT pg_reload_conf()")

    finding = await_finding(middle, "replay_stopped", "cut_off")
    assert "the 1 standby below it" in finding["message"]
    await_finding(middle, "replay_stopped", "cut_off", "-Uplain")
    report = await_cause(leaf, "upstream_quiet", IMPATIENT)
    assert report["standby"]["lag_seconds"] is None
    assert "cut off further up" in leaf.run("status", "--sample=0", IMPATIENT).prose

    middle.sql(
        "ALTER SYSTEM SET primary_conninfo = ''",
        "ALTER SYSTEM SET restore_command = 'false secret'",
        "SELECT pg_reload_conf()",
    )
    report = await_cause(middle, "waiting_for_archive")
    assert report["healthy"] and "secret" not in str(report)
    finding = await_finding(middle, "replay_lag", "waiting_for_archive", IMPATIENT)
    assert "archive_timeout" in finding["message"]


def test_an_idle_primary_is_told_by_its_checkpoint(pair):
    site, standby = pair
    site.sql("DELETE FROM t", "CHECKPOINT", "SELECT pg_switch_wal()")
    wait_for(
        lambda: (
            standby.sql("CHECKPOINT")
            or standby.value("SELECT redo_lsn FROM pg_control_checkpoint()")
            == site.value("SELECT redo_lsn FROM pg_control_checkpoint()")
        ),
        "a restartpoint",
    )
    report = await_cause(standby, "keeping_up", IMPATIENT)
    assert report["healthy"] and report["standby"]["lag_seconds"] == 0

    # A standby that was cut off after this checkpoint would look the same.
    assert report["verdict"] == "unsure" and standby.status()["verdict"] == "healthy"
