"""Checks that a vacuum did all its work, and that the intended code did it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from harness.session import Notice, Session
from harness.verbose import figures_by_table

# The workload's own tables, without the catalogs and the one that fills a session's caches.
TABLES = """
    SELECT oid::regclass::text FROM pg_class
    WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace AND relname <> 'warm_up'
"""
INDEX_KEYS = """
    SELECT string_agg(pg_get_indexdef(indexrelid, n, true), ', ' ORDER BY n)
    FROM pg_index, generate_series(1, indnkeyatts) n
    WHERE indrelid = %s::regclass GROUP BY indexrelid
"""


@dataclass(frozen=True)
class Outcome:
    live_rows: int
    removed_rows: int
    dead_items: int  # These include the items of rows that were pruned before the vacuum.


def report(notices: Iterable[Notice], engine: bool) -> Counter[str]:
    """The figures of VERBOSE, summed over the workload's tables."""
    total: Counter[str] = Counter()
    for name, figures in figures_by_table(notices).items():
        if name.startswith("postgres.public.") and not name.endswith(".warm_up"):
            if ("planned" in figures) != engine:
                raise RuntimeError(f"the wrong code vacuumed {name}")
            total.update(figures)
    return total


def live_rows(session: Session) -> int:
    """Counts in the heap and through every index, which must agree.

    On an all-visible page an index-only scan trusts the index, so it also counts an entry that the
    vacuum has left behind.
    """
    total = 0
    for (table,) in session.rows(TABLES):
        session.run("SET enable_seqscan = on; SET enable_indexscan = off")
        rows = session.value(f"SELECT count(*) FROM {table}")
        session.run("SET enable_seqscan = off; SET enable_indexscan = on; SET enable_sort = off")
        for (keys,) in session.rows(INDEX_KEYS, table):
            scan = f"SELECT {keys} FROM {table} ORDER BY {keys}"
            if (entries := session.value(f"SELECT count(*) FROM ({scan}) s")) != rows:
                raise RuntimeError(
                    f"{table} has {rows} rows, but its index on {keys} has {entries}"
                )
        total += rows
    return total


def observed(session: Session, figures: Counter[str]) -> Outcome:
    return Outcome(live_rows(session), figures["removed"], figures["dead_items"])


def check(session: Session, figures: Counter[str], expected: Outcome) -> None:
    if (found := observed(session, figures)) != expected:
        raise RuntimeError(f"the vacuum ended with {found}, not with {expected}")
