"""When the prefetcher runs, what it does to recovery_prefetch, and who may look."""

import os
import signal

import psycopg
import pytest
from prefetch.scenario import PREFETCH, status, wait_for_state

from harness.session import wait_for


def start(new_cluster, settings):
    cluster = new_cluster(settings)
    session = cluster.connect()
    session.run("CREATE EXTENSION pg_upkeep")
    return cluster, session


@pytest.mark.parametrize(
    ("settings", "state", "recovery_prefetch", "message"),
    [
        ({}, "off", "try", ""),
        ({"shared_preload_libraries": "pg_upkeep"}, "off", "try", ""),
        ({"pg_upkeep.prefetch": "on"}, "not preloaded", "try", ""),
        (PREFETCH, "finished", "off", ""),
        (PREFETCH | {"recovery_prefetch": "try"}, "finished", "try", ""),
        (PREFETCH | {"debug_io_direct": "data"}, "unavailable", "try", "Direct I/O"),
        (PREFETCH | {"max_worker_processes": 1}, "unavailable", "try", "no room"),
    ],
    ids=["default", "preloaded", "not preloaded", "on", "user's choice", "direct", "no workers"],
)
def test_it_replaces_the_servers_prefetcher_only_where_it_works(
    new_cluster, settings, state, recovery_prefetch, message
):
    cluster, session = start(new_cluster, settings)
    assert wait_for_state(session, state)["blocks_seen"] == 0
    cluster.reload({})
    assert cluster.connect().value("SHOW recovery_prefetch") == recovery_prefetch
    assert message in cluster.log()
    assert "blocks seen" not in cluster.log()
    assert "WARNING" not in cluster.log()


def test_only_monitors_see_the_view(new_cluster):
    cluster, session = start(new_cluster, PREFETCH)
    session.run("CREATE ROLE watcher LOGIN IN ROLE pg_monitor", "CREATE ROLE other LOGIN")
    session.run("GRANT USAGE ON SCHEMA upkeep TO other")
    assert status(cluster.connect(user="watcher"))["reads_issued"] == 0
    for relation in ("upkeep.prefetch", "upkeep.prefetch_status()"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            cluster.connect(user="other").run(f"SELECT * FROM {relation}")


def test_single_user_mode_recovers_without_it(new_cluster):
    cluster = new_cluster(PREFETCH)
    cluster.connect().run("CREATE TABLE kept AS SELECT 4242 AS n")
    cluster.stop("immediate")
    queries = "TABLE kept\nSHOW recovery_prefetch\n"
    output = cluster.run(
        "postgres", "--single", "-D", cluster.data, "postgres", input=queries
    ).stdout
    assert '"4242"' in output
    assert '"try"' in output


def test_the_servers_prefetcher_returns_after_a_crash_if_nothing_is_logged(new_cluster):
    """The worker is then not launched, since that hangs on a message."""
    cluster, victim = start(new_cluster, PREFETCH | {"log_min_messages": "fatal"})
    wait_for_state(victim, "finished")
    cluster.expects_crash = True
    os.kill(victim.pid, signal.SIGKILL)
    wait_for(lambda: not os.path.exists(f"/proc/{victim.pid}"), "the postmaster to notice")
    cluster.wait_until_ready()
    session = cluster.connect()
    assert session.value("SHOW recovery_prefetch") == "try"
    assert (status(session)["state"], status(session)["blocks_seen"]) == ("finished", 0)
