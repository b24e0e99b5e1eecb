"""Only the right file, whole, reaches the server."""

import os
import shutil
import subprocess

import pytest
from restore_wal.archives import (
    DIGEST,
    FATAL,
    Recovery,
    archive_to,
    finish_segment,
    make_archive,
    new_directory,
)

from harness.cluster import give_to_server
from harness.session import wait_for

COPY = 'cp "$archive/$1" "$2"'
BAD_DELIVERIES = {
    "empty": (': >"$2"', "the file is empty"),
    "nothing": (":", "left no file"),
    "short": ('head -c 500000 "$archive/$1" >"$2"', "500000 bytes instead of"),
    "long": (f'{COPY}; echo >>"$2"', "1048577 bytes instead of"),
    "error page": ('yes "<html>" | head -c 1048576 >"$2"', "not a WAL segment"),
    "other segment": ('cp "$archive/$(ls "$archive" | head -1)" "$2"', "another segment"),
    "other cluster": ('cp "$foreign/$1" "$2"', "from database system"),
    "flipped bytes": (
        f'{COPY}; echo garbage | dd of="$2" bs=1 seek=100000 conv=notrunc status=none',
        "damaged near offset",
    ),
    "hole": (
        f'{COPY}; dd if=/dev/zero of="$2" bs=8k seek=9 count=4 conv=notrunc status=none',
        "damaged near offset",
    ),
    "broken off": ('head -c 500000 "$archive/$1" >"$2"; exit 1', "begun to deliver"),
}


@pytest.mark.parametrize("kind", BAD_DELIVERIES)
def test_a_bad_file_is_fetched_again_and_never_published(recovery, foreign_archive, kind):
    delivery, message = BAD_DELIVERIES[kind]
    name = recovery.archive.segments[4]
    deliver = f"foreign={foreign_archive.directory}; {delivery}; exit 0"
    before = set(os.listdir(recovery.cluster.data / "pg_wal"))

    result = recovery.script(deliver).request(name, "--retries=0")
    assert (result.returncode, message in result.stderr) == (FATAL, True), result.stderr
    assert set(os.listdir(recovery.cluster.data / "pg_wal")) == before

    recovery.script(f"if first_time bad; then {deliver}; fi").serves(name)


def test_recovery_is_whole_when_every_fetch_ahead_is_short(recovery):
    recovery.script(
        'if [ -f "$archive/$1" ] && ahead; then\n  head -c 9000 "$archive/$1" >"$2"; exit 0\nfi'
    )
    assert recovery.run() == recovery.archive.digest
    assert recovery.calls("ahead")
    assert recovery.hits() == 0


def test_only_a_whole_history_file_is_published(recovery):
    recovery.touch("recovery.signal")
    recovery.script('exec cp "$work/history" "$2"')

    def request(content):
        (recovery.work / "history").write_text(content)
        return recovery.request("0000000B.history", "--retries=0", path="pg_wal/RECOVERYHISTORY")

    first = "1\t0/3000158\tno recovery target specified\n"
    assert "the file is empty" in request("").stderr
    for bad in ("<html>\n", "\0" * 50, first[:7], first * 2, f"{first}\n11\t0/5000000\tx\n"):
        result = request(bad)
        assert (result.returncode, "not a whole history" in result.stderr) == (FATAL, True), bad
    for good in (first, f'{first}\n  # A comment\r\n10\t1A/F000000\tat restore point "x"'):
        assert request(good).returncode == 0, good


@pytest.mark.parametrize(
    ("offset", "value"),
    [(0, 0x55), (2, 0xF1), (2, 0x03), (4, 0), (4, 2)],
    ids=["magic", "unknown flags", "long header", "earlier timeline", "later timeline"],
)
def test_a_bad_page_header_is_damage(recovery, offset, value):
    name = recovery.archive.self_contained()
    segment = bytearray((recovery.archive.directory / name).read_bytes())
    segment[5 * 8192 + offset] = value
    (recovery.work / name).write_bytes(segment)
    result = recovery.request(name, "--retries=0", f"cp {recovery.work}/%f %p")
    assert (result.returncode, "damaged near offset 40960" in result.stderr) == (FATAL, True)


@pytest.mark.parametrize(
    ("next_one", "message"),
    [(":", "has the next segment"), ("exit 7", "may have the next segment")],
    ids=["is there", "fails"],
)
def test_a_segment_that_ends_early_amid_the_archive_does_not_promote(recovery, next_one, message):
    padded = recovery.archive.self_contained()
    following = recovery.archive.segments[recovery.archive.segments.index(padded) + 1]
    recovery.script(
        f'if [ "$1" = {padded} ]; then\n'
        '  head -c 200000 "$archive/$1" >"$2"; truncate -s 1M "$2"; exit\nfi\n'
        f'if [ "$1" = {following} ]; then {next_one}; fi'
    )
    assert message in recovery.run_until_it_stops("--absent-exit-codes=1 --retries=1")
    assert not list((recovery.cluster.data / "pg_wal").glob("RECOVERYXLOG*"))


