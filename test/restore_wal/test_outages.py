"""A standby starts, streams and is promoted although its archive fails or hangs."""

import os

import pytest
from restore_wal.archives import ABSENT, DIGEST, Recovery, make_archive, make_timelines

from harness.session import wait_for

STRICT = "--absent-exit-codes=1"
GATE = 'until [ -e "$work/open" ] || [ ! -d "$work" ]; do sleep 0.02; done'


@pytest.mark.parametrize("failure", ["exit 7", "sleep 600"])
@pytest.mark.parametrize("signals", ["standby", "standby recovery", "removed by hand"])
def test_a_standby_is_promoted_whatever_its_signal_files(recovery, signals, failure):
    recovery.script(failure).configure(f"{STRICT} --timeout=1", signal="standby")
    if "recovery" in signals:
        recovery.touch("recovery.signal")
    session = recovery.cluster.start().connect()
    if signals == "removed by hand":
        (recovery.cluster.data / "standby.signal").unlink()
        assert (
            recovery.request(recovery.archive.segments[1], f"{STRICT} --timeout=1").returncode
            == ABSENT
        )
    else:
        assert session.value("SELECT pg_promote()")
        assert "Recovery has already ended" in recovery.cluster.log()


def test_both_signal_files_on_a_later_timeline(new_cluster):
    recovery = Recovery(new_cluster.empty(), make_timelines(new_cluster))
    recovery.configure(STRICT, signal="standby").touch("recovery.signal")
    session = recovery.cluster.start().connect()
    last = max(recovery.archive.directory.glob("00000003????????????????")).name
    wait_for(lambda: f'restored log file "{last}"' in recovery.cluster.log(), "the last segment")
    recovery.script("exit 7")
    assert session.value("SELECT pg_promote()")
    assert session.rows(DIGEST) == recovery.archive.digest
    assert 'could not fetch "00000003.history"' in recovery.cluster.log()
    recovery.wait_until_tidy()


def test_a_segment_left_by_an_earlier_promotion_does_not_pass_for_the_end_of_recovery(recovery):
    left = recovery.touch("pg_wal/000000050000000000000009")
    os.utime(left, (0, 0))
    recovery.script('case "$1" in *.history) exit 7;; esac')
    assert "00000002.history" in recovery.run_until_it_stops(f"{STRICT} --retries=0")


@pytest.mark.parametrize("failure", ["exit 7", "kill -KILL $$"])
def test_a_request_to_promote_does_not_end_a_point_in_time_recovery_at_a_failure(recovery, failure):
    """The server would replay all of the archive before it promotes."""
    name = recovery.archive.segments[5]
    recovery.script(f"if [ $1 = {name} ]; then {GATE}; {failure}; fi")
    session = recovery.configure(f"{STRICT} --retries=0 --jobs=0").cluster.start().connect()
    wait_for(lambda: name in recovery.calls("direct"), "the fetch")
    session.run("SELECT pg_promote(false)")
    (recovery.work / "open").touch()
    wait_for(lambda: not recovery.cluster.running() or recovery.promoted(), "the server to stop")
    assert not recovery.promoted()
    assert recovery.script("").run(STRICT) == recovery.archive.digest


def test_a_promotion_waits_for_an_archive_that_is_slow_after_a_hang(recovery):
    """The request to promote arrives during an attempt that is being cut short."""
    name = recovery.archive.segments[3]
    promote = f"{recovery.cluster.installation.bindir}/pg_ctl promote -W -s -D ."
    # The standby finds the archive empty from here on, and then looks for a new timeline.
    recovery.script(
        f"[ $1 = {name} ] && first_time miss && exit 1\n"
        'if [ -d "$work/once-miss" ] && first_time hang; then sleep 600; fi\n'
        f"if [ $1 = {name} ]; then [ -e promote ] || {promote}; sleep 1; fi"
    )
    recovery.configure(
        f"{STRICT} --timeout=4 --jobs=0 --retries=0", signal="standby"
    ).cluster.start()
    assert recovery.promoted_digest() == recovery.archive.digest


def test_a_standby_that_is_back_from_streaming_waits_for_a_slow_archive(recovery):
    """A streaming standby takes the request to promote before it tries the archive once more."""
    first, second = recovery.idle_standby().archive.segments[3:5]
    options = f"{STRICT} --timeout=4 --jobs=0 --retries=0"
    assert recovery.script("sleep 600").request(first, options).returncode == ABSENT
    recovery.script("sleep 1")
    probe = recovery.request("00000002.history", options, path="pg_wal/RECOVERYHISTORY")
    assert "still hangs" in probe.stderr
    recovery.serves(second, options)


def test_a_promotion_meets_a_hanging_archive_once(new_cluster):
    primary = new_cluster({"wal_keep_size": "1GB"}, initdb=["--wal-segsize=1"], start=False)
    recovery = Recovery(new_cluster.empty(), make_archive(primary, segments=2))
    standby = recovery.configure(f"{STRICT} --timeout=2 --retries=0", signal="standby").cluster
    standby.configure({"primary_conninfo": f"host={primary.directory} user=postgres"})
    session = primary.start().connect()
    session.run("INSERT INTO t VALUES (-1, 'streamed')")
    standby.start().wait_for_replay(primary)

    recovery.script("sleep 600")
    assert standby.connect().value("SELECT pg_promote()")
    assert standby.log().count("did not finish in 2 s") == 1
    assert recovery.promoted_digest() == session.rows(DIGEST)


