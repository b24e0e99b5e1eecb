"""WAL that changes known pages, and a replay of it that can be held still."""

import contextlib
import ctypes
import fcntl
import mmap
import re
import signal
import subprocess

import pytest

from harness.machine import make_cold
from harness.session import wait_for

PAGES = 1500
BLOCK = 8192
DIGEST = "SELECT count(*), sum(n::bigint * (id + 1)) FROM t"
PREFETCH = {"shared_preload_libraries": "pg_upkeep", "pg_upkeep.prefetch": "on"}
PRIMARY = {
    "full_page_writes": "off",
    "wal_keep_size": "1GB",
    "checkpoint_timeout": "1d",
    "max_wal_size": "10GB",
    "bgwriter_lru_maxpages": 0,
}
SKIPS = ("image", "new", "repeated", "cached", "missing", "late")


def cached_blocks(file):
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, flags=mmap.MAP_PRIVATE) as mapped:
        flags = ctypes.create_string_buffer(-(-len(mapped) // mmap.PAGESIZE))
        start = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(mapped)))
        assert ctypes.CDLL(None).mincore(start, ctypes.c_size_t(len(mapped)), flags) == 0
        pages = flags.raw
        return {b for b in range(len(mapped) // BLOCK) if pages[b * BLOCK // mmap.PAGESIZE] & 1}


def evict(file):
    make_cold([file])
    if cached_blocks(file):
        pytest.skip("this file system keeps files in memory")


def wait_until_cached(file, blocks):
    wait_for(lambda: set(blocks) <= cached_blocks(file), "the blocks to be read ahead")


def status(session):
    cursor = session.connection.execute("SELECT * FROM upkeep.prefetch")
    (row,) = cursor.fetchall()
    return dict(zip((column.name for column in cursor.description), row, strict=True))


def wait_for_state(session, state):
    return wait_for(lambda: (now := status(session))["state"] == state and now, f'"{state}"')


def summary(cluster):
    """The figures of the last line that the worker has logged."""
    pattern = r"prefetch: (\d+) blocks seen, (\d+) requested in (\d+) reads.*\n.*skipped: (.*)\."
    *counts, skips = wait_for(lambda: re.findall(pattern, cluster.log()), "the summary")[-1]
    figures = dict(zip(("seen", "requested", "reads"), map(int, counts), strict=True))
    figures |= {name: int(count) for count, name in map(str.split, skips.split(", "))}
    assert figures["seen"] == figures["requested"] + sum(figures[name] for name in SKIPS)
    return figures


class Scenario:
    """A primary whose table t has row N on page N, and a backup from before any change."""

    def __init__(self, new_cluster, settings=(), prepare=None):
        self.new_cluster = new_cluster
        self.primary = new_cluster(PRIMARY | dict(settings), initdb=["--wal-segsize=1"])
        session = self.primary.connect()
        session.run(
            "CREATE EXTENSION pg_upkeep",
            "CREATE TABLE gate AS SELECT 0 AS n",
            "CREATE TABLE t (id int, n int, pad text) WITH (fillfactor = 10)",
            f"INSERT INTO t SELECT i, 0, repeat('x', 500) FROM generate_series(0, {PAGES - 1}) i",
        )
        if prepare:
            prepare(self.primary, session)
        session.run("VACUUM FREEZE")
        self.table = session.value("SELECT pg_relation_filepath('t')")
        self.gate = session.value("SELECT pg_relation_filepath('gate')")
        self.primary.stop()
        self.backup = self.primary.directory / "backup"
        subprocess.run(["cp", "-a", self.primary.data, self.backup], check=True)
        self.session = self.primary.start().connect()

    def pass_gate(self):
        """Log the record at which `holding` stops replay."""
        self.session.run("UPDATE gate SET n = n + 1")

    def update(self, blocks):
        self.session.run(f"UPDATE t SET n = n + 1 WHERE id = ANY ('{{{str(list(blocks))[1:-1]}}}')")

    def fill_wal(self, megabytes):
        self.session.run(
            "SELECT pg_logical_emit_message(false, '', repeat('x', 65536))"
            f" FROM generate_series(1, {megabytes * 16})"
        )

    def crash(self, settings=()):
        """Return the primary, crashed, with the prefetcher on and the table out of the cache."""
        self.digest = self.session.rows(DIGEST)
        self.primary.stop("immediate")
        evict(self.primary.data / self.table)
        return self.primary.configure(PREFETCH | dict(settings))

    def replica(self, settings=(), signal="standby"):
        """A copy of the backup that is ready to start in the same condition."""
        replica = self.new_cluster.empty().copy_from(self.backup)
        (replica.data / f"{signal}.signal").touch()
        source = {"primary_conninfo": f"host={self.primary.directory} user=postgres"}
        evict(replica.data / self.table)
        return replica.configure(PREFETCH | source | dict(settings))

    @contextlib.contextmanager
    def holding(self, cluster):
        """A lease on the gate's file makes replay wait where it opens that file."""
        with (cluster.data / self.gate).open("rb") as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # The usual signal would end us.
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            yield lambda: wait_for(
                lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) == fcntl.F_UNLCK, "replay at the gate"
            )
            # This fails if the kernel has tired of the lease, and let replay do the reading.
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)

    def check(self, standby):
        standby.wait_for_replay(self.primary)
        assert standby.connect().rows(DIGEST) == self.session.rows(DIGEST)
