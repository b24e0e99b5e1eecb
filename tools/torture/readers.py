"""Sessions that hold snapshots, pins and row locks, and check what they see."""

import psycopg

from tools.torture.actor import DEADLOCK, Actor, is_disconnection
from tools.torture.model import read_ledger
from tools.torture.oracles import check_scan, compare, use_only
from tools.torture.schema import Table

RECOVERY_CONFLICT = "40001"


class Reader(Actor):
    # The server does not see a deadlock in which a vacuum waits for our pin.
    setup = ("SET lock_timeout = '1s'",)

    def begin(self, table: Table) -> list[tuple[int, int, int]]:
        """Take a snapshot, and return the rows that it must see."""
        # The lock comes first, since a rewrite of the table does not spare a standby's snapshots.
        self.session.run(
            f"BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK {table.name} IN ACCESS SHARE MODE"
        )
        return self.model.rows(table, read_ledger(self.session))

    def read_late(self, table: Table, longest_seconds: float) -> None:
        expected = self.begin(table)
        self.linger(longest_seconds)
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
            self.read_late(table, 0.3)
            self.tally["oracle: reader with a long snapshot"] += 1
        elif draw < 0.5:
            self.read_by_cursor(table)
            self.tally["oracle: reader with a cursor"] += 1


class StandbyReader(Reader):
    """It is right, or it is cancelled."""

    def connect(self) -> None:
        # Replay may cancel any statement, so none is used for the setting.
        self.session = self.cluster.connect(options="-c statement_timeout=120s")

    def attempt(self) -> None:
        try:
            if self.session.connection.closed:
                self.connect()
            self.read_late(self.chance.choice(self.model.logged_tables), 0.15)
            self.tally["oracle: standby reader right"] += 1
        except psycopg.Error as error:
            conflict = error.sqlstate in (RECOVERY_CONFLICT, DEADLOCK, *self.harmless)
            if not conflict and not is_disconnection(error):
                raise
            self.tally["oracle: standby reader cancelled"] += 1
            self.session.close()


class Locker(Actor):
    """Shares row locks with the writers, which makes multixacts."""

    def step(self) -> None:
        table = self.chance.choice(self.model.tables)
        mode = self.chance.choice(["KEY SHARE", "KEY SHARE", "KEY SHARE", "SHARE"])
        some = f"id % 29 = {self.chance.randrange(29)}"
        self.session.run(f"BEGIN; SELECT FROM {table.name} WHERE {some} FOR {mode} SKIP LOCKED")
        self.linger(0.03)
        self.session.run(self.chance.choice(["COMMIT", "ROLLBACK"]))
        self.tally["workload: shared row locks"] += 1
