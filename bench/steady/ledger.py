"""Reads from the WAL itself who wrote it, for which table, and in what kind of record.

A record of the load bears an XID, since each of its transactions takes one first. A vacuum has
none, and an analysis takes one only to write the catalogs, which the load never changes.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from bench.steady.load import GROUPS
from harness.session import Session

LOAD, MAINTENANCE, SERVER = "load", "maintenance", "server"

# Of the records that name no page, these come from a vacuum or an analysis.
PAGELESS_MAINTENANCE = ("Standby/INVALIDATIONS", "Standby/LOCK", "Storage/TRUNCATE")

RECORDS = """
    SELECT xid <> 0, split_part(split_part(block_ref, '/', 3), ' ', 1),
           resource_manager || '/' || record_type,
           resource_manager = 'Transaction' AND strpos(description, 'inval msgs') > 0,
           sum(record_length), sum(fpi_length)
    FROM pg_get_wal_records_info(%s::pg_lsn, %s::pg_lsn) GROUP BY 1, 2, 3, 4
"""


class Entry(NamedTuple):
    writer: str
    group: str  # of tables, or "no page"
    record: str
    is_image: bool  # The page images within such records are entered apart from the rest.


def groups_by_file(session: Session) -> dict[str, str]:
    return {str(file): name for _, file, _, name in session.rows(GROUPS)}


def writer_of(has_xid: bool, group: str, record: str, changed_catalogs: bool) -> str:
    if group == "catalogs" or changed_catalogs or record in PAGELESS_MAINTENANCE:
        return MAINTENANCE
    if has_xid:
        return LOAD
    return SERVER if group == "no page" else MAINTENANCE


def read(session: Session, groups: Mapping[str, str], start: str, end: str) -> Counter[Entry]:
    """The bytes between two positions, which the server must still have, and have flushed."""
    ledger: Counter[Entry] = Counter()
    if start == end:
        return ledger
    for has_xid, file, record, changed_catalogs, size, images in session.rows(RECORDS, start, end):
        group = groups.get(file, "catalogs") if file else "no page"
        writer = writer_of(has_xid, group, record, changed_catalogs)
        ledger[Entry(writer, group, record, False)] += size - images
        ledger[Entry(writer, group, record, True)] += images
    return +ledger


def total(ledger: Mapping[Entry, int], **wanted: object) -> int:
    """The bytes of the entries whose fields have these values."""
    return sum(
        size
        for entry, size in ledger.items()
        if all(getattr(entry, field) == value for field, value in wanted.items())
    )
