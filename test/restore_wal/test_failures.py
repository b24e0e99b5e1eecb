"""A failing archive, a full disk, killed processes and shutdown."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from restore_wal.archives import DIGEST, SPOOL, Recovery, make_archive, make_timelines

from harness.cluster import as_server_user, give_to_server
from harness.session import wait_for

FAILURES = {
    "network error": ("exit 7", "exited with code 7"),
    "hang": ("sleep 600 | cat", "did not finish in 1 s"),
    "killed": ("kill -KILL $$", "signal 9|code 137"),
}
STRICT = "--absent-exit-codes=1"


def options_for(kind):
    return f"{STRICT} --retries=1" + (" --timeout=1" if kind == "hang" else "")


def mentions(log, alternatives):
    return any(text in log for text in alternatives.split("|"))


@pytest.mark.parametrize("kind", FAILURES)
def test_a_passing_failure_is_retried(recovery, kind):
    failure, message = FAILURES[kind]
    name = recovery.archive.segments[6]
    recovery.script(f'if [ "$1" = {name} ] && {{ ahead || first_time x; }}; then {failure}; fi')
    assert recovery.run(options_for(kind) + " --retries=5") == recovery.archive.digest
    assert mentions(recovery.cluster.log(), message)
    recovery.wait_until_tidy()


@pytest.mark.parametrize("kind", FAILURES)
def test_a_lasting_failure_stops_recovery_without_promoting(recovery, kind):
    failure, message = FAILURES[kind]
    name = recovery.archive.segments[6]
    recovery.script(f'if [ "$1" = {name} ]; then {failure}; fi')
    assert mentions(recovery.run_until_it_stops(options_for(kind)), message)
    assert recovery.calls("direct").count(name) == 2
    recovery.wait_until_tidy()

    assert recovery.script("").run(STRICT) == recovery.archive.digest


def test_a_failing_history_file_is_not_taken_for_absent(recovery):
    recovery.script('case "$1" in *.history) exit 7;; esac')
    assert "00000002.history" in recovery.run_until_it_stops(f"{STRICT} --retries=1")


@pytest.mark.parametrize("kind", FAILURES)
def test_a_standby_warns_then_streams_and_can_be_promoted(new_cluster, kind):
    primary = new_cluster({"wal_keep_size": "1GB"}, initdb=["--wal-segsize=1"], start=False)
    recovery = Recovery(new_cluster.empty(), make_archive(primary, segments=5))
    failure, message = FAILURES[kind]
    name = recovery.archive.segments[3]
    # Each hang costs a second, so spare it the history files.
    spared = 'case "$1" in *.history) exit 1;; esac\n' if kind == "hang" else ""
    recovery.script(f'{spared}if [ ! "$1" \\< {name} ]; then {failure}; fi')
    session = primary.start().connect()
    session.run("INSERT INTO t VALUES (-1, 'streamed')")

    standby = recovery.configure(options_for(kind), signal="standby").cluster
    standby.configure({"primary_conninfo": f"host={primary.directory} user=postgres"}).start()
    standby.wait_for_replay(primary)
    assert "told that the file is absent" in standby.log()
    assert mentions(standby.log(), message)
    assert standby.connect().value("SELECT pg_promote()")
    assert recovery.promoted_digest() == session.rows(DIGEST)


def test_a_standby_is_promoted_while_its_whole_archive_fails(recovery):
    recovery.script("exit 7").configure(f"{STRICT} --retries=0", signal="standby").cluster.start()
    assert recovery.cluster.connect().value("SELECT pg_promote()")
    assert "Recovery has already ended" in recovery.cluster.log()


def test_a_failure_after_recovery_has_ended_does_not_stop_the_server(new_cluster):
    """It has removed recovery.signal, and would start again as a primary of the old timeline."""
    recovery = Recovery(new_cluster.empty(), make_timelines(new_cluster))
    recovery.script('case "$1" in *.history) [ -e recovery.signal ] || exit 7;; esac')
    assert recovery.run(f"{STRICT} --retries=0") == recovery.archive.digest
    assert 'could not fetch "00000003.history"' in recovery.cluster.log()
    history = (recovery.cluster.data / "pg_wal/00000004.history").read_text()
    assert history.startswith((recovery.archive.directory / "00000003.history").read_text())


def test_a_killed_fetcher_is_replaced(recovery):
    segments = recovery.archive.segments
    recovery.idle_standby().serves(segments[0], "--spool-size=2")
    wait_for(lambda: len(recovery.spooled()) == 2 and len(recovery.helpers()) == 1, "the spool")
    os.kill(recovery.helpers()[0], signal.SIGKILL)
    wait_for(lambda: not recovery.helpers(), "the fetcher's end")

    assert not recovery.serves(segments[1])
    assert recovery.serves(segments[2])


def test_an_unusable_spool_only_costs_speed(recovery):
    recovery.spool.write_text("in the way")
    assert recovery.run() == recovery.archive.digest
    assert "not fetching ahead" in recovery.cluster.log()


@pytest.mark.parametrize("mode", ["fast", "immediate"])
@pytest.mark.parametrize("hanging", ["ahead", "direct"])
def test_shutdown_ends_every_fetch(recovery, mode, hanging):
    name = recovery.archive.segments[3]
    recovery.script(
        f'if [ "$1" = {name} ]; then\n  [ $kind = {hanging} ] || exit 1\n'
        "  trap '' TERM; touch \"$work/hanging\"; sleep 600 | cat\nfi"
    )
    recovery.configure().cluster.start()
    wait_for((recovery.work / "hanging").exists, "the fetch to hang")
    recovery.cluster.expects_crash = mode == "immediate"  # The server reports its shell's signal.
    recovery.cluster.stop(mode)
    recovery.wait_until_tidy()
    assert not recovery.promoted()
    assert mode != "fast" or "FATAL:  could not restore" not in recovery.cluster.log()


@pytest.fixture
def small_wal_disk(recovery):
    """pg_wal on a file system of its own, with 40 MB."""
    wal = recovery.cluster.data / "pg_wal"
    original = wal.rename(wal.with_name("original"))
    wal.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", wal]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("mounting a small file system needs root")
    try:
        subprocess.run(["cp", "-a", f"{original}/.", wal], check=True)
        yield wal
    finally:
        recovery.cluster.stop("immediate")
        subprocess.run(["umount", "--lazy", wal], check=True)


def leave_free(directory, size):
    status = os.statvfs(directory)
    (directory / "filler").write_bytes(bytes(status.f_bavail * status.f_frsize - size))
    return give_to_server(directory / "filler")


def test_the_spool_leaves_room_on_its_disk(recovery, small_wal_disk):
    recovery.idle_standby()
    leave_free(small_wal_disk, 8 * 2**20)
    for name in recovery.archive.segments:
        recovery.serves(name)
        assert len(recovery.spooled()) <= 4
    assert recovery.calls("ahead")


def test_the_spool_gives_way_when_its_disk_fills(recovery, small_wal_disk):
    segments = recovery.archive.segments
    recovery.idle_standby().serves(segments[0], "--spool-size=4")
    wait_for(lambda: len(recovery.spooled()) == 4, "a full spool")
    (small_wal_disk / "RECOVERYXLOG").unlink()
    leave_free(small_wal_disk, 0)
    assert not recovery.serves(segments[9], "--spool-size=4")


def test_on_a_tight_disk_a_miss_is_checked_without_the_spool(recovery, small_wal_disk):
    """The command finds no room, and there is some again by the time that it has exited."""
    name = recovery.archive.segments[3]
    recovery.script(f"[ $1 = {name} ] && [ -d {SPOOL} ] && exit 1")
    assert recovery.run() == recovery.archive.digest
    assert recovery.calls("direct").count(name) == 2


def test_a_full_disk_is_not_the_end_of_the_archive(recovery, small_wal_disk):
    filler = leave_free(small_wal_disk, 5 * 2**20)
    assert "the disk is full" in recovery.run_until_it_stops("--retries=1")
    filler.unlink()
    assert recovery.run() == recovery.archive.digest


def start_as_process_one(cluster):
    """Start the server in a process namespace of its own, and return its ID outside."""
    unshare = ["unshare", "--user", "--map-current-user", "--pid", "--fork", "--kill-child"]
    if subprocess.run([*unshare, "true"], capture_output=True, **as_server_user()).returncode:
        pytest.skip("this system does not let users make process namespaces")
    server = [cluster.installation.bindir / "postgres", "-D", cluster.data, "-k", cluster.directory]
    with cluster.log_file.open("ab") as log:
        cluster.postmaster = subprocess.Popen(
            [*unshare, *server, "-c", "listen_addresses="],
            cwd=cluster.directory,
            env=cluster.environment,
            stdout=log,
            stderr=log,
            **as_server_user(),
        )
    cluster.wait_until_ready()
    assert (cluster.data / "postmaster.pid").read_text().startswith("1\n")
    parent = cluster.postmaster.pid
    return int(Path(f"/proc/{parent}/task/{parent}/children").read_text())


def stop_process_one(cluster, postmaster):
    os.kill(postmaster, signal.SIGINT)
    assert cluster.postmaster.wait() == 0
    assert "abnormal database system shutdown" not in cluster.log()


def test_a_postmaster_that_is_process_one_sees_no_crash(recovery):
    timed_out, killed = recovery.archive.segments[3:5]
    recovery.script(
        f'if [ "$1" = {timed_out} ] && first_time $kind; then sleep 600 | cat | cat; fi\n'
        f'if [ "$1" = {killed} ] && first_time k; then sleep 600 | {{ kill -KILL 0; }}; fi\n'
        # Past the end of the archive, fetches are still running when recovery ends.
        f'if ahead && [ "$1" \\> {recovery.archive.segments[-1]} ] && ! first_time end; then\n'
        "  sleep 600 | cat\nfi"
    )
    postmaster = start_as_process_one(recovery.configure("--timeout=1").cluster)
    assert recovery.promoted_digest() == recovery.archive.digest
    recovery.wait_until_tidy()
    assert recovery.cluster.connect().rows(DIGEST) == recovery.archive.digest
    assert "terminating any other active server processes" not in recovery.cluster.log()
    assert recovery.hits() > 0
    stop_process_one(recovery.cluster, postmaster)


def test_a_postmaster_that_is_process_one_shuts_down_cleanly(recovery):
    name = recovery.archive.segments[3]
    recovery.script(
        f'if [ "$1" = {name} ]; then ahead && exit 1; touch "$work/hanging"; sleep 600 | cat; fi'
    )
    # Without exec, some shells stay between the server and us, and die by the signal.
    recovery.program = f"exec {recovery.program}"
    postmaster = start_as_process_one(recovery.configure().cluster)
    wait_for((recovery.work / "hanging").exists, "the fetch to hang")
    stop_process_one(recovery.cluster, postmaster)
