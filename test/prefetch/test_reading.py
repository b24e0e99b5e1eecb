"""The right pages are read ahead, in each kind of recovery."""

import os
import shlex
import signal

import pytest
from prefetch.scenario import (
    BLOCK,
    DIGEST,
    PREFETCH,
    Scenario,
    cached_blocks,
    evict,
    status,
    summary,
    wait_for_state,
    wait_until_cached,
)
from restore_wal.archives import archive_to, finish_segment, new_directory

from harness.session import wait_for

DENSE = range(0, 600, 3)
SPARSE = range(700, 1500, 50)


def test_crash_recovery_reads_what_is_needed_and_merges(scenario):
    scenario.pass_gate()
    scenario.update([*DENSE, *SPARSE])
    scenario.update(SPARSE)
    cluster = scenario.crash()
    table = cluster.data / scenario.table
    with scenario.holding(cluster):
        cluster.start(wait=False)
        wait_until_cached(table, [*DENSE, *SPARSE])
        assert cached_blocks(table) - set(range(DENSE.stop)) == set(SPARSE)
    cluster.wait_until_ready()

    figures = summary(cluster)
    assert figures["requested"] >= len(DENSE) + len(SPARSE)
    assert figures["reads"] <= len(DENSE) / 8 + len(SPARSE)
    assert figures["repeated"] >= len(SPARSE)
    assert cluster.connect().rows(DIGEST) == scenario.digest
    assert wait_for_state(cluster.connect(), "finished")["blocks_seen"] == figures["seen"]


