"""Reads a server's log: for trouble that no fault explains, and for background vacuums."""

import os
import re
from collections import Counter
from collections.abc import Container

from harness.cluster import Cluster
from tools.torture.model import Violation

TROUBLE = re.compile(
    r"TRAP:|PANIC:|WARNING:|runtime error:|Sanitizer|terminated by signal| XX\d\d\d (ERROR|FATAL):"
)
EXPLAINED = re.compile(
    "|".join(
        [
            r"terminated by signal 9",
            r"archive command was terminated by signal 3",  # By an immediate shutdown.
            r"No space left on device",
            r"checkpoint request failed",  # The checkpointer's own error is judged.
            r"could not write block \d+",  # Likewise: this warns that one came twice.
            r"could not freeze block \d+ of table",  # A cursor has it, and DDL is waiting.
            r'pattern "ledger" in .* matches no table',  # The server starts before it exists.
            r"has given way \d+ times in a row",
            r"autovacuum worker took too long to start",
            r"is not a PostgreSQL backend process|could not send signal",  # It had just left.
            r"there is no transaction in progress",
            r"skipping (vacuum|analyze) of .* lock not available",
            # A new sender's slot may leap ahead of it, to where the last one had got. It then
            # starts again. If the WAL were really lost, its follower would never catch up.
            r"walsender XX000 ERROR:  requested WAL segment \w+ has already been removed",
            # pg_rewind copies the commit log, which is then ahead of the WAL that is replayed.
            r"startup 01000 WARNING:  removing stale two-phase state from memory",
            # failsafe.py uses up IDs. A statement that meets the failsafe unasked is a Violation.
            r"bypassing nonessential maintenance of table .* as a failsafe",
            r"cutoff for (removing and freezing tuples|freezing multixacts) is far in the past",
            # The maps have no full-page images: the server zeroes a torn page of theirs.
            r"invalid page in block \d+ of relation \S+_(fsm|vm)\S* zeroing out page",
            r"WARNING:  page verification failed",  # For any other page, an error follows.
        ]
    )
)
MISSING_RELATION = re.compile(
    r"(?:could not open relation with OID|cache lookup failed for (?:index|relation)) (\d+)"
)
SCHEDULED = re.compile(r"LOG:  pg_upkeep: workers: \d+ planned, (\d+) launched")
SCHEDULED_FAILSAFE = re.compile(r"pg_upkeep job \w+ WARNING:  bypassing nonessential")
AUTOMATIC = re.compile(r"autovacuum worker \w+ LOG:  automatic .*vacuum .*\"postgres\.public\.")


def is_about_a_retired_index(message: str, retired: Container[int]) -> bool:
    """A concurrent drop waits for the primary's readers, but not for a standby's, in stock too."""
    found = MISSING_RELATION.search(message)
    return found is not None and int(found[1]) in retired


def check_log(cluster: Cluster, retired_indexes: Container[int] = ()) -> None:
    aborts_due = 0
    for line in cluster.log().splitlines():
        if "PANIC:" in line and "No space left on device" in line:
            aborts_due += 1
        elif "terminated by signal 6" in line and aborts_due > 0:
            aborts_due -= 1
        elif " client backend " in line and is_about_a_retired_index(line, retired_indexes):
            continue  # The reader that got the error has judged it, by the role of its server.
        elif TROUBLE.search(line) and not EXPLAINED.search(line):
            raise Violation(f"the log says: {line}")


def background_vacuums(cluster: Cluster) -> Counter[str]:
    log = cluster.log()
    workers = SCHEDULED.findall(log)
    return Counter(
        {
            "vacuums: engine, by scheduler": len(workers),
            "vacuums: engine, by scheduler, with workers": len(workers) - workers.count("0"),
            "failsafe: in the scheduler's jobs": len(SCHEDULED_FAILSAFE.findall(log)),
            "vacuums: stock, by autovacuum": len(AUTOMATIC.findall(log)),
        }
    )


def check_sanitizer_reports() -> None:
    """A trial can outlive a process that has died of one, such as restore-wal's fetcher."""
    directory = os.environ.get("UPKEEP_SANITIZER_REPORTS")
    if directory and (reports := os.listdir(directory)):
        raise Violation(f"a sanitizer has reported, in {directory}: {sorted(reports)}")
