"""The tables that the demo and the benchmarks vacuum."""

from dataclasses import dataclass

WIDE_ROWS_PER_MEGABYTE = 26 * 128
NARROW_ROWS_PER_MEGABYTE = 226 * 128


@dataclass(frozen=True)
class Workload:
    setup: tuple[str, ...]
    options: str  # of the VACUUM
    live_rows: int
    dead_rows: int


def _wide_rows(rows: int) -> tuple[str, ...]:
    return (
        "DROP TABLE IF EXISTS t",
        "CREATE TABLE t (id int, version int, padding text)",
        f"INSERT INTO t SELECT g, 0, repeat('x', 268) FROM generate_series(1, {rows}) g",
    )


def ring(megabytes: float) -> Workload:
    """Every page has dead rows. One transaction makes them, so that nothing is pruned."""
    rows = int(megabytes / 1.1 * WIDE_ROWS_PER_MEGABYTE) // 10 * 10
    changes = (
        "CREATE INDEX ON t (id)",
        "BEGIN",
        "UPDATE t SET version = 1 WHERE id % 10 = 0",
        "DELETE FROM t WHERE id % 10 IN (2, 5, 8)",
        "COMMIT",
    )
    return Workload(_wide_rows(rows) + changes, "FREEZE", rows // 10 * 7, rows // 10 * 4)


def fresh_load(megabytes: float) -> Workload:
    """Inserted and never read."""
    rows = int(megabytes * WIDE_ROWS_PER_MEGABYTE)
    return Workload(_wide_rows(rows), "FREEZE", rows, 0)


def deletes(megabytes: float, every: int, indexes: int, logged: bool = True) -> Workload:
    """A vacuumed table of narrow rows, from which every n-th is then deleted."""
    rows = int(megabytes * NARROW_ROWS_PER_MEGABYTE)
    setup = (
        "DROP TABLE IF EXISTS t",
        f"CREATE {'' if logged else 'UNLOGGED'} TABLE t (id bigint)",
        f"INSERT INTO t SELECT generate_series(1, {rows})",
        *["CREATE INDEX ON t (id)"] * indexes,
        "VACUUM t",
        f"DELETE FROM t WHERE id % {every} = 0",
    )
    return Workload(setup, "", rows - rows // every, rows // every)