@pytest.mark.parametrize("failure", ["exit 7", "sleep 600"])
def test_a_restart_meets_the_outage_once(new_cluster, failure):
    """The standby has many segments of its own to replay, and asks the archive for each."""
    primary = new_cluster({"wal_keep_size": "1GB"}, initdb=["--wal-segsize=1"], start=False)
    recovery = Recovery(new_cluster.empty(), make_archive(primary, segments=8))
    standby = recovery.configure(f"{STRICT} --timeout=3", signal="standby").cluster
    standby.configure({"primary_conninfo": f"host={primary.directory} user=postgres"})
    primary.start()
    standby.start().wait_for_replay(primary)
    standby.stop("immediate")
    (recovery.work / "calls").unlink()
    primary.connect().run("INSERT INTO t VALUES (-1, 'streamed')")

    recovery.script(failure).cluster.start().wait_for_replay(primary)
    first, *later = [name for name in recovery.calls("direct") if name.endswith(".history")]
    assert len(later) == (2 if failure == "exit 7" else 1)
    assert not set(recovery.calls("direct")) & set(recovery.archive.segments)
    if failure == "sleep 600":
        log = standby.log()
        assert log.index(f'still waiting for "{first}"') < log.index("did not finish")
        assert log.count("did not finish in 3 s") == 2  # The first request, and its retry.
        assert "still hangs: the command did not finish in 0.3 s" in log


@pytest.mark.parametrize("timeline", ["latest", "3"])
def test_a_restart_on_a_later_timeline_meets_a_hang_once(new_cluster, timeline):
    recovery = Recovery(new_cluster.empty(), make_timelines(new_cluster))
    standby = recovery.configure(f"{STRICT} --timeout=2 --retries=0", signal="standby").cluster
    standby.configure({"recovery_target_timeline": timeline}).start()
    wait_for(lambda: "waiting for WAL to become available" in standby.log(), "the archive's end")
    standby.stop()

    recovery.script("sleep 600").cluster.start()
    until_ready = standby.log().rpartition("ready to accept read-only")[0]
    assert until_ready.count("did not finish in 2 s") == 1
    assert standby.connect().value("SELECT pg_promote()")
    assert standby.log().count("did not finish in 2 s") <= 3
    assert recovery.promoted_digest() == recovery.archive.digest


def test_a_hanging_job_and_the_request_share_one_timeout(recovery):
    first, second = recovery.idle_standby().archive.segments[:2]
    recovery.script(f"[ $1 = {second} ] && sleep 600").serves(first, "--timeout=2")
    result = recovery.request(second, "--timeout=2")
    assert (result.returncode, "did not finish" in result.stderr) == (ABSENT, True)
    assert recovery.calls("direct").count(second) <= 2
    assert "still hangs" in recovery.request(second, "--timeout=2").stderr


def test_an_outage_is_over_with_the_first_answer(recovery):
    first, second, third = recovery.idle_standby().archive.segments[3:6]
    options = f"{STRICT} --jobs=0"
    recovery.script("exit 7")
    assert [recovery.request(first, options).returncode for _ in range(2)] == [ABSENT, ABSENT]
    assert recovery.calls("direct") == [first] * 4
    recovery.script("").serves(second, options)
    recovery.script("first_time x && exit 7").serves(third, options)


def test_in_an_outage_an_unfinished_copy_of_its_own_does_not_keep_it_from_the_archive(recovery):
    name = recovery.idle_standby().archive.self_contained()
    whole = (recovery.archive.directory / name).read_bytes()
    (recovery.cluster.data / "pg_wal" / name).write_bytes(whole[:200_000].ljust(len(whole), b"\0"))
    assert recovery.script("exit 7").request(name, STRICT).returncode == ABSENT
    recovery.script("").serves(name, STRICT)


def test_a_point_in_time_recovery_logs_its_wait(recovery):
    name = recovery.archive.segments[3]
    recovery.script(f"[ $1 = {name} ] && {GATE}").configure().cluster.start()
    wait_for(lambda: f'still waiting for "{name}"' in recovery.cluster.log(), "the message")
    (recovery.work / "open").touch()
    assert recovery.promoted_digest() == recovery.archive.digest


@pytest.mark.parametrize("failure", ["exit 7", 'head -c 9000 "$archive/$1" >"$2"; exit 1'])
def test_a_whole_copy_in_pg_wal_stands_in_for_one_that_the_archive_has_lost(recovery, failure):
    name = recovery.archive.segments[5]
    recovery.cluster.run("/bin/cp", recovery.archive.directory / name, "data/pg_wal")
    recovery.script(f"if [ $1 = {name} ]; then {failure}; fi")
    assert recovery.run(f"{STRICT} --retries=0") == recovery.archive.digest
    assert f'restored log file "{name}"' not in recovery.cluster.log()


def test_a_standby_is_known_by_an_absolute_path_too(recovery):
    path = recovery.idle_standby().cluster.data / "pg_wal/RECOVERYXLOG"
    result = recovery.script("exit 7").request(recovery.archive.segments[3], STRICT, path=path)
    assert (result.returncode, "The standby is told" in result.stderr) == (ABSENT, True)
