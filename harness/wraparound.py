"""Ages a stopped cluster without running billions of transactions."""

import re
from pathlib import Path

from harness.cluster import Cluster, give_to_server

XIDS_PER_SEGMENT = 32 * 8192 * 4
MEMBERS_PER_SEGMENT = 32 * 1636
SEGMENT_BYTES = 32 * 8192

# The server refuses new transaction IDs 3,000,000 before the wrap limit.
AGE_AT_STOP_LIMIT = 2**31 - 2_000_000


def control_value(cluster: Cluster, label: str) -> str:
    """One line of pg_controldata, by the end of its label."""
    output = cluster.run("pg_controldata", cluster.data).stdout
    found = re.search(rf"{re.escape(label)}: +(.*)", output)
    if found is None:
        raise KeyError(label)
    return found[1]


def set_next_xid(cluster: Cluster, xid: int) -> None:
    """Jump forward to a transaction ID, as though all before it had been used."""
    epoch, current = map(int, control_value(cluster, "NextXID").split(":"))
    xid %= 2**32
    cluster.run("pg_resetwal", "-x", xid, "-e", epoch + (xid < current), cluster.data)
    segment = cluster.data / "pg_xact" / f"{xid // XIDS_PER_SEGMENT:04X}"
    with segment.open("ab") as file:
        file.truncate(SEGMENT_BYTES)
    give_to_server(segment)


def set_age(cluster: Cluster, age: int) -> None:
    """Make the oldest database this many transactions old."""
    set_next_xid(cluster, int(control_value(cluster, "oldestXID")) + age)


def offsets_segment(cluster: Cluster, multixact: int) -> Path:
    """The file with a multixact's offset, which has had 64 bits since 19."""
    per_segment = SEGMENT_BYTES // (8 if cluster.installation.major >= 19 else 4)
    return cluster.data / "pg_multixact/offsets" / f"{multixact // per_segment:04X}"


def members_segment(cluster: Cluster, offset: int) -> Path:
    digits = 15 if cluster.installation.major >= 19 else 4
    return cluster.data / "pg_multixact/members" / f"{offset // MEMBERS_PER_SEGMENT:0{digits}X}"


def use_up_multixacts(cluster: Cluster, multixact: int) -> None:
    """Jump forward to a multixact ID, as though all before it had been used."""
    oldest = control_value(cluster, "oldestMultiXid")
    cluster.run("pg_resetwal", "-m", f"{multixact},{oldest}", cluster.data)
    segment = offsets_segment(cluster, multixact)
    segment.write_bytes(bytes(SEGMENT_BYTES))
    give_to_server(segment)


def set_next_multixact(cluster: Cluster, multixact: int) -> None:
    """Jump to a multixact ID, and to the same member offset. No row may hold a multixact."""
    cluster.run("pg_resetwal", "-m", f"{multixact},{multixact}", "-O", multixact, cluster.data)
    for segment in (offsets_segment(cluster, multixact), members_segment(cluster, multixact)):
        for old in segment.parent.iterdir():
            old.unlink()
        segment.write_bytes(bytes(SEGMENT_BYTES))
        give_to_server(segment)
