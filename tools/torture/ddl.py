"""Changes the tables under the vacuums, without changing their rows, and takes checkpoints."""

import psycopg

from tools.torture.actor import Actor
from tools.torture.schema import FIRST_TRANSIENT, INDEX_KINDS, Index, Table

TRANSIENT_INDEXES = """SELECT indexrelid::regclass::text, indisvalid, indexrelid FROM pg_index
    WHERE indrelid = %s::regclass AND indexrelid::regclass::text ~ '_[0-9]{3}' ORDER BY 1"""


class Administrator(Actor):
    setup = ("SET lock_timeout = '500ms'", "SET max_parallel_maintenance_workers = 0")

    def index_statement(self, table: Table) -> tuple[str, str]:
        """Only transient indexes are rebuilt: in stock, that misleads a standby's old snapshots."""
        table = self.chance.choice(table.leaves)
        how = self.chance.choice(["CONCURRENTLY", "CONCURRENTLY", ""])
        existing = self.session.rows(TRANSIENT_INDEXES, table.name)
        if not existing:
            index = Index(table.name, self.chance.choice(sorted(INDEX_KINDS)), FIRST_TRANSIENT)
            return f"CREATE INDEX {how}", index.definition(how)
        # A concurrent statement that was cut short leaves an invalid index.
        name, valid, oid = existing[-1]
        if how:
            self.model.retired_indexes.add(oid)
        verb = "REINDEX" if valid and self.chance.random() < 0.3 else "DROP"
        return f"{verb} INDEX {how}", f"{verb} INDEX {how} {name}"

    def table_statement(self, table: Table) -> tuple[str, str]:
        leaf, fillfactor = self.chance.choice(table.leaves), self.chance.randint(40, 100)
        new_column = "DROP IF EXISTS extra, ADD extra int DEFAULT 7"
        return self.chance.choice(
            [
                ("ALTER TABLE", f"ALTER TABLE {leaf.name} SET (fillfactor = {fillfactor})"),
                ("ALTER TABLE", f"ALTER TABLE {table.name} {new_column}"),
                ("ANALYZE", f"ANALYZE {table.name}"),
                ("VACUUM FULL", f"VACUUM FULL {table.name}"),
            ]
        )

    def checkpoint(self) -> None:
        try:
            self.session.run("CHECKPOINT")
            self.tally["workload: CHECKPOINT"] += 1
        except psycopg.errors.InternalError_ as error:
            # The reason is in the log, which is judged later.
            if "checkpoint request failed" not in str(error):
                raise

    def step(self) -> None:
        table = self.chance.choice(self.model.tables)
        draw = self.chance.random()
        if draw < 0.1:
            self.checkpoint()
        elif draw < 0.25:
            kind, statement = (self.index_statement if draw < 0.2 else self.table_statement)(table)
            self.session.run(statement)
            self.tally[f"workload: {kind.strip()}"] += 1
