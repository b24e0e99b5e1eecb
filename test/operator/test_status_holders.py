"""What status says of the holders of the horizon, and of ages that only autovacuum can lower."""

import pytest
from diagnosis import await_health, burn, obey

from harness.session import wait_for

FEEDBACK = {"hot_standby_feedback": "on", "wal_receiver_status_interval": 1}


def test_a_working_standbys_slot_is_never_offered_for_dropping(site):
    if site.major < 16:
        pytest.skip("a standby cannot have logical slots")
    site.sql("SELECT pg_create_physical_replication_slot('replica')")
    standby = site.standby(FEEDBACK | {"primary_slot_name": "replica"})
    made = standby.connect().start("SELECT pg_create_logical_replication_slot('left', 'pgoutput')")
    wait_for(lambda: site.sql("SELECT pg_log_standby_snapshot()") or made.done(), "the slot")
    made.result()
    burn(site, 200)
    standby.cluster.wait_for_replay(site.cluster)
    standby.sql("SELECT pg_reload_conf()")  # It sends feedback at once.
    site.await_counters(
        "SELECT age(xmin) < 50 AND age(catalog_xmin) > 150 FROM pg_replication_slots"
    )

    (holder,) = site.status("--max-holder-age=100")["holders"]
    assert "a logical slot on that standby" in holder["instruction"]
    for command in (["status", "--max-holder-age=100", "--sample=0"], ["rescue", "--target-age=9"]):
        prose = site.run(*command, code=2).prose
        assert "Physical slot replica" in prose
        assert not any(word in prose for word in ("pg_drop", "--drop-slot", "pg_terminate"))
    assert standby.connect().rows(holder["command"].split("; ")[0])[0][0] == "left"

    (culprit,) = standby.status("--max-holder-age=100")["holders"]
    standby.sql(culprit["command"], "SELECT pg_reload_conf()")
    wait_for(lambda: site.status("--max-holder-age=100")["healthy"], "feedback")


def test_a_setting_that_defers_cleanup(release, new_site):
    if release[0].major >= 16:
        pytest.skip("there is no such setting")
    site = new_site({"vacuum_defer_cleanup_age": 1000})
    (holder,) = site.status("--max-holder-age=100")["holders"]
    assert holder["harmful"]
    obey(site, holder)
    await_health(site, "--max-holder-age=100")


def test_a_parallel_apply_worker_is_a_holder_though_it_has_a_leader(site):
    if site.major < 16:
        pytest.skip("there are no parallel apply workers")
    site.cluster.reload({"logical_decoding_work_mem": "64kB"})
    site.sql("CREATE DATABASE copy", "CREATE TABLE t (a int)", "CREATE PUBLICATION p FOR TABLE t")
    site.sql("SELECT pg_create_logical_replication_slot('s', 'pgoutput')")
    site.sql(
        "CREATE TABLE t (a int)",
        f"CREATE SUBSCRIPTION s CONNECTION 'host={site.cluster.directory} dbname=postgres'"
        " PUBLICATION p WITH (create_slot = false, copy_data = false, streaming = parallel)",
        database="copy",
    )
    writer = site.connect()
    writer.run("BEGIN", "INSERT INTO t SELECT generate_series(1, 5000)")
    burn(site, 1)
    worker = site.connect().wait_for(
        "SELECT pid FROM pg_stat_activity WHERE leader_pid > 0 AND backend_xid IS NOT NULL"
    )

    holders = {each["pid"]: each for each in site.status()["holders"]}
    assert "open on the publisher" in holders[worker]["instruction"]
    assert writer.pid in [row[0] for row in site.connect().rows(holders[worker]["command"])]
    (slot,) = (each for each in holders.values() if each["kind"] == "logical_slot")
    assert all(each["command_only_looks"] for each in (slot, holders[worker]))
    assert "This is no cure" in slot["instruction"]
    assert "drop_" not in slot["command"] and site.value(slot["command"]).endswith(("B", "bytes"))


@pytest.mark.parametrize("threshold", [[], ["--max-xid-age=100M"]])
def test_rescue_clears_an_age_that_autovacuum_is_not_yet_due_for(site, threshold):
    site.set_age(1_050_000_000, {"autovacuum_freeze_max_age": 1_200_000_000})
    (finding,) = site.status(*threshold)["findings"]
    assert "not throttled" in finding["message"] and "1,200,000,000" in finding["message"]
    assert "such as template0" in site.paste(finding["command"])
    assert site.status(*threshold)["healthy"] and site.cluster_age() >= 1_050_000_000
