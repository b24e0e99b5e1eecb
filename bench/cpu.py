"""The CPU time of a server's processes, read from outside."""

import ctypes
import os
import time
from pathlib import Path

from harness.cluster import Cluster

LIBC = ctypes.CDLL(None)

# In /proc/PID/stat, counted from the field after the program's name.
TICKS_OF_REAPED_CHILDREN = slice(13, 15)


def of_process(pid: int) -> float | None:
    """None once the process is gone. This clock is exact, whereas /proc counts in ticks."""
    clock = ctypes.c_int()
    if LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        return None
    try:
        return time.clock_gettime(clock.value)
    except OSError:
        return None


def _of_reaped_children(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[TICKS_OF_REAPED_CHILDREN])) / os.sysconf("SC_CLK_TCK")


def of_server(cluster: Cluster) -> float:
    """Of all its processes so far, also those that have exited."""
    assert cluster.postmaster is not None
    pid = cluster.postmaster.pid
    children = Path(f"/proc/{pid}/task/{pid}/children")
    while True:
        living = children.read_text()
        clocks = [of_process(each) or 0 for each in [pid, *map(int, living.split())]]
        total = sum(clocks) + _of_reaped_children(pid)
        # A child that was reaped meanwhile may have been counted twice.
        if children.read_text() == living:
            return total
