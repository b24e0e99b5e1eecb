"""Sessions that hold snapshots, pins and row locks, and check what they see."""

import contextlib
from collections.abc import Iterator, Sequence

import psycopg

from tools.torture.actor import Actor, is_disconnection
from tools.torture.logs import is_about_a_retired_index
from tools.torture.model import read_ledger
from tools.torture.oracles import Expected, check_scan, compare, use_only
from tools.torture.schema import Scan, Table

RECOVERY_CONFLICT = MOVED_TO_ANOTHER_PARTITION = "40001"


class Reader(Actor):
    # The server does not see a deadlock in which a vacuum waits for our pin.
    setup = ("SET lock_timeout = '1s'",)

    def begin(self, table: Table) -> Expected:
        """Take a snapshot, and return the rows that it must see."""
        # The lock comes first, since a rewrite of the table does not spare a standby's snapshots.
        self.session.run(
            f"BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK {table.name} IN ACCESS SHARE MODE"
        )
        return self.model.rows(table, read_ledger(self.session))

    def read_late(self, table: Table) -> None:
        expected = self.begin(table)
        self.linger(0.3)
        check_scan(self.session, self.chance.choice(table.scans()), expected)
        self.session.run("COMMIT")

    def read_by_cursor(self, table: Table) -> None:
        expected = self.begin(table)
        scan = self.chance.choice(table.scans())
        self.session.run(f"{use_only(scan.method)}; DECLARE pin CURSOR FOR {scan.query}")
        rows = self.session.rows(f"FETCH {self.chance.randint(1, len(expected) + 1)} FROM pin")
        self.linger(0.08)
        compare(scan, rows + self.session.rows("FETCH ALL FROM pin"), expected)
        self.session.run("COMMIT")

    def step(self) -> None:
        table = self.chance.choice(self.model.tables)
        draw = self.chance.random()
        if draw < 0.15:
            self.read_late(table)
            self.tally["oracle: reader with a long snapshot"] += 1
        elif draw < 0.5:
            self.read_by_cursor(table)
            self.tally["oracle: reader with a cursor"] += 1


class StandbyReader(Reader):
    """It is right, or it is cancelled."""

    def connect(self) -> None:
        # Replay may cancel any statement, so none is used for the settings. A crashed primary's
        # exclusive locks last until it is back, and it is restarted only after this reader ends.
        self.session = self.cluster.connect(options="-c statement_timeout=120s -c lock_timeout=10s")

    @contextlib.contextmanager
    def unless_cancelled(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            conflict = error.sqlstate in (RECOVERY_CONFLICT, *self.harmless)
            conflict |= is_about_a_retired_index(str(error), self.model.retired_indexes)
            if not conflict and not is_disconnection(error):
                raise
            self.tally["oracle: standby reader cancelled"] += 1
            self.disconnect()

    def take_snapshot(self, table: Table) -> Expected | None:
        with self.unless_cancelled():
            if not hasattr(self, "session") or self.session.connection.closed:
                self.connect()
            return self.begin(table)
        return None

    def check_snapshot(self, scans: Sequence[Scan], expected: Expected | None) -> None:
        if expected is None:
            return
        with self.unless_cancelled():
            for scan in scans:
                check_scan(self.session, scan, expected)
            self.session.run("COMMIT")
            self.tally["oracle: standby reader right"] += 1

    def step(self) -> None:
        table = self.chance.choice(self.model.logged_tables)
        expected = self.take_snapshot(table)
        self.linger(0.15)
        self.check_snapshot([self.chance.choice(table.scans())], expected)


class Locker(Actor):
    """Shares row locks with the writers, which makes multixacts."""

    harmless = (*Actor.harmless, MOVED_TO_ANOTHER_PARTITION)

    def step(self) -> None:
        table = self.chance.choice(self.model.tables)
        mode = self.chance.choice(["KEY SHARE", "KEY SHARE", "KEY SHARE", "SHARE"])
        some = f"id % 29 = {self.chance.randrange(29)}"
        self.session.run(f"BEGIN; SELECT FROM {table.name} WHERE {some} FOR {mode} SKIP LOCKED")
        self.linger(0.03)
        self.session.run(self.chance.choice(["COMMIT", "ROLLBACK"]))
        self.tally["workload: shared row locks"] += 1
