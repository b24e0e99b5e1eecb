"""What status says of a standby to which WAL comes slowly or not at all, and of its feedback."""

import contextlib
import os
import socket
from threading import Thread

import pytest
from diagnosis import (
    IMPATIENT,
    QUICK,
    await_cause,
    await_finding,
    await_health,
    burn,
    change,
    create_wide,
    delete_most,
    obey,
    stopped,
)

from harness.libraries import preload

ANY_RELEASE_WILL_DO = True
RELAY_PORT = 6543
REPLAYED = "SELECT pg_last_wal_replay_lsn()::text"
NOWHERE = "host=/nonexistent"


@pytest.fixture(scope="session")
def chain(new_lasting_site):
    site = new_lasting_site({"wal_keep_size": "1GB", "wal_sender_timeout": 0})
    site.sql("CREATE TABLE t AS SELECT generate_series(1, 100) a")
    return site, site.standby(QUICK)


@pytest.fixture
def pair(chain):
    """Each test gets the same two servers, with the standby caught up."""
    site, standby = chain
    standby.sql("ALTER SYSTEM RESET ALL")
    follow(standby, f"host={site.cluster.directory} user=postgres")
    standby.cluster.wait_for_replay(site.cluster)
    return chain


def follow(standby, upstream):
    change(standby, {"primary_conninfo": upstream})


def headline(site, *arguments):
    return site.run("status", "--sample=0", *arguments, code=None).stdout.split(" (")[0]


def test_a_cut_further_up_is_first_a_doubt_and_then_a_finding(pair):
    site, middle = pair
    leaf = middle.standby({"wal_receiver_timeout": 0, "checkpoint_timeout": "1h"})
    clock = leaf.cluster.directory / "clock"
    clock.touch()
    leaf.cluster.stop()
    preload(leaf.cluster, "later_clock", LATER_CLOCK_FILE=str(clock))
    leaf.cluster.start()
    site.await_counters("SELECT now() > checkpoint_time + '2s' FROM pg_control_checkpoint()")
    site.sql("INSERT INTO t VALUES (0)")
    leaf.cluster.wait_for_replay(site.cluster)
    assert await_cause(leaf, "keeping_up")["verdict"] == "healthy"
    follow(middle, NOWHERE)
    await_cause(middle, "cut_off")

    # The leaf's clock moves on by just under, and then just over, two of its checkpoint timeouts.
    leaf.await_counters(f"SELECT pg_last_wal_replay_lsn() = '{middle.value(REPLAYED)}'")
    os.truncate(clock, 7000)
    report = await_cause(leaf, "upstream_quiet")
    assert (report["verdict"], report["codes"]) == ("unsure", [])
    assert report["standby"]["lag_seconds"] is None and headline(leaf) == "Cannot tell"
    metrics = leaf.run("status", "--sample=0", "--format=prometheus").stdout
    assert 'pg_upkeep_verdict{verdict="unsure"} 1' in metrics
    both = f"--host={site.cluster.directory},{leaf.cluster.directory}"
    assert headline(site, "--cluster", both) == "Cannot tell"

    os.truncate(clock, 7300)
    finding = await_finding(leaf, "replay_stopped", "upstream_quiet")
    assert "not even the checkpoint" in finding["message"] and headline(leaf) == "Needs attention"

    follow(middle, f"host={site.cluster.directory} user=postgres")
    site.sql("INSERT INTO t VALUES (0)")
    assert await_cause(leaf, "keeping_up")["verdict"] == "healthy"
    leaf.cluster.stop("immediate")


def test_a_standby_that_insists_on_a_primary_is_in_no_doubt(pair):
    site, standby = pair
    site.sql("INSERT INTO t VALUES (0)")
    standby.cluster.wait_for_replay(site.cluster)
    assert await_health(standby, IMPATIENT)["verdict"] == "unsure"
    follow(standby, f"host={site.cluster.directory} user=postgres target_session_attrs=primary")
    standby.await_counters("SELECT conninfo ~ 'attrs=primary' FROM pg_stat_wal_receiver")
    assert await_cause(standby, "keeping_up", IMPATIENT)["verdict"] == "healthy"


def test_a_receiver_that_hears_nothing(pair):
    _, standby = pair
    receiver = standby.connect().wait_for(
        "SELECT pid FROM pg_stat_wal_receiver WHERE status = 'streaming'"
    )

    # Being stopped, it cannot give up on its connection while we look.
    with stopped(receiver):
        assert standby.status()["healthy"]
        change(standby, {"wal_receiver_timeout": "200ms"})
        report = await_cause(standby, "cut_off")
    assert report["codes"] == ["replay_stopped"] and report["standby"]["lag_bytes"] is None
    assert "has been silent for" in report["findings"][0]["message"]


