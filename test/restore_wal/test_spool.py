"""What is fetched ahead, in which order, and for how long it is kept."""

import stat

from restore_wal.archives import ABSENT, DIGEST, Recovery, finish_segment, make_archive

from harness.session import wait_for

GATE = 'until [ -e "$work/open" ] || [ ! -d "$work" ]; do sleep 0.02; done'


def test_a_miss_is_never_cached(recovery):
    first, late, third = recovery.archive.segments[:3]
    recovery.script(f'[ ! "$1" \\< {late} ] && exit 1').idle_standby().serves(first)
    wait_for(lambda: late in recovery.calls("ahead"), "the fetch ahead")
    assert [recovery.request(late).returncode for _ in range(2)] == [ABSENT, ABSENT]
    assert recovery.calls("direct").count(late) == 2
    assert recovery.calls("ahead") == [late]

    assert not recovery.script("").serves(late)
    assert recovery.serves(third)


def test_a_segment_is_served_again_after_the_next_was_missing(recovery):
    before, last = recovery.archive.segments[-2:]
    recovery.idle_standby().serves(before)
    assert recovery.serves(last)
    assert recovery.request(f"{int(last, 16) + 1:024X}").returncode == ABSENT
    recovery.serves(last)
    recovery.serves(before)


def test_a_standby_goes_on_to_streaming_and_the_fetcher_leaves(new_cluster):
    primary = new_cluster({"wal_keep_size": "1GB"}, initdb=["--wal-segsize=1"], start=False)
    recovery = Recovery(new_cluster.empty(), make_archive(primary, segments=8))
    # The gap leaves later segments in the spool, which the standby never asks for.
    recovery.script(f'[ "$1" = {recovery.archive.segments[4]} ] && exit 1')
    primary.start()
    standby = recovery.configure(signal="standby").cluster
    standby.configure({"primary_conninfo": f"host={primary.directory} user=postgres"}).start()
    standby.wait_for_replay(primary)
    assert recovery.hits() > 0
    recovery.wait_until_tidy()
    assert standby.connect().value("SELECT status FROM pg_stat_wal_receiver") == "streaming"


def test_jobs_run_together_and_the_segment_asked_for_goes_first(recovery):
    segments = recovery.archive.segments
    recovery.script(f'if ahead && [ "$1" != {segments[1]} ]; then {GATE}; fi')
    recovery.idle_standby().serves(segments[0], "-j3")
    wait_for(lambda: len(recovery.calls("ahead")) == 4, "three waiting jobs")

    assert recovery.serves(segments[1], "-j3")
    assert sorted(recovery.calls("ahead")) == segments[1:5]
    # Every job is stuck, and this one is far down the queue.
    assert not recovery.serves(segments[10], "-j3")
    (recovery.work / "open").touch()
    assert recovery.serves(segments[11], "-j3")
    assert segments[10] not in recovery.calls("ahead")


def test_a_recovery_fetches_ahead_beside_its_first_segment(recovery):
    recovery.script(f'case "$1" in *.history) ;; *) {GATE};; esac')
    recovery.configure("-j3").cluster.start(wait=False)
    wait_for(lambda: len(recovery.calls("ahead")) == 3, "three jobs")
    assert sorted(recovery.calls("ahead")) == recovery.archive.segments[1:4]
    (recovery.work / "open").touch()
    recovery.cluster.wait_until_ready()
    assert recovery.promoted_digest() == recovery.archive.digest


def test_a_standby_that_finds_nothing_starts_no_fetcher(recovery):
    recovery.script("exit 1").idle_standby()
    assert recovery.request(recovery.archive.segments[0]).returncode == ABSENT
    assert not recovery.spool.exists()
    assert not recovery.calls("ahead")


def test_a_hit_runs_no_command_and_nothing_is_fetched_twice(recovery):
    segments = recovery.archive.segments
    recovery.idle_standby().serves(segments[0])
    assert all(recovery.serves(name) for name in segments[1:])
    assert recovery.calls("direct") == segments[:1]
    assert sorted(set(recovery.calls("ahead"))) == sorted(recovery.calls("ahead"))


def test_the_spool_is_bounded_private_and_not_backed_up(recovery):
    segments = recovery.archive.segments
    recovery.idle_standby()
    for start in (0, 1, 8, 2):
        recovery.serves(segments[start], "--spool-size=3")
        window = segments[start + 1 : start + 4]
        wait_for(lambda window=window: recovery.spooled() == window, "the window")
    assert set(recovery.calls("ahead")) == {*segments[1:6], *segments[9:12]}
    assert stat.S_IMODE(recovery.spool.stat().st_mode) == 0o700

    backup = recovery.cluster.directory / "copy"
    recovery.cluster.run("pg_basebackup", "-D", backup, "-X", "none", "-c", "fast", "--no-sync")
    assert (backup / "pg_wal").is_dir()
    assert not list(backup.rglob(recovery.spool.name)) + list(backup.rglob(segments[3]))


def test_without_jobs_nothing_is_fetched_ahead(recovery):
    assert recovery.run("--jobs=0") == recovery.archive.digest
    assert recovery.calls("ahead") == []


def test_the_spool_survives_restartpoints_and_its_jobs_see_the_newest(new_cluster):
    primary = new_cluster(initdb=["--wal-segsize=1"], start=False)
    archive = make_archive(primary, segments=1)
    session = primary.start().connect()
    for _ in range(8):
        session.run("CHECKPOINT", "UPDATE t SET body = 'again' WHERE id = 1")
        finish_segment(session)
    segments = sorted(file.name for file in archive.directory.iterdir())

    # Replay is held at two segments, so that a restartpoint falls before each.
    recovery = Recovery(new_cluster.empty(), archive)
    held = [segments[-6], segments[-4]]
    gate = GATE.replace("open", "open-$1")
    recovery.script(f'echo $3 >>"$work/$kind"; case $1 in {"|".join(held)}) {gate};; esac')
    recovery.configure("--spool-size=2", f"{recovery.command} %r").cluster.start()
    standby = recovery.cluster.connect()
    for name in held:
        before = segments[segments.index(name) - 1]
        wait_for(lambda n=before: f'restored log file "{n}"' in recovery.cluster.log(), "replay")
        standby.run("CHECKPOINT")
        (recovery.work / f"open-{name}").touch()
    assert recovery.promoted_digest() == session.rows(DIGEST)
    assert recovery.hits() == len(segments) - 1
    assert len(set((recovery.work / "ahead").read_text().split())) >= 3


def test_a_later_segments_name_in_the_command_is_not_taken_for_the_restartpoint(recovery):
    segments = recovery.archive.segments
    recovery.idle_standby().serves(segments[0], command=f"{recovery.command} {segments[9]}")
    assert recovery.serves(segments[1], command=f"{recovery.command} {segments[9]}")
    assert not recovery.serves(segments[2], command=f"{recovery.command} {segments[8]}")


def test_the_spool_is_as_open_to_the_group_as_the_cluster(recovery):
    recovery.cluster.data.chmod(0o750)
    recovery.script(
        f"[ $1 = {recovery.archive.segments[3]} ] && {GATE}"
    ).configure().cluster.start()
    wait_for(recovery.spooled, "the spool")
    assert stat.S_IMODE(recovery.spool.stat().st_mode) == 0o750