def test_a_padded_file_is_fetched_again(recovery):
    recovery.script(
        'if first_time pad; then head -c 200000 "$archive/$1" >"$2"; truncate -s 1M "$2"; exit; fi'
    )
    recovery.serves(recovery.archive.segments[4])


def test_the_unfinished_last_segment_of_a_lost_primary_is_replayed(new_cluster):
    primary = new_cluster(initdb=["--wal-segsize=1"], start=False)
    archive = make_archive(primary, segments=3)
    session = primary.configure({"archive_command": ""}).start().connect()
    session.run("INSERT INTO t VALUES (-1, 'last words')")
    digest = session.rows(DIGEST)
    primary.stop("immediate")
    subprocess.run(f"cp -an {primary.data}/pg_wal/0* {archive.directory}", shell=True, check=True)

    recovery = Recovery(new_cluster.empty(), archive)
    assert recovery.run() == digest
    assert "although its valid records end early" in recovery.cluster.log()


def test_odd_but_sound_segments_pass_at_the_first_attempt(new_cluster):
    """Records longer than a segment, one abandoned in a crash, and a straddling switch."""
    cluster = new_cluster(initdb=["--wal-segsize=1"], start=False)
    archive = make_archive(cluster, segments=1)
    session = cluster.configure({"archive_command": ""}).start().connect()
    session.run("SELECT pg_logical_emit_message(false, '', repeat('x', 3500000), true)")
    last = session.value("SELECT pg_walfile_name(pg_current_wal_insert_lsn())")
    cluster.stop("immediate")
    (cluster.data / "pg_wal" / last).unlink()

    session = cluster.configure(archive_to(archive.directory)).start().connect()
    room = "SELECT (1048576 - (pg_current_wal_insert_lsn() - '0/0') %% 1048576)::int + %s"

    def switch_straddles():
        while (left := session.value(room, 0)) != 8:
            length = min(max(left - 8 - 55, 300), 4000) if left > 5000 else max(left - 8 - 54, 300)
            session.value("SELECT pg_logical_emit_message(false, '', repeat('x', %s))", length)
        return session.value("SELECT (pg_switch_wal() - '0/0') % 1048576 BETWEEN 1 AND 64")

    wait_for(switch_straddles, "a switch record across two segments")
    session.run("INSERT INTO t VALUES (-1, 'after')")
    finish_segment(session)

    recovery = Recovery(new_cluster.empty(), archive)
    assert recovery.run() == session.rows(DIGEST)
    assert "successfully skipped missing contrecord" in recovery.cluster.log()
    assert "pg_upkeep: warning" not in recovery.cluster.log()


@pytest.mark.parametrize("origin", ["another cluster", "an earlier restore"])
def test_a_spool_that_was_left_behind_is_not_used(recovery, foreign_archive, origin):
    source = foreign_archive if origin == "another cluster" else recovery.archive
    new_directory(recovery.spool)
    for name in source.segments:
        give_to_server(shutil.copy(source.directory / name, recovery.spool))
    # This restore's archive ends sooner than what the spool holds.
    end = recovery.archive.segments[4]
    recovery.script(f'[ "$1" \\> {end} ] && exit 1')

    assert recovery.run()[0][0] < recovery.archive.digest[0][0]
    assert f'restored log file "{end}"' in recovery.cluster.log()
    assert f'restored log file "{recovery.archive.segments[5]}"' not in recovery.cluster.log()
    recovery.wait_until_tidy()


@pytest.mark.parametrize("change", ["system identifier", "size", "page address"])
def test_a_spooled_file_is_checked_again_when_it_is_served(recovery, foreign_archive, change):
    first, second, third = recovery.archive.segments[:3]
    recovery.idle_standby().serves(first)
    wait_for(lambda: second in recovery.spooled(), "the next segment")
    (recovery.spool / second).write_bytes(
        {
            "system identifier": (foreign_archive.directory / second).read_bytes(),
            "size": (recovery.archive.directory / second).read_bytes()[:-8192],
            "page address": (recovery.archive.directory / third).read_bytes(),
        }[change]
    )
    assert not recovery.serves(second)


def test_another_command_does_not_get_the_first_ones_files(recovery):
    first, second = recovery.archive.segments[:2]
    recovery.idle_standby().serves(first)
    wait_for(lambda: second in recovery.spooled(), "the next segment")
    assert recovery.request(second, command="false %f %p").returncode == 1
