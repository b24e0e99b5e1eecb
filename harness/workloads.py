"""The tables that the demo and the benchmarks vacuum."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.cluster import Cluster

WIDE_ROWS_PER_MEGABYTE = 26 * 128
NARROW_ROWS_PER_MEGABYTE = 226 * 128


@dataclass(frozen=True)
class Workload:
    name: str
    setup: tuple[str, ...]
    options: str = ""  # of the VACUUM
    table: str = "t"  # Without one, the whole database is vacuumed.
    client: Callable[[Cluster], None] | None = None  # runs after the setup

    def statement(self, *options: str) -> str:
        listed = ", ".join(filter(None, ["VERBOSE", self.options, *options]))
        return f"VACUUM ({listed}) {self.table}"


def _wide_rows(rows: int) -> tuple[str, ...]:
    return (
        "CREATE TABLE t (id int, version int, padding text)",
        f"INSERT INTO t SELECT g, 0, repeat('x', 268) FROM generate_series(1, {rows}) g",
    )


def ring_rows(megabytes: float) -> int:
    return int(megabytes / 1.1 * WIDE_ROWS_PER_MEGABYTE) // 10 * 10


def ring(megabytes: float) -> Workload:
    """Every page has dead rows. One transaction makes them, so that nothing is pruned."""
    rows = ring_rows(megabytes)
    changes = (
        "CREATE INDEX ON t (id)",
        "BEGIN",
        "UPDATE t SET version = 1 WHERE id % 10 = 0",
        "DELETE FROM t WHERE id % 10 IN (2, 5, 8)",
        "COMMIT",
    )
    return Workload("ring", _wide_rows(rows) + changes, "FREEZE")


def fresh_load(megabytes: float) -> Workload:
    """Inserted and never read."""
    rows = int(megabytes * WIDE_ROWS_PER_MEGABYTE)
    return Workload("fresh-load", _wide_rows(rows), "FREEZE")


def deletes(megabytes: float, every: int, indexes: int, logged: bool = True) -> Workload:
    """A vacuumed table of narrow rows, from which every n-th is then deleted."""
    rows = int(megabytes * NARROW_ROWS_PER_MEGABYTE)
    setup = (
        f"CREATE {'' if logged else 'UNLOGGED'} TABLE t (id bigint)",
        f"INSERT INTO t SELECT generate_series(1, {rows})",
        *["CREATE INDEX ON t (id)"] * indexes,
        "VACUUM t",
        f"DELETE FROM t WHERE id % {every} = 0",
    )
    return Workload("deletes", setup)


def orders(rows: int) -> Workload:
    """A frozen table with five B-trees, and then single-row transactions, mostly on recent rows."""
    setup = (
        "SELECT setseed(0)",
        """CREATE TABLE t (id bigint, reference uuid, customer int, state int,
                           created timestamptz, email text, note text)""",
        f"""INSERT INTO t
            SELECT g, md5(g::text)::uuid, random(1, {rows // 50}), 0,
                   timestamptz '2025-01-01 00:00+00' + g * interval '10 s',
                   'user' || random(1000000, 9999999) || '@example.com', repeat('x', 36)
            FROM generate_series(1, {rows}) g""",
        "ALTER TABLE t ADD PRIMARY KEY (id)",
        *(
            f"CREATE INDEX ON t ({on})"
            for on in ("reference", "customer", "state, created", "email")
        ),
        "VACUUM (FREEZE, ANALYZE) t",
        f"""DO $$ DECLARE chosen bigint; BEGIN
                FOR turn IN 1..{rows // 10} LOOP
                    chosen := {rows} - floor({rows} * random() ^ 3);
                    IF turn % 5 = 0 THEN
                        DELETE FROM t WHERE id = chosen;
                    ELSE
                        UPDATE t SET state = state + 1 WHERE id = chosen;
                    END IF;
                    COMMIT;
                END LOOP;
            END $$""",
    )
    return Workload("orders", setup)


def one_large_index(rows: int) -> Workload:
    """Narrow, frozen rows with a B-tree on a random key, from which a few are deleted."""
    setup = (
        "CREATE TABLE t (id bigint, key uuid)",
        f"INSERT INTO t SELECT g, md5(g::text)::uuid FROM (SELECT generate_series(1, {rows}) g) s",
        "CREATE INDEX ON t (key)",
        "VACUUM FREEZE t",
        "DELETE FROM t WHERE id % 5000 = 0",
    )
    return Workload("one-large-index", setup)
