"""The machine under the server: its page cache, and a model of its flush latency."""

import functools
import os
import platform
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from harness.cluster import Cluster
from harness.installation import exclusively, state_directory


def _proc(name: str, pattern: str) -> str:
    file = Path("/proc", name)
    found = re.search(pattern, file.read_text()) if file.exists() else None
    return found[1] if found else ""


def describe() -> dict[str, object]:
    return {
        "cpu": _proc("cpuinfo", r"model name\s*: (.*)") or platform.processor(),
        "cores": os.cpu_count(),
        "memory_gb": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
    }


def reclaimed_pages() -> int:
    """How many pages the kernel has taken out of the page cache since it started."""
    return int(_proc("vmstat", r"pgsteal_file (\d+)") or 0)


def kilobytes_read_from_disk() -> int:
    return int(_proc("vmstat", r"pgpgin (\d+)") or 0)


def make_warm(files: Iterable[Path]) -> None:
    """Pages that were read twice are the last that the kernel gives up."""
    chunk = bytearray(2**20)
    for file in list(files) * 2:
        with file.open("rb", buffering=0) as opened:
            while opened.readinto(chunk):
                pass


def make_cold(files: Iterable[Path]) -> None:
    for file in files:
        if file.is_file():
            with file.open("rb") as opened:
                os.fsync(opened.fileno())  # Dirty pages would stay.
                os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@functools.cache
def _flush_shim() -> Path:
    library = state_directory() / "slow_flush.so"
    source = Path(__file__).with_name("slow_flush.c")
    with exclusively("build"):
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return library


def set_flush_latency(cluster: Cluster, milliseconds: float) -> None:
    """From its next start, each fsync of the cluster takes this much longer."""
    cluster.environment["LD_PRELOAD"] = str(_flush_shim())
    cluster.environment["SLOW_FLUSH_MICROSECONDS"] = str(round(milliseconds * 1000))
