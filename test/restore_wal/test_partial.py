"""The archive ends in a segment that was still being written."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from restore_wal.archives import (
    ABSENT,
    DIGEST,
    FATAL,
    Archive,
    Recovery,
    make_archive,
    make_timelines,
    new_directory,
)

from harness.cluster import as_server_user, give_to_server
from harness.session import wait_for

MEGABYTE = 2**20
PAD = "case %f in *.history) exit 1;; esac; {}; truncate -s 1M %p"
COMMANDS = {
    "plain": ("none", "cp {0}/%f %p || cp {0}/%f.partial %p"),
    "gzip": ("gzip", "gunzip <{0}/%f.gz >%p || gunzip <{0}/%f.gz.partial >%p"),
    "gzip, exit 0": ("gzip", "f=$(ls {0}/%f.gz*) && gunzip <$f | cat >%p"),
    "gzip, padded": ("gzip", PAD.format("cat {0}/%f.gz* | gunzip >%p")),
    "lz4": ("lz4", "lz4 -dc {0}/%f.lz4 >%p || lz4 -dc {0}/%f.lz4.partial >%p"),
}


@dataclass
class LostPrimary:
    """What pg_receivewal had when it was killed, for each method of compression."""

    archive: Archive
    received: dict[str, Path]
    own_wal: Path
    last: str
    digest_with_own_wal: list


@pytest.fixture(scope="session")
def lost(new_lasting_cluster):
    primary = new_lasting_cluster({"wal_keep_size": "1GB"}, initdb=["--wal-segsize=1"], start=False)
    archive = make_archive(primary, segments=2)
    session = primary.start().connect()
    received, receivers = {}, []
    for method in ("none", "gzip", "lz4"):
        received[method] = new_directory(primary.directory / method)
        # It goes on from the newest segment that it finds.
        give_to_server(shutil.copy(archive.directory / archive.segments[0], received[method]))
        program = [primary.installation.bindir / "pg_receivewal", "--synchronous", "--no-loop"]
        command = [*program, "-D", received[method], "-Z", method]
        receivers.append(subprocess.Popen(command, env=primary.environment, **as_server_user()))
    try:
        session.run("INSERT INTO t SELECT -i, 'last words' FROM generate_series(1, 300) i")
        end = session.value("SELECT pg_current_wal_flush_lsn()::text")
        flushed = "SELECT count(*) = 3 FROM pg_stat_replication WHERE flush_lsn >= %s::pg_lsn"
        wait_for(lambda: session.value(flushed, end) or any(r.poll() for r in receivers), "WAL")
        if any(receiver.poll() for receiver in receivers):
            pytest.skip("this pg_receivewal lacks gzip or lz4")
    finally:
        for receiver in receivers:
            receiver.kill()
            receiver.wait()
    archive.digest = session.rows(DIGEST)
    session.run("INSERT INTO t VALUES (-1000, 'not received')")
    last = session.value("SELECT pg_walfile_name(pg_current_wal_lsn())")
    result = LostPrimary(archive, received, primary.data / "pg_wal", last, session.rows(DIGEST))
    primary.stop("immediate")
    return result


def command_for(lost, kind):
    method, command = COMMANDS[kind]
    if method != "none" and not shutil.which(method):
        pytest.skip(f"{method} is not installed")
    return (
        f"cp {lost.received[method]}/%f %p 2>&- || {{ {command.format(lost.received[method])}; }}"
    )


@pytest.mark.parametrize("kind", COMMANDS)
@pytest.mark.parametrize("signal", ["recovery", "standby"])
def test_the_last_commits_are_recovered(new_cluster, lost, kind, signal):
    recovery = Recovery(new_cluster.empty(), lost.archive)
    recovery.configure("--retries=0", command_for(lost, kind), signal).cluster.start()
    if signal == "standby":
        assert recovery.cluster.connect().value("SELECT pg_promote()")
    assert recovery.promoted_digest() == lost.archive.digest
    assert f'warning: restored "{lost.last}" although' in recovery.cluster.log()


@pytest.mark.parametrize("kind", ["plain", "gzip"])
def test_a_fuller_copy_in_pg_wal_is_not_overwritten(new_cluster, lost, kind):
    recovery = Recovery(new_cluster.empty(), lost.archive)
    give_to_server(shutil.copy(lost.own_wal / lost.last, recovery.cluster.data / "pg_wal"))
    assert recovery.run(command=command_for(lost, kind)) == lost.digest_with_own_wal
    assert "own copy holds more" in recovery.cluster.log()


def cut(recovery, name, length, code=1, rest="exit 1"):
    """The command delivers the beginning of this segment, and has no other."""
    return recovery.script(
        f'[ $1 = {name} ] || {rest}\nhead -c {length} "$archive/$1" >"$2"; exit {code}'
    )


def test_a_fuller_copy_of_another_history_does_not_count(recovery):
    name = recovery.archive.self_contained()
    other = bytearray((recovery.archive.directory / name).read_bytes())
    other[2] ^= 0x04  # A flag of the page that no check minds.
    (recovery.cluster.data / "pg_wal" / name).write_bytes(other)
    assert cut(recovery, name, 200_000).request(name).returncode == 0


def test_a_standby_waits_for_a_file_that_is_being_copied_into_the_archive(recovery):
    name = recovery.idle_standby().archive.self_contained()
    result = cut(recovery, name, 131_072, code=0).request(name)
    assert (result.returncode, "131072 bytes instead of" in result.stderr) == (ABSENT, True)


def test_a_standby_waits_for_a_compressed_file_that_is_still_growing(recovery):
    """gunzip fails on it, as on one that will never be finished."""
    name = recovery.idle_standby().archive.self_contained()
    result = cut(recovery, name, '$(($(wc -l <"$work/calls") * 50000))').request(name)
    assert (result.returncode, "begun to deliver" in result.stderr) == (ABSENT, True)


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize(
    ("lengths", "expected"),
    [
        ([200_000, 200_000], 0),
        ([100_000, 200_000, 200_000], 0),
        ([100_000, 150_000, 200_000], 0),
        ([200_000, 100_000, 100_000], FATAL),
        ([200_000, 100_000, 250_000], FATAL),
        ([200_000, 0, 0], FATAL),
    ],
    ids=["steady", "settles", "still growing", "shrinks", "erratic", "vanishes"],
)
def test_a_transfer_that_breaks_off_is_not_taken_for_the_end(recovery, lengths, expected, code):
    name = recovery.archive.self_contained()
    (recovery.work / "lengths").write_text("".join(f"{length}\n" for length in lengths))
    length = '$(sed -n $(wc -l <"$work/calls")p "$work/lengths")'
    result = cut(recovery, name, length, code).request(name, "--retries=2")
    assert result.returncode == expected, result.stderr
    if expected == 0:
        received = (recovery.archive.directory / name).read_bytes()[: lengths[-1]]
        restored = recovery.cluster.data / "pg_wal/RECOVERYXLOG"
        assert restored.read_bytes() == received.ljust(MEGABYTE, b"\0")


@pytest.mark.parametrize(
    ("code", "rest", "hint"),
    [
        (1, 'exec cp "$archive/$1" "$2"', "Repair or replace"),
        (1, "exit 7", "may have the next segment: the command exited with code 7"),
        (7, "exit 1", "add its code to --absent-exit-codes"),
    ],
    ids=["more follows", "more may follow", "a failure's code"],
)
def test_a_short_segment_that_may_not_be_the_last_stops_recovery(recovery, code, rest, hint):
    name = recovery.archive.self_contained()
    cut(recovery, name, 200_000, code, rest)
    result = recovery.request(name, "--absent-exit-codes=1 --retries=0")
    assert (result.returncode, hint in result.stderr) == (FATAL, True), result.stderr
    assert ("reports a missing file" in result.stderr) == (rest == "exit 7")


def test_the_archive_may_go_on_in_a_later_timeline(new_cluster):
    archive = make_timelines(new_cluster)
    fork = min(archive.directory.glob("00000002????????????????")).name
    name = f"00000001{int(fork[8:], 16) - 1:016X}"
    recovery = Recovery(new_cluster.empty(), archive).script(
        f'[ $1 = {name} ] && head -c 9000 "$archive/$1" >"$2" && exit 1\n'
        f"[ $1 = 00000001{fork[8:]} ] && exit 1"
    )
    assert "has the next segment" in recovery.run_until_it_stops("--retries=1")


@pytest.mark.parametrize("link", ["ln", "ln -s"])
def test_the_archives_own_file_is_never_padded(recovery, link):
    name = recovery.archive.self_contained()
    (recovery.work / name).write_bytes((recovery.archive.directory / name).read_bytes()[:200_000])
    command = (
        f"test -e {give_to_server(recovery.work / name).parent}/%f && {link} {recovery.work}/%f %p"
    )
    assert recovery.request(name, command=command).returncode == 0
    assert (recovery.cluster.data / "pg_wal/RECOVERYXLOG").stat().st_size == MEGABYTE
    assert (recovery.work / name).stat().st_size == 200_000


@pytest.mark.parametrize("content", ["zeros", "recycled"])
@pytest.mark.parametrize("place", ["after the end", "amid the archive"])
def test_a_segment_that_was_never_written(recovery, content, place):
    """pg_receivewal makes its file before WAL arrives, and a copy of pg_wal has old ones."""
    segments = recovery.archive.segments
    copy = recovery.work / "copy"
    shutil.copytree(recovery.archive.directory, copy)
    first = int(segments[-1 if place == "after the end" else 4], 16) + 1
    for number in range(2 if place == "after the end" else 1):
        old = (copy / segments[number]).read_bytes()
        (copy / f"{first + number:024X}").write_bytes(
            bytes(MEGABYTE) if content == "zeros" else old
        )
    for name in [".", *os.listdir(copy)]:
        give_to_server(copy / name)

    if place == "after the end":
        assert recovery.run(command=f"cp {copy}/%f %p") == recovery.archive.digest
        assert "taken for the end of the archive" in recovery.cluster.log()
    else:
        assert "has the next" in recovery.run_until_it_stops("--retries=1", f"cp {copy}/%f %p")
