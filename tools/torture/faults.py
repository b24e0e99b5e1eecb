"""Brings a vacuum to a chosen point, and lets something happen to it there."""

import contextlib
import os
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from pathlib import Path
from subprocess import Popen

import psycopg

from harness.cluster import Cluster
from tools.torture.actor import DISK_FULL, is_disconnection
from tools.torture.disk import Disk
from tools.torture.schema import Table
from tools.torture.vacuums import POINTS, WORKER_POINTS, Vacuums

CANCELLED, TERMINATED, WORKER_DID_NOT_START = "57014", "57P01", "55000"
ATTEMPTS_AT_A_POINT = 4

# Gates stand where no buffer is locked. This stands for everywhere else.
ANYWHERE = "anywhere"


def process_tree(root: int) -> list[int]:
    """The descendants of a process."""
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            parents[int(status.parent.name)] = int(status.read_text().rpartition(")")[2].split()[1])
    family = [root]
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
    return family[1:]


def send(number: signal.Signals, processes: Sequence[int]) -> None:
    for pid in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def kill_all(postmaster: Popen[bytes]) -> None:
    """At one instant. The postmaster, which writes no data, is left to clear up and exit."""
    postmaster.send_signal(signal.SIGSTOP)
    processes = process_tree(postmaster.pid)
    send(signal.SIGSTOP, processes)
    send(signal.SIGKILL, processes)
    postmaster.send_signal(signal.SIGCONT)


class Faults:
    """Each public method is one fault, and returns only after it has happened."""

    def __init__(
        self,
        cluster: Cluster,
        disk: Disk,
        vacuums: Vacuums,
        tables: Sequence[Table],
        cue: Callable[[], None],
    ) -> None:
        assert cluster.postmaster is not None
        self.postmaster = cluster.postmaster
        self.disk, self.vacuums, self.tables, self.cue = disk, vacuums, tables, cue
        self.chance, self.tally, self.control = vacuums.chance, vacuums.tally, vacuums.control

    def _attempt(self, point: str, only_workers: bool, **forced: object) -> int | None:
        vacuums = self.vacuums
        table = self.chance.choice(self.tables)
        if point == "truncate":
            forced |= {"TRUNCATE": True, "INDEX_CLEANUP": "on"}
        if only_workers:
            forced |= {"PARALLEL": self.chance.randint(1, 3), "min_parallel_index_scan_size": 0}
        if point == "truncate" or self.chance.random() < 0.3:
            vacuums.litter(table)
        self.cue()
        vacuums.close_gate(table, "scan" if point == ANYWHERE else point, only_workers)
        vacuums.start(table, **forced)
        pid = vacuums.await_arrival()
        if pid is None:
            vacuums.open_gate()
            vacuums.finish()
        elif point == ANYWHERE:
            vacuums.open_gate()
            time.sleep(self.chance.random() * 0.005)
        return pid

    def _reach(
        self, points: Sequence[str], only_workers: bool = False, **forced: object
    ) -> tuple[str, int]:
        """Vacuum until a process stands at one of the points. Not every vacuum passes them all."""
        while True:
            point = self.chance.choice(points)
            for _ in range(ATTEMPTS_AT_A_POINT):
                if pid := self._attempt(point, only_workers, **forced):
                    return point, pid

    def _release(self, *expected_errors: str) -> str | None:
        self.vacuums.open_gate()
        return self.vacuums.finish(*expected_errors)

    def _signal(
        self, fault: str, query: str, error: str, points: Sequence[str], only_workers: bool
    ) -> None:
        """A process may leave its gate first, as when the scheduler gives way."""
        delivered = False
        while not delivered:
            point, pid = self._reach(points, only_workers)
            delivered = self.control.value(query, pid)
            self._release(error)
        self.tally[f"fault: {fault}: {point}"] += 1

    def _await_death(self) -> None:
        self.postmaster.wait(120)
        wait([self.vacuums.running])
        error = self.vacuums.running.exception()
        if isinstance(error, psycopg.Error) and not is_disconnection(error):
            self.vacuums.finish()

    # The server survives these.

    def pause(self, meanwhile: Callable[[], None]) -> None:
        point, _ = self._reach(POINTS)
        meanwhile()
        self._release()
        self.tally[f"fault: pause: {point}"] += 1

    def cancel(self) -> None:
        query = """SELECT pg_cancel_backend(coalesce(leader_pid, pid))
                   FROM pg_stat_activity WHERE pid = %s"""
        self._signal("cancel", query, CANCELLED, POINTS, only_workers=False)

    def terminate_worker(self) -> None:
        query = "SELECT pg_terminate_backend(%s)"
        self._signal("terminated worker", query, TERMINATED, WORKER_POINTS, only_workers=True)

    # It may survive this: a write that fails in a critical section stops it.

    def fill_data_disk(self) -> None:
        point, _ = self._reach(POINTS, BUFFER_USAGE_LIMIT="128kB")
        self.disk.fill("base")
        try:
            self.vacuums.open_gate()
        except psycopg.errors.DiskFull:
            # Our own statement had to evict a dirty buffer, so the vacuum is still at its gate.
            self.disk.make_room()
            self._release(WORKER_DID_NOT_START)
            self.fill_data_disk()
        else:
            self.tally[f"fault: full data disk: {point}"] += 1
            error = self.vacuums.finish(WORKER_DID_NOT_START)
            self.tally["disk: vacuums that failed for lack of space"] += error == DISK_FULL
        finally:
            self.disk.make_room()

    # These are crashes.

    def kill(self) -> None:
        point, pid = self._reach((*POINTS, ANYWHERE))
        # The process may have been leaving anyway, so the statement's own goes too.
        processes = process_tree(self.postmaster.pid)
        send(
            signal.SIGKILL, [each for each in (pid, self.vacuums.session.pid) if each in processes]
        )
        self._await_death()
        self.tally[f"fault: kill -9: {point}"] += 1

    def cut_power(self) -> None:
        # After a checkpoint no page has an image yet that would mend it by luck.
        if self.chance.random() < 0.5:
            self.control.run("CHECKPOINT")
        point, _ = self._reach((*POINTS, ANYWHERE, ANYWHERE), BUFFER_USAGE_LIMIT="128kB")
        self.cut_power_now()
        self.tally[f"fault: power cut: {point}"] += 1

    def cut_power_now(self) -> None:
        kill_all(self.postmaster)
        self._await_death()
        for fate, count in self.disk.lose_power(self.chance).items():
            self.tally[f"disk: unflushed writes {fate}"] += count

    def fill_wal_disk(self) -> None:
        point, _ = self._reach(POINTS)
        self.disk.fill("pg_wal")
        with contextlib.suppress(psycopg.OperationalError):
            self.vacuums.open_gate()
            wait([self.vacuums.running])
            self.control.run("SELECT pg_logical_emit_message(false, 'flush', '', true)")
        self._await_death()
        self.disk.make_room()
        self.tally[f"fault: full WAL disk: {point}"] += 1
