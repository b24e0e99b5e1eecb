"""Reads the figures out of VACUUM VERBOSE."""

import re
from collections.abc import Iterable

from harness.session import Notice

PATTERNS = (
    r"index scans: (?P<rounds>\d+)",
    r"pages: (?P<truncated>\d+) removed, (?P<pages>\d+) remain, (?P<scanned>\d+) scanned",
    r"(?P<eager>\d+) eagerly scanned",
    r"tuples: (?P<removed>\d+) removed, (?P<remain>\d+) remain, (?P<not_removable>\d+) are dead",
    r"tuples missed: (?P<missed>\d+)",
    r"had (?P<frozen>\d+) tuples frozen",
    r"(?P<dead_items>\d+) dead item identifiers",
    r"buffer usage: (?P<hits>\d+) hits, (?P<reads>\d+) \w+, (?P<dirtied>\d+) dirtied",
    r"WAL usage: (?P<records>\d+) records, (?P<images>\d+) full page images, (?P<wal>\d+) bytes",
    r"pg_upkeep: workers: (?P<planned>\d+) planned, (?P<launched>\d+) launched",
    r"scanned (?P<workers_scanned>\d+) pages, processed (?P<workers_indexes>\d+) indexes"
    r" and finished (?P<workers_finished>\d+) pages",
    r"pg_upkeep: pages: (?P<skipped>\d+) skipped, (?P<sampled>\d+) sampled,"
    r" (?P<bridged>\d+) bridged, (?P<deferred>\d+) deferred",
    r"B-tree pages: (?P<swept>\d+) swept, (?P<helped>\d+) by helpers, (?P<followed>\d+) after",
    r"WAL compression: (?P<compressed>\d+) page images",
    r"pg_upkeep: pace: (?P<pace_percent>\d+)%",
    r"pg_upkeep: ring: (?P<ring_kb>\d+) kB",
)


def figures_of_report(report: str) -> dict[str, int]:
    """The report on one table, which VERBOSE has sent or the server has logged."""
    found = (match.groupdict() for pattern in PATTERNS if (match := re.search(pattern, report)))
    return {name: int(value) for groups in found for name, value in groups.items()}


def figures_by_table(notices: Iterable[Notice]) -> dict[str, dict[str, int]]:
    """Under each table's full name. "planned" is among them only if the engine vacuumed it."""
    text = "\n".join(notice.text for notice in notices)
    _, *parts = re.split(r'(?ms)^(?:aggressively )?vacuuming "(.*?)"$', text)
    tables: dict[str, dict[str, int]] = {}
    for table, report in zip(parts[::2], parts[1::2], strict=True):
        tables.setdefault(table, figures_of_report(report))
    return tables


def figures(notices: Iterable[Notice]) -> dict[str, int]:
    """Those of the first table."""
    return next(iter(figures_by_table(notices).values()), {})
