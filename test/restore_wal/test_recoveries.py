"""Whole recoveries through the wrapper, with no extension loaded."""

import gzip

import pytest
from restore_wal.archives import (
    DIGEST,
    Recovery,
    finish_segment,
    make_archive,
    make_timelines,
    new_directory,
)

from harness import pgbackrest


def test_cp(recovery):
    archive = recovery.archive
    assert recovery.run(command=f"cp {archive.directory}/%f %p") == archive.digest
    assert recovery.hits() == len(archive.segments) - 1
    assert "pg_upkeep: warning" not in recovery.cluster.log()
    recovery.wait_until_tidy()


def test_gzip_pipeline(recovery):
    packed = new_directory(recovery.work / "packed")
    for file in recovery.archive.directory.iterdir():
        (packed / f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes(), 1))
    assert recovery.run(command=f"cat {packed}/%f.gz | gunzip > %p") == recovery.archive.digest
    assert recovery.hits() == len(recovery.archive.segments) - 1


@pytest.mark.skipif(not pgbackrest.PROGRAM, reason="pgbackrest is not installed")
def test_pgbackrest(new_cluster):
    recovery = Recovery(new_cluster.empty(), make_archive(new_cluster(start=False), segments=3))
    segments = [recovery.archive.directory / name for name in recovery.archive.segments]
    command = pgbackrest.Repository(recovery.cluster, segments).restore_command()
    assert recovery.run("--absent-exit-codes=1", command) == recovery.archive.digest
    assert recovery.hits() == len(segments) - 1


def test_a_target_in_the_middle_is_met_exactly(new_cluster, recovery):
    middle = recovery.archive.segments[8]
    target = {"recovery_target_lsn": f"0/{int(middle[-8:], 16) * 2**20 + 5000:X}"}
    target["recovery_target_action"] = "promote"
    recovery.cluster.configure(target)
    assert recovery.run() == recover_with_cp(new_cluster, recovery.archive, target)[0]
    assert recovery.promoted_digest() != recovery.archive.digest
    recovery.wait_until_tidy()


def recover_with_cp(new_cluster, archive, settings=()):
    plain = Recovery(new_cluster.empty(), archive).configure()
    plain.cluster.configure({"restore_command": f"cp {archive.directory}/%f %p"} | dict(settings))
    plain.cluster.start()
    return plain.promoted_digest(), plain.cluster


def newest_history(cluster):
    return max((cluster.data / "pg_wal").glob("*.history"))


def test_three_timelines_end_where_plain_cp_does(new_cluster):
    archive = make_timelines(new_cluster)
    digest, plain = recover_with_cp(new_cluster, archive)
    recovery = Recovery(new_cluster.empty(), archive)

    assert recovery.run() == digest == archive.digest
    ours, theirs = newest_history(recovery.cluster), newest_history(plain)
    assert (ours.name, ours.read_text()) == ("00000004.history", theirs.read_text())
    assert "00000003.history" in recovery.calls("direct")
    assert not [name for name in recovery.calls("ahead") if "history" in name]
    for timeline in "123":
        assert f'took "0000000{timeline}' in recovery.cluster.log()
    assert "pg_upkeep: warning" not in recovery.cluster.log()


@pytest.mark.parametrize("megabytes", [1, 64])
def test_segment_sizes_and_names_across_4_gb(new_cluster, megabytes):
    cluster = new_cluster(initdb=[f"--wal-segsize={megabytes}"], start=False)
    last = 4096 // megabytes - 1
    cluster.run("pg_resetwal", "-l", f"0000000100000000{last - 1:08X}", cluster.data)
    recovery = Recovery(new_cluster.empty(), make_archive(cluster, segments=3))

    assert recovery.run() == recovery.archive.digest
    for name in (f"0000000100000000{last:08X}", "000000010000000100000000"):
        assert f'took "{name}" from the spool' in recovery.cluster.log()


def test_pg_rewind_reads_backwards_without_fetching_ahead(new_cluster):
    settings = {"wal_keep_size": "1GB", "checkpoint_timeout": "1d"}
    old = new_cluster(settings, initdb=["--wal-segsize=1"], start=False)
    archive = make_archive(old, segments=1)
    session = old.start().connect()
    new = new_cluster.standby(old, {"archive_mode": "off"})
    session.run("UPDATE t SET body = body || 'shared'", "UPDATE t SET body = body || 'too'")
    new.wait_for_replay(old)
    assert new.connect().value("SELECT pg_promote()")
    new.connect().run("DELETE FROM t WHERE id % 2 = 0", "CHECKPOINT")
    session.run("UPDATE t SET body = 'diverged'")
    finish_segment(session)
    old.stop()

    archive.backup = old.data
    recovery = Recovery(new_cluster.empty(), archive).configure()
    target = recovery.cluster
    (target.data / "recovery.signal").unlink()
    for name in (file.name for file in archive.directory.iterdir()):
        (target.data / "pg_wal" / name).unlink(missing_ok=True)
    source = f"--source-server=host={new.directory} user=postgres"
    target.run("pg_rewind", "-D", target.data, source, "--restore-target-wal", "-R", "--no-sync")

    direct = recovery.calls("direct")
    assert direct != sorted(direct)
    assert recovery.calls("ahead") == []
    assert not recovery.spool.exists()
    target.start().wait_for_replay(new)
    assert target.connect().rows(DIGEST) == new.connect().rows(DIGEST)