def test_wal_is_read_ahead_too(scenario):
    scenario.pass_gate()
    scenario.fill_wal(6)
    last = scenario.session.value("SELECT pg_walfile_name(pg_switch_wal() - 1048576)")
    cluster = scenario.crash()
    evict(cluster.data / "pg_wal" / last)
    with scenario.holding(cluster):
        cluster.start(wait=False)
        wait_until_cached(cluster.data / "pg_wal" / last, range(2**20 // BLOCK))
    cluster.wait_until_ready()
    assert wait_for_state(cluster.connect(), "finished")["wal_bytes_read"] >= 2**20


def test_wal_is_read_ahead_beyond_the_segment_being_decoded(scenario):
    scenario.session.run("SELECT pg_switch_wal()")
    scenario.pass_gate()
    following = scenario.session.value("SELECT pg_walfile_name(pg_current_wal_lsn() + 1048576)")
    # The worker does not decode past the start of a record this long.
    scenario.session.run("SELECT pg_logical_emit_message(true, '', repeat('x', 5000000))")
    cluster = scenario.crash()
    evict(cluster.data / "pg_wal" / following)
    with scenario.holding(cluster):
        cluster.start(wait=False)
        wait_until_cached(cluster.data / "pg_wal" / following, range(2**20 // BLOCK))
    cluster.wait_until_ready()
    assert wait_for_state(cluster.connect(), "finished")["wal_bytes_read"] >= 2**20


@pytest.mark.parametrize("least_message", ["warning", "log"])
def test_it_returns_for_the_recovery_after_a_backends_crash(new_cluster, least_message):
    # An I/O worker would keep the gate's file open.
    own_reads = {"io_method": "sync"} if new_cluster.installation.major >= 18 else {}
    scenario = Scenario(new_cluster, PREFETCH | own_reads | {"log_min_messages": least_message})
    cluster = scenario.primary
    cluster.expects_crash = True
    wait_for_state(scenario.session, "finished")
    scenario.pass_gate()
    scenario.update(SPARSE)
    digest = scenario.session.rows(DIGEST)
    scenario.session.close()
    victim = cluster.connect()
    victim.wait_for(
        "SELECT count(*) = 0 FROM pg_stat_activity WHERE pid = %s", scenario.session.pid
    )
    wait_for(lambda: not os.path.exists(f"/proc/{scenario.session.pid}"), "the writer's end")
    evict(cluster.data / scenario.table)

    with scenario.holding(cluster):
        os.kill(victim.pid, signal.SIGKILL)
        wait_until_cached(cluster.data / scenario.table, SPARSE)
    cluster.wait_until_ready()
    assert summary(cluster)["requested"] >= len(SPARSE)
    assert cluster.connect().rows(DIGEST) == digest


def test_a_streaming_standby_until_its_promotion(scenario):
    standby = scenario.replica()
    with scenario.holding(standby):
        session = standby.start().connect()
        scenario.pass_gate()
        for blocks in (SPARSE, DENSE):
            scenario.update(blocks)
            wait_until_cached(standby.data / scenario.table, blocks)
        held = wait_for_state(session, "waiting for WAL")
        assert held["distance_bytes"] > 0
        assert held["reads_issued"] < held["blocks_requested"] <= held["blocks_seen"]
    scenario.check(standby)

    assert session.value("SELECT pg_promote()")
    wait_for(lambda: not os.path.exists(f"/proc/{held['pid']}"), "the worker's end")
    ended = status(session)
    assert (ended["state"], ended["pid"], ended["distance_bytes"]) == ("finished", None, 0)
    assert summary(standby)["requested"] == ended["blocks_requested"]


def test_archive_recovery_reads_from_the_spool(scenario):
    archive = new_directory(scenario.primary.directory / "archive")
    scenario.primary.configure(archive_to(archive)).restart()
    scenario.session = scenario.primary.connect()
    scenario.pass_gate()
    scenario.fill_wal(4)
    scenario.update(SPARSE)
    finish_segment(scenario.session)

    program = scenario.primary.installation.bindir / "pg_upkeep"
    command = f"{program} restore-wal %f %p {shlex.quote(f'cp {archive}/%%f %%p')}"
    cluster = scenario.replica({"restore_command": command}, signal="recovery")
    with scenario.holding(cluster):
        cluster.start(wait=False)
        wait_until_cached(cluster.data / scenario.table, SPARSE)
    assert summary(cluster)["requested"] >= len(SPARSE)
    cluster.wait_until_ready()
    assert cluster.connect().rows(DIGEST) == scenario.session.rows(DIGEST)


@pytest.mark.parametrize("gate", ["before the switch", "after the switch"])
def test_it_follows_a_new_timeline(scenario, gate):
    if gate == "before the switch":
        scenario.pass_gate()
    promoted = scenario.replica({"pg_upkeep.prefetch": "off"}).start()
    promoted.wait_for_replay(scenario.primary)
    scenario.session = promoted.connect()
    assert scenario.session.value("SELECT pg_promote()")
    scenario.primary.connect().run("UPDATE t SET n = -1 WHERE id < 100")
    scenario.primary.stop()
    if gate == "after the switch":
        scenario.pass_gate()
    scenario.fill_wal(2)
    scenario.update(SPARSE)

    # All WAL of both timelines is at hand, including the branch that was abandoned.
    cluster = scenario.replica(signal="recovery").configure({"restore_command": "false"})
    for source in (scenario.primary, promoted):
        files = (source.data / "pg_wal").glob("0*")
        cluster.run("/bin/cp", "-p", *files, cluster.data / "pg_wal")
    with scenario.holding(cluster):
        cluster.start(wait=False)
        wait_until_cached(cluster.data / scenario.table, SPARSE)
        assert cached_blocks(cluster.data / scenario.table) == set(SPARSE)
    summary(cluster)
    cluster.wait_until_ready()
    assert cluster.connect().rows(DIGEST) == scenario.session.rows(DIGEST)


def test_a_tablespace(new_cluster):
    def move(primary, session):
        place = new_directory(primary.directory / "space")
        session.run(f"CREATE TABLESPACE far LOCATION '{place}'", "ALTER TABLE t SET TABLESPACE far")

    scenario = Scenario(new_cluster, prepare=move)
    assert scenario.table.startswith("pg_tblspc/")
    scenario.pass_gate()
    scenario.update(SPARSE)
    cluster = scenario.crash()
    with scenario.holding(cluster):
        cluster.start(wait=False)
        wait_until_cached(cluster.data / scenario.table, SPARSE)
    cluster.wait_until_ready()
    assert cluster.connect().rows(DIGEST) == scenario.digest


def test_neighbours_on_both_sides_of_a_1_gb_boundary(scenario):
    per_file = 2**30 // BLOCK
    scenario.session.run("CREATE TABLE wide (n int)")
    first = scenario.primary.data / scenario.session.value("SELECT pg_relation_filepath('wide')")
    second = first.with_suffix(".1")
    scenario.primary.stop()
    os.truncate(first, 2**30)  # An insert goes to the last page, and the rest stays a hole.
    scenario.session = scenario.primary.start().connect()
    scenario.session.run("INSERT INTO wide SELECT generate_series(1, 400)", "CHECKPOINT")
    scenario.pass_gate()
    rows = f"""ctid = ANY ('{{"({per_file - 1},1)","({per_file},1)"}}')"""
    assert len(scenario.session.rows(f"DELETE FROM wide WHERE {rows} RETURNING n")) == 2

    cluster = scenario.crash()
    evict(first)
    evict(second)
    with scenario.holding(cluster):
        cluster.start(wait=False)
        wait_until_cached(first, [per_file - 1])
        wait_until_cached(second, [0])
    cluster.wait_until_ready()
    assert cluster.connect().rows(f"SELECT n FROM wide WHERE {rows}") == []


@pytest.mark.parametrize("compression", ["off", "pglz", "lz4", "zstd"])
def test_a_page_with_an_image_is_never_read(new_cluster, compression):
    scenario = Scenario(new_cluster, {"full_page_writes": "on"})
    offered = "SELECT %s = ANY (enumvals) FROM pg_settings WHERE name = 'wal_compression'"
    if not scenario.session.value(offered, compression):
        pytest.skip(f"this server was built without {compression}")
    scenario.session.run(f"SET wal_compression = {compression}")
    standby = scenario.replica()
    with scenario.holding(standby) as wait_for_gate:
        session = standby.start().connect()
        scenario.pass_gate()
        wait_for_gate()
        scenario.update(DENSE)
        scenario.update(DENSE)
        session.wait_for("SELECT skipped_repeated >= %s FROM upkeep.prefetch", len(DENSE))
        assert wait_for_state(session, "waiting for WAL")["skipped_image"] >= len(DENSE)
        assert cached_blocks(standby.data / scenario.table) == set()
    scenario.check(standby)


def test_pages_in_memory_are_not_read_again(scenario):
    standby = scenario.replica()
    table = standby.data / scenario.table
    with scenario.holding(standby) as wait_for_gate:
        session = standby.start().connect()
        scenario.pass_gate()
        wait_for_gate()
        in_buffers, in_page_cache = DENSE, SPARSE
        session.run("SELECT count(*) FROM t WHERE ctid < '(600,0)'")
        evict(table)
        with table.open("rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
            for block in in_page_cache:
                os.pread(file.fileno(), BLOCK, block * BLOCK)

        scenario.update([*in_buffers, *in_page_cache])
        session.wait_for(
            "SELECT skipped_cached >= %s FROM upkeep.prefetch", len(in_buffers) + len(in_page_cache)
        )
        assert cached_blocks(table) == set(in_page_cache)
    scenario.check(standby)


def test_a_page_is_read_again_once_it_has_left_memory(new_cluster):
    scenario = Scenario(new_cluster)
    standby = scenario.replica({"shared_buffers": "512kB"})
    table = standby.data / scenario.table
    with scenario.holding(standby) as wait_for_gate:
        standby.start()
        scenario.update(SPARSE)
        for _ in range(2):  # These push the others out of shared buffers, once those are pruned.
            scenario.update(DENSE)
        scenario.pass_gate()
        wait_for_gate()
        evict(table)
        scenario.update(SPARSE)
        wait_until_cached(table, SPARSE)
    scenario.check(standby)
