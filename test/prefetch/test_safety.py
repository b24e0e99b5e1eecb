"""Nothing that the worker meets harms recovery."""

import os
import random
import re
import signal
from pathlib import Path

import pytest
from prefetch.scenario import (
    DIGEST,
    PAGES,
    evict,
    status,
    summary,
    wait_for_state,
    wait_until_cached,
)

from harness.libraries import preload
from harness.session import wait_for

SPARSE = range(0, PAGES, 50)
MEGABYTE = 2**20


def overwrite(file, offset, data):
    with file.open("r+b") as opened:
        opened.seek(offset)
        opened.write(data)


def scatter_garbage(file, _):
    chance = random.Random(5)
    for _ in range(200):
        overwrite(file, chance.randrange(MEGABYTE - 16), chance.randbytes(16))


DAMAGE = {
    "torn": lambda file, _: overwrite(file, 100 * 1024 + 512, bytes(4096)),
    "recycled": lambda file, older: overwrite(file, 0, older.read_bytes()),
    "garbage": lambda file, _: overwrite(file, 40, b"\xff" * (MEGABYTE - 40)),
    "scattered": scatter_garbage,
    "missing": lambda file, _: file.unlink(),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_bad_wal_ends_recovery_where_it_does_without_us(new_cluster, scenario, kind):
    scenario.pass_gate()
    scenario.update(SPARSE)
    current = "SELECT pg_walfile_name(pg_switch_wal() - 1)"
    older = scenario.session.value(current)
    for _ in range(3):
        scenario.update(range(PAGES))
    damaged = scenario.session.value(current)
    scenario.update(range(PAGES))
    cluster = scenario.crash()
    DAMAGE[kind](cluster.data / "pg_wal" / damaged, cluster.data / "pg_wal" / older)
    # The pages may hold changes from beyond the damage, so both sides start from the backup's.
    overwrite(cluster.data / scenario.table, 0, (scenario.backup / scenario.table).read_bytes())
    stock = new_cluster.empty().copy_from(cluster.data).configure({"pg_upkeep.prefetch": "off"})
    evict(cluster.data / scenario.table)

    with scenario.holding(cluster):
        cluster.start(wait=False)
        wait_until_cached(cluster.data / scenario.table, SPARSE)
    cluster.wait_until_ready()
    wait_for_state(cluster.connect(), "finished")
    assert cluster.connect().rows(DIGEST) == stock.start().connect().rows(DIGEST) != scenario.digest


@pytest.mark.parametrize("kind", ["empty", "short", "pipe", "directory"])
def test_a_strange_file_in_the_spool_does_not_stop_it(scenario, kind):
    standby = scenario.replica()
    spool = standby.data / "pg_wal/pgsql_tmp_upkeep"
    spool.mkdir()
    strange = spool / scenario.session.value("SELECT pg_walfile_name(pg_current_wal_lsn())")
    {
        "empty": strange.touch,
        "short": lambda: strange.write_bytes(b"x" * 10000),
        "pipe": lambda: os.mkfifo(strange),
        "directory": strange.mkdir,
    }[kind]()
    with scenario.holding(standby):
        standby.start()
        scenario.session.run("SELECT pg_switch_wal()")
        scenario.pass_gate()
        scenario.update(SPARSE)
        wait_until_cached(standby.data / scenario.table, SPARSE)
    scenario.check(standby)


def peak_memory(pid):
    return int(re.search(r"VmPeak:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def test_a_huge_record_is_left_to_replay(scenario):
    standby = scenario.replica()
    with scenario.holding(standby):
        session = standby.start().connect()
        pid = wait_for_state(session, "waiting for WAL")["pid"]
        before = peak_memory(pid)
        scenario.session.run(f"SELECT pg_logical_emit_message(false, '', repeat('x', {40 << 20}))")
        scenario.pass_gate()
        scenario.update(SPARSE)
        wait_until_cached(standby.data / scenario.table, SPARSE)
        assert peak_memory(pid) - before < 30 * MEGABYTE
    scenario.check(standby)


def open_files(pid):
    files = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            files.append(str(link.readlink()))
        except FileNotFoundError:
            continue
    return files


def test_relations_and_databases_come_and_go(scenario):
    standby = scenario.replica()
    with scenario.holding(standby):
        session = standby.start().connect()
        scenario.pass_gate()
        scenario.update(range(PAGES))
        scenario.session.run(
            "CREATE TABLE brief AS SELECT * FROM t",
            "CREATE INDEX ON brief (id)",
            "UPDATE brief SET n = 1",
            "DROP TABLE brief",
            "CREATE DATABASE copied STRATEGY file_copy",
        )
        with scenario.primary.connect("copied") as other:
            other.run("CREATE TABLE here AS SELECT 1")
        scenario.session.run(
            "DROP DATABASE copied", "DELETE FROM t WHERE id > 100", "VACUUM t", "VACUUM FULL t"
        )
        session.wait_for("SELECT skipped_missing > 0 AND skipped_new > 0 FROM upkeep.prefetch")
    scenario.check(standby)

    pid = wait_for_state(session, "waiting for WAL")["pid"]
    wait_for(lambda: not [f for f in open_files(pid) if str(standby.data) in f], "closed files")
    # It has written nothing anywhere, so a full disk is nothing to it.
    assert "wchar: 0\n" in Path(f"/proc/{pid}/io").read_text()


@pytest.mark.parametrize(
    "call",
    ["mincore 262144", "mincore 8192", "posix_fadvise 8192"],
    ids=["reading WAL", "choosing blocks", "issuing reads"],
)
def test_a_stalled_worker_delays_neither_replay_nor_promotion_nor_shutdown(scenario, call):
    scenario.pass_gate()
    # Too far apart to be merged, and too many for replay to leave them all in shared buffers.
    scenario.update(range(0, PAGES, 10))
    scenario.fill_wal(2)
    scenario.session.run("SELECT pg_switch_wal()")
    standby = scenario.replica({"shared_buffers": "512kB"})
    standby.run(
        "/bin/cp", "-p", *(scenario.primary.data / "pg_wal").glob("0*"), standby.data / "pg_wal"
    )
    calls = standby.directory / "calls"
    preload(standby, "stalled_call", STALLED_CALL=call, STALLED_CALL_LOG=str(calls))
    with scenario.holding(standby):
        standby.start(wait=False)
        wait_for(calls.exists, "the worker to stall")
    standby.wait_until_ready()
    scenario.check(standby)
    assert standby.connect().value("SELECT pg_promote()")
    assert status(standby.connect())["pid"] is not None

    # On such a disk each further call would make the postmaster wait.
    standby.stop("fast")
    assert calls.read_text().splitlines() == [call]
    assert summary(standby)


@pytest.mark.parametrize("mode", ["smart", "fast", "immediate"])
def test_shutdown_is_not_taken_for_a_crash(scenario, mode):
    standby = scenario.replica().start()
    with standby.connect() as session:
        wait_for_state(session, "waiting for WAL")
    standby.restart(mode)
    wait_for_state(standby.connect(), "waiting for WAL")
    assert mode == "immediate" or summary(standby)


@pytest.mark.parametrize("restart_after_crash", ["on", "off"])
def test_a_worker_that_crashed_is_not_started_again(scenario, restart_after_crash):
    standby = scenario.replica({"restart_after_crash": restart_after_crash}).start()
    standby.expects_crash = True
    os.kill(wait_for_state(standby.connect(), "waiting for WAL")["pid"], signal.SIGKILL)
    if restart_after_crash == "off":
        standby.postmaster.wait()
        standby.start(wait=False)  # As a supervisor would.
    wait_for(lambda: "Its worker crashed" in standby.log(), "the restart")
    standby.wait_until_ready()

    session = standby.connect()
    assert (status(session)["state"], status(session)["pid"]) == ("failed", None)
    assert session.value("SHOW recovery_prefetch") == "try"
    scenario.update(SPARSE)
    scenario.check(standby)

    standby.restart()
    wait_for_state(standby.connect(), "waiting for WAL")


def test_it_survives_a_backends_crash_on_a_standby(scenario):
    standby = scenario.replica().start()
    standby.expects_crash = True
    victim = standby.connect()
    first = wait_for_state(victim, "waiting for WAL")["pid"]
    os.kill(victim.pid, signal.SIGKILL)
    wait_for(lambda: "reinitializing" in standby.log(), "the restart")
    standby.wait_until_ready()
    assert wait_for_state(standby.connect(), "waiting for WAL")["pid"] != first
