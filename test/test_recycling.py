"""No test inherits anything from the cluster whose files it takes over."""

import os
import shutil
import signal
import subprocess

import pytest

from harness.recycling import RecyclingCluster, discard_spares

UNTOUCHED = "base/4/1255"  # pg_proc of template0.


@pytest.fixture
def source(new_cluster):
    cluster = new_cluster(start=False)
    discard_spares()
    return cluster


def identity(file):
    """A new file may get the number of a deleted one, but not the time of its creation."""
    return file.stat().st_ino, file.stat().st_ctime_ns


def assert_same(left, right):
    def attributes(directory):
        command = ["find", directory, "-printf", r"%P %y %m %U %G\n"]
        return sorted(subprocess.check_output(command).splitlines())

    assert attributes(left) == attributes(right)
    subprocess.run(["diff", "--recursive", "--brief", left, right], check=True)


def test_a_used_copy_becomes_a_faithful_one(source):
    with RecyclingCluster(source.installation).copy_from(source.data) as used:
        session = used.start().connect()
        session.run("CREATE TABLE t AS SELECT 1", "CREATE DATABASE d", "VACUUM FULL pg_am")
        used.stop()
        with (used.data / "base/4/1247").open("r+b") as file:
            file.write(b"damage")
        (used.data / "base/4/1249").chmod(0o400)
        (used.data / "base/4/1259").unlink()
        (used.data / "base/4/1259").symlink_to("1255")
        shutil.rmtree(used.data / "base/1")
        before = identity(used.data / UNTOUCHED)

    with RecyclingCluster(source.installation).copy_from(source.data) as copy:
        assert identity(copy.data / UNTOUCHED) == before
        assert_same(source.data, copy.data)


def test_a_source_that_has_changed_is_copied_anew(source):
    RecyclingCluster(source.installation).copy_from(source.data).remove()
    source.start().connect().run("CREATE TABLE t AS SELECT 1")
    source.stop()
    with RecyclingCluster(source.installation).copy_from(source.data) as copy:
        assert_same(source.data, copy.data)


def test_the_files_of_a_killed_server_are_not_used_again(source):
    with RecyclingCluster(source.installation).copy_from(source.data) as killed:
        before = identity(killed.data / UNTOUCHED)
        os.kill(killed.start().postmaster.pid, signal.SIGKILL)
        killed.postmaster.wait()
    with RecyclingCluster(source.installation).copy_from(source.data) as copy:
        assert identity(copy.data / UNTOUCHED) != before
