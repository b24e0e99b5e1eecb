"""Ages a stopped cluster without running billions of transactions."""

import re

from harness.cluster import Cluster, give_to_server

XIDS_PER_SEGMENT = 32 * 8192 * 4
OFFSETS_PER_SEGMENT = 32 * 2048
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


def use_up_multixacts(cluster: Cluster, multixact: int) -> None:
    """Jump forward to a multixact ID, as though all before it had been used."""
    oldest = control_value(cluster, "oldestMultiXid")
    cluster.run("pg_resetwal", "-m", f"{multixact},{oldest}", cluster.data)
    segment = cluster.data / "pg_multixact/offsets" / f"{multixact // OFFSETS_PER_SEGMENT:04X}"
    segment.write_bytes(bytes(SEGMENT_BYTES))
    give_to_server(segment)


def set_next_multixact(cluster: Cluster, multixact: int) -> None:
    """Jump to a multixact ID, and to the same member offset. No row may hold a multixact."""
    cluster.run("pg_resetwal", "-m", f"{multixact},{multixact}", "-O", multixact, cluster.data)
    for part, per_segment in (("offsets", OFFSETS_PER_SEGMENT), ("members", MEMBERS_PER_SEGMENT)):
        directory = cluster.data / "pg_multixact" / part
        for old in directory.iterdir():
            old.unlink()
        segment = directory / f"{multixact // per_segment:04X}"
        segment.write_bytes(bytes(SEGMENT_BYTES))
        give_to_server(segment)
