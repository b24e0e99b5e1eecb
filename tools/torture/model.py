"""The rows that the writers have committed.

Each writer owns some keys of every table, and each of its transactions stores a serial number in
the ledger. So whoever reads the ledger knows exactly which rows the same snapshot must show, be it
after a crash, on a standby, or long ago.
"""

from collections.abc import Sequence
from typing import NamedTuple

from harness.session import Session
from tools.torture.schema import WRITERS, Table

Rows = dict[int, tuple[int, int]]  # id: (v, k). Never changed once it is in a history.
State = dict[str, Rows]


class Violation(Exception):
    """An oracle has found something wrong."""


class Floor(NamedTuple):
    """What a writer had been told at a moment that the standby has replayed."""

    committed: int
    prepared: int | None


class History:
    """One writer's transactions that have committed, or may have."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self.states: dict[int, State] = {0: {table.name: {} for table in tables}}
        self.last_issued = 0
        self.committed = 0  # The server has said so.
        self.durable = 0  # It has also said that a crash will not lose it.
        self.prepared: int | None = None  # Likewise, and nobody has begun to finish it.

    def next_serial(self) -> int:
        self.last_issued += 1
        return self.last_issued

    def floor(self) -> Floor:
        return Floor(self.committed, self.prepared)

    def fail_over(self, floor: Floor) -> None:
        """From here on, only the promises that the standby has taken over count."""
        self.durable = floor.committed
        if self.prepared != floor.prepared:
            self.prepared = None

    def recover(self, serial: int) -> int:
        """Go on from what a crash has left. Returns how many commits it was entitled to lose."""
        if serial < self.durable or serial not in self.states:
            raise Violation(f"the ledger shows transaction {serial}; {self.durable} was durable")
        lost = [later for later in self.states if later > serial]
        for later in lost:
            del self.states[later]
        acknowledged = sum(later <= self.committed for later in lost)
        self.committed = self.durable = serial
        return acknowledged


class Model:
    def __init__(self, tables: Sequence[Table]) -> None:
        self.tables = tables
        self.logged_tables = [table for table in tables if table.logged]
        self.histories = [History(tables) for _ in range(WRITERS)]
        self.retired_indexes: set[int] = set()  # OIDs, of those dropped or rebuilt concurrently

    @property
    def partitioned_table(self) -> Table:
        return next(table for table in self.tables if table.partitions)

    def committed(self) -> list[int]:
        return [history.committed for history in self.histories]

    def rows(self, table: Table, serials: Sequence[int]) -> list[tuple[int, int, int]]:
        rows: list[tuple[int, int, int]] = []
        for history, serial in zip(self.histories, serials, strict=True):
            if serial not in history.states:
                raise Violation(f"the ledger shows transaction {serial}, which did not commit")
            rows += [(key, v, k) for key, (v, k) in history.states[serial][table.name].items()]
        return rows


def read_ledger(session: Session) -> list[int]:
    rows = session.rows("SELECT writer, serial FROM ledger ORDER BY writer + 0")
    if [writer for writer, _ in rows] != list(range(WRITERS)):
        raise Violation(f"the ledger holds {rows}")
    return [serial for _, serial in rows]
