"""The least time that a vacuum's input and output could take on this machine."""

import functools
import os
import time
from dataclasses import dataclass

from bench.measure import Sample
from harness.installation import scratch_directory

MEGABYTE = 2**20
SEGMENT_MEGABYTES = 16
PROBE_MEGABYTES = 256
PAGE_BYTES = 8192
PAGES_PER_MEGABYTE = MEGABYTE // PAGE_BYTES


@dataclass(frozen=True)
class Speeds:
    """Seconds for one megabyte."""

    read: float  # from the kernel's cache
    write: float  # into the kernel's cache, page by page
    log: float  # written and flushed, segment by segment


def _timed_pass(file: int, reading: bool, size: int, flushing: bool = False) -> float:
    block = bytearray(os.urandom(size))
    started = time.perf_counter()
    for position in range(0, PROBE_MEGABYTES * MEGABYTE, size):
        (os.preadv if reading else os.pwritev)(file, [block], position)
        if flushing and (position + size) % (SEGMENT_MEGABYTES * MEGABYTE) == 0:
            os.fdatasync(file)
    seconds = time.perf_counter() - started
    os.fdatasync(file)
    return seconds / PROBE_MEGABYTES


@functools.cache
def speeds() -> Speeds:
    directory = scratch_directory()
    path = directory / "probe"
    try:
        with path.open("w+b") as opened:
            file = opened.fileno()
            _timed_pass(file, False, MEGABYTE)
            return Speeds(
                read=min(_timed_pass(file, True, 16 * PAGE_BYTES) for _ in range(2)),
                write=min(_timed_pass(file, False, PAGE_BYTES) for _ in range(2)),
                log=min(_timed_pass(file, False, MEGABYTE, flushing=True) for _ in range(3)),
            )
    finally:
        path.unlink()
        directory.rmdir()


def seconds_per_wal_megabyte(flush_ms: float) -> float:
    return speeds().log + flush_ms / 1000 / SEGMENT_MEGABYTES


def seconds(ours: Sample, flush_ms: float) -> float:
    """Each needed page read once and each changed one written once, beside one stream of WAL."""
    speed = speeds()
    read = (ours["reads"] - ours["deferred"]) / PAGES_PER_MEGABYTE * speed.read
    written = ours["dirtied"] / PAGES_PER_MEGABYTE * speed.write
    logged = ours["wal_mb"] * seconds_per_wal_megabyte(flush_ms)
    return max(logged, (max(read, 0) + written + logged) / (os.cpu_count() or 1))
