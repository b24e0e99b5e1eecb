"""Changes its own keys in random transactions, and tells the model."""

from random import Random

import psycopg

from harness.cluster import Cluster
from tools.torture.actor import Actor
from tools.torture.model import Model, State, Violation, read_ledger
from tools.torture.schema import CATEGORIES, Table

CHANGES = ("insert", "insert", "insert", "HOT update", "HOT update", "update", "delete", "lock")
ROW_LOCKS = ("KEY SHARE", "SHARE", "NO KEY UPDATE", "UPDATE")
ENDINGS = {"commit": 4, "asynchronous commit": 4, "abort": 2, "prepare": 1}


class Writer(Actor):
    setup = ("SET enable_seqscan = off",)

    def __init__(
        self, cluster: Cluster, model: Model, chance: Random, number: int, checks_wal: bool
    ) -> None:
        super().__init__(cluster, model, chance)
        self.number, self.checks_wal = number, checks_wal
        self.history = model.histories[number]

    def change(self, state: State, table: Table, kind: str, keys: range) -> str:
        """Return a statement, and put its effect into the state."""
        rows = state[table.name] = dict(state[table.name])
        present = [key for key in keys if key in rows]
        where = f"WHERE id BETWEEN {keys[0]} AND {keys[-1]} AND (id - {keys[0]}) % {keys.step} = 0"
        if kind == "insert":
            absent = [key for key in keys if key not in rows]
            rows.update((key, (0, key % CATEGORIES)) for key in absent)
            # The primary key of a partitioned table has k too, and lets an id come twice.
            upsert = table.keyed and not table.partitions and self.chance.random() < 0.3
            return f"""INSERT INTO {table.name} SELECT id, 0, id % {CATEGORIES}
                       FROM unnest(ARRAY{list(keys) if upsert else absent}::int[]) id
                       {"ON CONFLICT DO NOTHING" if upsert else ""}"""
        if kind == "delete":
            for key in present:
                del rows[key]
            return f"DELETE FROM {table.name} {where}"
        if kind == "lock":
            return f"SELECT FROM {table.name} {where} FOR {self.chance.choice(ROW_LOCKS)}"
        shift = int(kind == "update")
        rows.update(
            (key, (rows[key][0] + 1, (rows[key][1] + shift) % CATEGORIES)) for key in present
        )
        category = f", k = (k + 1) % {CATEGORIES}" if shift else ""
        return f"UPDATE {table.name} SET v = v + 1{category} {where}"

    def random_change(self, state: State) -> str:
        table = self.chance.choice(self.model.tables)
        own = table.keys(self.number)
        length = self.chance.choice([3, 20, 60, 60, 150])
        first = self.chance.randrange(-length // 2, len(own) - length // 2)
        keys = own[max(first, 0) : max(first + length, 1) : self.chance.choice([1, 1, 2, 7])]
        return self.change(state, table, self.chance.choice(CHANGES), keys)

    def random_changes(self, state: State) -> list[str]:
        statements = []
        for position in range(self.chance.randint(1, 4)):
            # A row that its own transaction changes in vain keeps HEAP_COMBOCID. If it is frozen
            # and then locked, stock's replay drops that flag and its consistency check objects.
            may_undo = position == 0 or not self.checks_wal
            draw = self.chance.random()
            if draw < 0.2 and may_undo:
                statements += ["SAVEPOINT s", self.random_change(dict(state)), "ROLLBACK TO s"]
            elif draw < 0.5:
                statements += ["SAVEPOINT s", self.random_change(state), "RELEASE s"]
            else:
                statements.append(self.random_change(state))
        return statements

    def transact(self, state: State, statements: list[str], ending: str) -> None:
        serial = self.history.next_serial()
        opening = f"BEGIN; SET LOCAL synchronous_commit = {ending != 'asynchronous commit'}"
        entry = f"UPDATE ledger SET serial = {serial} WHERE writer = {self.number}"
        # The scheduler and autovacuum should hear of the dead rows at once.
        self.session.run(
            "; ".join([opening, entry, *statements, "SELECT pg_stat_force_next_flush()"])
        )
        if self.chance.random() < 0.2:
            self.linger(0.02)
        try:
            self.end(serial, state, ending)
        except psycopg.Error:
            self.stop()  # The outcome is unknown until the ledger is read after the crash.
            raise
        self.tally[f"workload: {ending}"] += 1

    def end(self, serial: int, state: State, ending: str) -> None:
        history, commit = self.history, "COMMIT"
        if ending == "abort":
            self.session.run("ROLLBACK")
            return
        if ending == "prepare":
            self.session.run(f"PREPARE TRANSACTION '{self.number} {serial}'")
            history.prepared = serial
            self.linger(0.05)
            if self.stopping.is_set():
                return
            history.prepared = None
            if self.chance.random() < 0.3:
                self.session.run(f"ROLLBACK PREPARED '{self.number} {serial}'")
                return
            commit = f"COMMIT PREPARED '{self.number} {serial}'"
        history.states[serial] = state
        self.session.run(commit)
        self.count_moves(history.states[history.committed], state)
        history.committed = serial
        if ending != "asynchronous commit":
            history.durable = serial

    def count_moves(self, before: State, after: State) -> None:
        table = self.model.partitioned_table
        old, new, width = before[table.name], after[table.name], len(table.partitions[0].categories)
        if new is not old:
            # A row with v = 0 has been deleted and inserted again, not updated.
            self.tally["partitions: rows moved from one to another"] += sum(
                v > 0 and key in old and old[key][1] // width != k // width
                for key, (v, k) in new.items()
            )

    def step(self) -> None:
        state = dict(self.history.states[self.history.committed])
        (ending,) = self.chance.choices(list(ENDINGS), list(ENDINGS.values()))
        self.transact(state, self.random_changes(state), ending)

    def thin_out(self, table: Table) -> None:
        """Delete a few rows of each page. For another thread to call between two steps."""
        state = dict(self.history.states[self.history.committed])
        keys = table.keys(self.number)[self.chance.randrange(11) :: 11]
        self.transact(state, [self.change(state, table, "delete", keys)], "commit")

    def touch_up(self, table: Table) -> None:
        """Update a few rows of each page, and add all that are absent. Call it as thin_out."""
        state = dict(self.history.states[self.history.committed])
        keys = table.keys(self.number)
        changes = [
            self.change(state, table, "HOT update", keys[self.chance.randrange(17) :: 17]),
            self.change(state, table, "insert", keys),
        ]
        self.transact(state, changes, self.chance.choice(["commit", "asynchronous commit"]))

    def recover(self) -> int:
        """Find out what became of the last transactions, and return how many commits are lost.

        Run this before the thread starts.
        """
        self.connect()
        mine = "SELECT gid FROM pg_prepared_xacts WHERE starts_with(gid, %s)"
        name = self.session.value(mine, f"{self.number} ")
        if self.history.prepared is not None and name != f"{self.number} {self.history.prepared}":
            raise Violation(f"prepared transaction {self.history.prepared} is lost")
        self.history.prepared = None
        if name is not None:
            verdict = "COMMIT" if int(name.split()[1]) in self.history.states else "ROLLBACK"
            self.session.run(f"{verdict} PREPARED '{name}'")
            self.tally["workload: prepared across a crash"] += 1
        return self.history.recover(read_ledger(self.session)[self.number])

    def fill(self, tables: list[Table]) -> None:
        """Load tables that are empty: new ones, and unlogged ones after a crash."""
        state = dict(self.history.states[self.history.committed])
        state.update((table.name, {}) for table in tables)
        inserts = [self.change(state, table, "insert", table.keys(self.number)) for table in tables]
        self.transact(state, inserts, "commit")
