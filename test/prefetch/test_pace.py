"""How far ahead the worker goes, and when it backs off."""

import pytest
from prefetch.scenario import (
    BLOCK,
    PAGES,
    cached_blocks,
    status,
    wait_for_state,
    wait_until_cached,
)

from harness.libraries import preload
from harness.session import wait_for

SPARSE = range(0, PAGES, 50)


def wait_until_received(scenario, session):
    end = scenario.session.value("SELECT pg_current_wal_flush_lsn()::text")
    session.wait_for("SELECT pg_last_wal_receive_lsn() >= %s::pg_lsn", end)


def check_a_cache_of_16_mb(scenario, standby, enlarge):
    table = standby.data / scenario.table
    with scenario.holding(standby):
        session = standby.start().connect()
        scenario.pass_gate()
        scenario.update(range(0, PAGES, 2))
        scenario.fill_wal(5)
        wait_until_received(scenario, session)
        held = wait_for_state(session, "ahead")
        assert 0 < len(cached_blocks(table)) * BLOCK <= held["data_bytes_read"]
        assert held["data_bytes_read"] + held["distance_bytes"] <= 4 * 2**20

        enlarge()
        wait_until_cached(table, range(0, PAGES, 2))
    scenario.check(standby)


def test_it_stays_within_a_quarter_of_the_cache(scenario):
    standby = scenario.replica({"effective_cache_size": "16MB"})
    check_a_cache_of_16_mb(
        scenario, standby, lambda: standby.reload({"effective_cache_size": "1GB"})
    )


@pytest.mark.parametrize(
    ("membership", "limit_file", "no_limit"),
    [
        ("0::/pod/server\n", "pod/memory.max", "max"),
        ("0::/\n", "memory.high", "max"),
        ("5:cpu:/\n4:memory:/on/host\n0::/\n", "memory/memory.limit_in_bytes", 2**63 - 4096),
    ],
    ids=["an ancestor's", "soft", "version 1"],
)
def test_a_containers_memory_limit_bounds_the_cache(scenario, membership, limit_file, no_limit):
    standby = scenario.replica({"shared_buffers": "64MB"})
    root = standby.directory / "root"
    limit = root / "sys/fs/cgroup" / limit_file
    for file, content in {root / "proc/self/cgroup": membership, limit: 80 * 2**20}.items():
        file.parent.mkdir(parents=True)
        file.write_text(f"{content}\n")
    preload(standby, "control_groups", CONTROL_GROUPS_ROOT=str(root))

    def enlarge():
        limit.write_text(f"{no_limit}\n")
        standby.reload({})

    check_a_cache_of_16_mb(scenario, standby, enlarge)


def test_it_rests_while_replay_is_paused(scenario):
    standby = scenario.replica()
    table = standby.data / scenario.table
    with scenario.holding(standby):
        session = standby.start().connect()
        standby.wait_for_replay(scenario.primary)
        session.run("SELECT pg_wal_replay_pause()")
        before = wait_for_state(session, "paused")
        scenario.pass_gate()
        scenario.update(SPARSE)
        wait_until_received(scenario, session)
        assert status(session)["blocks_seen"] == before["blocks_seen"]

        session.run("SELECT pg_wal_replay_resume()")
        wait_until_cached(table, SPARSE)
    scenario.check(standby)


def test_it_does_not_read_past_a_delayed_commit(scenario):
    standby = scenario.replica({"recovery_min_apply_delay": "1h"})
    table = standby.data / scenario.table
    with scenario.holding(standby):
        session = standby.start().connect()
        scenario.pass_gate()
        scenario.update(SPARSE)
        wait_until_received(scenario, session)
        wait_for_state(session, "delayed")
        assert cached_blocks(table) == set()

        standby.reload({"recovery_min_apply_delay": "0"})
        wait_until_cached(table, SPARSE)
    scenario.check(standby)


def test_it_backs_off_while_all_is_cached_and_returns_at_a_miss(scenario):
    standby = scenario.replica()
    session = standby.start().connect()
    with scenario.holding(standby) as wait_for_gate:
        scenario.fill_wal(4)
        standby.wait_for_replay(scenario.primary)

        def backs_off():
            scenario.fill_wal(8)
            standby.wait_for_replay(scenario.primary)
            return status(session)["state"] == "cached"

        wait_for(backs_off, "the worker to back off")
        scenario.pass_gate()
        wait_for_gate()
        scenario.update(SPARSE)
        wait_until_cached(standby.data / scenario.table, SPARSE)
        wait_for_state(session, "waiting for WAL")
    scenario.check(standby)