def pass_on(source, target, most):
    with contextlib.suppress(OSError):
        while most > 0 and (chunk := source.recv(65536)):
            target.sendall(chunk)
            most -= len(chunk)


def test_a_network_that_is_too_slow(pair):
    site, standby = pair
    follow(standby, NOWHERE)
    await_cause(standby, "cut_off")
    site.sql("SELECT pg_logical_emit_message(true, '', repeat('x', 4000000))")

    path = standby.cluster.directory / f".s.PGSQL.{RELAY_PORT}"
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as sender:
        listener.bind(str(path))
        path.chmod(0o777)
        listener.listen()
        listener.settimeout(120)
        follow(standby, f"host={path.parent} port={RELAY_PORT} user=postgres")
        sender.connect(str(site.cluster.directory / ".s.PGSQL.5432"))
        with listener.accept()[0] as receiver:
            Thread(target=pass_on, args=(receiver, sender, 2**40), daemon=True).start()
            pass_on(sender, receiver, 2**19)
            finding = await_finding(standby, "replay_lag", "receiving_slowly", IMPATIENT)
            assert "MB is still to be sent" in finding["message"]
            assert standby.status()["advice"] == []

            Thread(target=pass_on, args=(sender, receiver, 2**40), daemon=True).start()
            await_cause(standby, "keeping_up")
            receiver.shutdown(socket.SHUT_RDWR)


def test_a_slow_archive_is_neither_a_cut_nor_an_idle_primary(pair):
    _, standby = pair
    gate = standby.cluster.directory / "gate"
    gate.touch()
    command = f"while test -e {gate}; do sleep 0.05; done; exit 1"
    change(standby, {"restore_command": command, "primary_conninfo": NOWHERE})
    try:
        finding = await_finding(standby, "replay_lag", "receiving_slowly", IMPATIENT)
        assert "restore_command" in finding["message"]
        follow(standby, "")
        await_cause(standby, "receiving_slowly")
    finally:
        gate.unlink()
    await_cause(standby, "waiting_for_archive")


def test_replay_that_waits_for_a_pin(pair):
    site, standby = pair
    site.sql("CREATE TABLE pinned AS SELECT generate_series(1, 100) a")
    site.sql("DELETE FROM pinned WHERE a > 50", "SELECT txid_current()")
    standby.cluster.wait_for_replay(site.cluster)

    # Its snapshot is too new to see the dead rows, so only its pin is in the way.
    reader = standby.connect()
    reader.run("BEGIN", "DECLARE c CURSOR FOR TABLE pinned", "FETCH c")
    other = standby.connect()
    other.run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    site.sql("VACUUM pinned", "INSERT INTO t VALUES (0)")
    finding = await_finding(standby, "replay_lag", "blocked", IMPATIENT)
    assert "a buffer pin, probably of" in finding["message"] and finding["command"] is None

    other.run("COMMIT")
    finding = await_finding(standby, "replay_lag", "blocked", IMPATIENT)
    assert f"a buffer pin of session {reader.pid} " in finding["message"]
    obey(standby, finding)
    await_health(standby, IMPATIENT)


def test_a_writer_is_blamed_and_not_what_echoes_its_age(site):
    site.sql("SELECT pg_create_physical_replication_slot('replica')", "CREATE DATABASE other")
    feedback = {"hot_standby_feedback": "on", "wal_receiver_status_interval": 1}
    standby = site.standby(feedback | {"primary_slot_name": "replica"})
    create_wide(site, "t")
    writer = site.connect("other")
    writer.run("BEGIN", "SELECT txid_current()")
    delete_most(site, "t")
    burn(site, 200)
    standby.cluster.wait_for_replay(site.cluster)
    standby.sql("SELECT pg_reload_conf()")
    site.await_counters("SELECT age(xmin) = 202 FROM pg_replication_slots")

    # From another database it reaches the table only through the standby.
    site.sql("VACUUM t")
    assert f"Session {writer.pid} " in await_finding(site, "dead_rows", "holder")["message"]
    query = site.connect()
    query.run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    holders = site.status("--max-holder-age=100")["holders"]
    (culprit,) = (each for each in holders if each["harmful"])
    assert [each["xid_age"] for each in holders] == [202] * 3 and culprit["pid"] == writer.pid
    assert "gains 202" in site.run("status", "--sample=0", "--max-holder-age=100", code=2).prose

    query.run("COMMIT")
    obey(site, culprit)
    site.sql("SELECT txid_current()")
    await_health(site, "--max-holder-age=100", "--max-dead=100")
