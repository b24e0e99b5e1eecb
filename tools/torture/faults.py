"""Brings a vacuum to a chosen point, and lets something happen to it there."""

import contextlib
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait

import psycopg

from tools.torture.actor import DISK_FULL, is_disconnection
from tools.torture.node import Node, process_tree, send
from tools.torture.schema import Table
from tools.torture.vacuums import POINTS, WORKER_POINTS, Vacuums

CANCELLED, TERMINATED, WORKER_DID_NOT_START = "57014", "57P01", "55000"
ATTEMPTS_AT_A_POINT = 4

# Gates stand where no buffer is locked. This stands for everywhere else.
ANYWHERE = "anywhere"


class Faults:
    """Each fault is a method, which returns only after it has happened."""

    def __init__(
        self, primary: Node, vacuums: Vacuums, tables: Sequence[Table], cue: Callable[[], None]
    ) -> None:
        self.primary, self.postmaster, self.disk = primary, primary.postmaster, primary.disk
        self.vacuums, self.tables, self.cue = vacuums, tables, cue
        self.chance, self.tally, self.control = vacuums.chance, vacuums.tally, vacuums.control

    def _attempt(
        self, table: Table, point: str, only_workers: bool, **forced: object
    ) -> int | None:
        vacuums = self.vacuums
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

    def reach(
        self,
        points: Sequence[str],
        only_workers: bool = False,
        tables: Sequence[Table] = (),
        **forced: object,
    ) -> tuple[str, int]:
        """Vacuum until a process stands at one of the points. Not every vacuum passes them all."""
        while True:
            point = self.chance.choice(points)
            for _ in range(ATTEMPTS_AT_A_POINT):
                table = self.chance.choice(tables or self.tables)
                if pid := self._attempt(table, point, only_workers, **forced):
                    return point, pid

    def release(self, *expected_errors: str) -> str | None:
        self.vacuums.open_gate()
        return self.vacuums.finish(*expected_errors)

    def _signal(
        self, fault: str, query: str, error: str, points: Sequence[str], only_workers: bool
    ) -> None:
        """A process may leave its gate first, as when the scheduler gives way."""
        delivered = False
        while not delivered:
            point, pid = self.reach(points, only_workers)
            delivered = self.control.value(query, pid)
            self.release(error)
        self.tally[f"fault: {fault}: {point}"] += 1

    def _await_death(self) -> None:
        self.postmaster.wait(120)
        wait([self.vacuums.running])
        error = self.vacuums.running.exception()
        if isinstance(error, psycopg.Error) and not is_disconnection(error):
            self.vacuums.finish()

    # The server survives these.

    def pause(self, meanwhile: Callable[[], None]) -> None:
        point, _ = self.reach(POINTS)
        meanwhile()
        self.release()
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
        point, _ = self.reach(POINTS, BUFFER_USAGE_LIMIT="128kB")
        self.disk.fill("base")
        try:
            self.vacuums.open_gate()
        except psycopg.errors.DiskFull:
            # Our own statement had to evict a dirty buffer, so the vacuum is still at its gate.
            self.disk.make_room()
            self.release(WORKER_DID_NOT_START)
            self.fill_data_disk()
        else:
            self.tally[f"fault: full data disk: {point}"] += 1
            error = self.vacuums.finish(WORKER_DID_NOT_START)
            self.tally["disk: vacuums that failed for lack of space"] += error == DISK_FULL
        finally:
            self.disk.make_room()

    # These are crashes.

    def kill(self) -> None:
        point, pid = self.reach((*POINTS, ANYWHERE))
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
        point, _ = self.reach((*POINTS, ANYWHERE, ANYWHERE), BUFFER_USAGE_LIMIT="128kB")
        self.cut_power_now()
        self.tally[f"fault: power cut: {point}"] += 1

    def cut_power_now(self) -> None:
        self.tally.update(self.primary.cut_power(self.chance))
        self._await_death()

    def fill_wal_disk(self) -> None:
        point, _ = self.reach(POINTS)
        self.disk.fill("pg_wal")
        with contextlib.suppress(psycopg.OperationalError):
            self.vacuums.open_gate()
            wait([self.vacuums.running])
            self.control.run("SELECT pg_logical_emit_message(false, 'flush', '', true)")
        self._await_death()
        self.disk.make_room()
        self.tally[f"fault: full WAL disk: {point}"] += 1
