"""The worker runs however the library was loaded, or else the server's prefetcher does."""

import contextlib
import os
import re
import shutil
import signal
from pathlib import Path

import psycopg
import pytest
from prefetch.scenario import PAGES, PREFETCH, status, wait_for_state, wait_until_cached
from restore_wal.archives import new_directory

from harness.session import wait_for

SPARSE = range(0, PAGES, 50)
WAYS = {
    "path": {"shared_preload_libraries": "{own}/pg_upkeep"},
    "path and suffix": {"shared_preload_libraries": "{own}/pg_upkeep.so"},
    "another name": {"shared_preload_libraries": "{own}/renamed"},
    "relative path": {"shared_preload_libraries": "../own/pg_upkeep"},
    "search path": {"dynamic_library_path": "{own}:$libdir"},
    "libdir": {"shared_preload_libraries": "$libdir/pg_upkeep"},
    "suffix": {"shared_preload_libraries": "pg_upkeep.so"},
}


@pytest.mark.parametrize("way", WAYS)
def test_the_worker_runs_the_library_that_was_preloaded(scenario, way):
    """The copy in $libdir stands for another version, and must not be loaded beside ours."""
    standby = scenario.replica()
    own = new_directory(standby.directory / "own")
    libdir = scenario.session.value("SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'")
    for name in ("pg_upkeep.so", "renamed.so"):
        shutil.copy(Path(libdir) / "pg_upkeep.so", own / name)
    standby.configure({name: value.format(own=own) for name, value in WAYS[way].items()})
    with scenario.holding(standby):
        standby.start()
        scenario.pass_gate()
        scenario.update(SPARSE)
        wait_until_cached(standby.data / scenario.table, SPARSE)
    scenario.check(standby)
    assert "exit code" not in standby.log()


def test_a_terminated_worker_comes_back(scenario):
    standby = scenario.replica().start()
    session = standby.connect()
    for _ in range(4):  # More often than errors may end it.
        pid = wait_for_state(session, "waiting for WAL")["pid"]
        os.kill(pid, signal.SIGTERM)
        session.wait_for("SELECT pid <> %s FROM upkeep.prefetch", pid)
    assert session.value("SELECT pg_promote()")
    wait_for_state(session, "finished")


def test_the_servers_prefetcher_takes_over_from_a_worker_that_keeps_failing(scenario):
    standby = scenario.replica({"shared_buffers": "1MB"}).start()
    session = standby.connect()
    pid = wait_for_state(session, "waiting for WAL")["pid"]
    looked_at = "SELECT prefetch + hit FROM pg_stat_recovery_prefetch"
    scenario.update(SPARSE)
    scenario.check(standby)
    assert session.value(looked_at) == 0

    # Its successors have no room for their tables.
    postmaster = standby.postmaster.pid
    size = int(re.search(r"VmSize:\s*(\d+)", Path(f"/proc/{postmaster}/status").read_text())[1])
    standby.run("/usr/bin/prlimit", f"--pid={postmaster}", f"--as={(size + 4096) * 1024}:")
    os.kill(pid, signal.SIGTERM)
    wait_for_state(session, "failed")
    wait_for(lambda: standby.log().count("exit code 1") == 4, "the postmaster to notice")
    standby.run("/usr/bin/prlimit", f"--pid={postmaster}", "--as=unlimited:")
    assert "Its worker failed 3 times" in standby.log()

    def prefetches():
        scenario.update(SPARSE)
        return session.value(looked_at)

    wait_for(prefetches, "the server's prefetcher")
    assert standby.log().index("no sign of a fault") < standby.log().index("logging memory")
    assert standby.connect().value("SHOW recovery_prefetch") == "try"
    assert (status(session)["state"], status(session)["pid"]) == ("failed", None)


def test_the_servers_prefetcher_takes_over_when_a_crash_finds_the_slot_taken(new_cluster):
    # One slot each for logical replication's launcher, the scheduler's and our worker.
    cluster = new_cluster(PREFETCH | {"max_worker_processes": 3, "full_page_writes": "off"})
    victim = cluster.connect()
    victim.run("CREATE EXTENSION pg_upkeep", "CREATE EXTENSION pg_prewarm")
    wait_for_state(victim, "finished")

    def takes_the_slot():
        with contextlib.suppress(psycopg.errors.InsufficientResources):
            return victim.rows("SELECT autoprewarm_start_worker()")

    wait_for(takes_the_slot, "a worker that outlasts a crash")
    cluster.expects_crash = True
    os.kill(victim.pid, signal.SIGKILL)
    wait_for(lambda: "reinitializing" in cluster.log(), "the restart")
    cluster.wait_until_ready()
    session = cluster.connect()
    assert "leaves no room" in cluster.log()
    assert status(session)["state"] == "unavailable"
    assert session.value("SHOW recovery_prefetch") == "try"
    assert session.value("SELECT prefetch + hit FROM pg_stat_recovery_prefetch") > 0


def test_the_worker_returns_after_a_crash_on_a_standby_that_admits_no_queries(scenario):
    standby = scenario.replica({"hot_standby": "off"}).start(wait=False)
    standby.expects_crash = True

    def children(title):
        pid, found = standby.postmaster.pid, []
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with contextlib.suppress(OSError):
                found += [int(child)] * (title in Path(f"/proc/{child}/cmdline").read_text())
        return found

    wait_for(lambda: "started streaming" in standby.log(), "streaming")
    scenario.update(SPARSE)
    wait_for(lambda: "redo starts" in standby.log(), "redo")
    first = wait_for(lambda: children("pg_upkeep prefetch"), "the worker")
    os.kill(children("checkpointer")[0], signal.SIGKILL)
    wait_for(lambda: children("pg_upkeep prefetch") not in ([], first), "its successor")
