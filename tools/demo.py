"""Stock and pg_upkeep side by side on private servers: unasked upkeep, and then a VACUUM."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

from harness import workloads
from harness.cluster import Cluster
from harness.installation import SUPPORTED_MAJORS, Installation, stock, with_upkeep
from harness.session import Session
from harness.verbose import figures
from tools.demo_unasked import AUTOVACUUM, ROWS, SCHEDULER, keep_appends

MEGABYTES = 500
T = TypeVar("T")

FINGERPRINT = "SELECT count(*), sum(hashtextextended(t::text, 0)::numeric) FROM t"
PAGES_WRITTEN = "SELECT sum(writes)::bigint FROM pg_stat_io WHERE object = 'relation'"


def step(text: str, work: Callable[[], T]) -> T:
    print(f"{text} ... ", end="", flush=True)
    started = time.perf_counter()
    result = work()
    print(f"{time.perf_counter() - started:.1f} s")
    return result


def pages_written(cluster: Cluster) -> int:
    """Restarts the server, which writes every dirty page and collects all statistics."""
    cluster.restart()
    return int(cluster.connect().value(PAGES_WRITTEN))


def timed_vacuum(session: Session) -> dict[str, float]:
    wal_before = session.value("SELECT pg_current_wal_insert_lsn()::text")
    started = time.perf_counter()
    report = figures(session.run("VACUUM (FREEZE, VERBOSE) t"))
    seconds = time.perf_counter() - started
    wal = session.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", wal_before)
    return {
        "seconds": seconds,
        "WAL, MB": float(wal) / 2**20,
        "pages read": report["reads"],
        "dead rows removed": report["removed"],
        "workers": report.get("launched", 0),
    }


def vacuum_copy(original: Cluster, *preparation: str) -> tuple[dict[str, float], object]:
    with Cluster(original.installation).copy_from(original.data) as cluster:
        os.sync()
        written_before = pages_written(cluster)
        session = cluster.connect()
        session.run(*preparation)
        result = timed_vacuum(session)
        result["pages written"] = pages_written(cluster) - written_before
        return result, cluster.connect().rows(FINGERPRINT)


def bloat(cluster: Cluster) -> None:
    cluster.initdb().configure({"autovacuum": "off"}).start()
    cluster.connect().run(*workloads.ring(MEGABYTES).setup)
    cluster.stop()


def show_unasked(installation: Installation) -> None:
    print(f"\nAppending {ROWS:,} rows across checkpoints, and freezing them in the end")
    theirs = step("With autovacuum", lambda: keep_appends(installation, AUTOVACUUM))
    ours = step("With pg_upkeep.scheduler = all", lambda: keep_appends(installation, SCHEDULER))
    print(f"\n{'Unasked upkeep':34}{'autovacuum':>12}{'pg_upkeep':>12}")
    for name in theirs:
        digits = 1 if "MB" in name else 0
        print(f"{name:34}{theirs[name]:12,.{digits}f}{ours[name]:12,.{digits}f}")
    print()


def show_statement(installation: Installation) -> None:
    with Cluster(installation) as original:
        step(
            f"Making a table of {MEGABYTES} MB with dead rows on every page",
            lambda: bloat(original),
        )
        theirs, their_rows = step("Vacuuming a copy with stock", lambda: vacuum_copy(original))
        ours, our_rows = step(
            "Vacuuming a copy after LOAD 'pg_upkeep'",
            lambda: vacuum_copy(original, "LOAD 'pg_upkeep'"),
        )

    print(f"\n{'VACUUM (FREEZE), default settings':34}{'stock':>12}{'pg_upkeep':>12}")
    for name in (
        "seconds",
        "WAL, MB",
        "pages read",
        "pages written",
        "dead rows removed",
        "workers",
    ):
        digits = 2 if name == "seconds" else 0
        print(f"{name:34}{theirs[name]:12,.{digits}f}{ours[name]:12,.{digits}f}")

    if our_rows != their_rows:
        raise SystemExit(f"\nThe rows differ: {their_rows} and {our_rows}")
    speedup = theirs["seconds"] / ours["seconds"]
    print(f"\nBoth copies hold the same rows. pg_upkeep was {speedup:.1f} times as fast.")


def main() -> None:
    major = max(SUPPORTED_MAJORS)
    step(f"Fetching a private PostgreSQL {major}", lambda: stock(major))
    installation = step("Building pg_upkeep into it", lambda: with_upkeep(major))
    show_unasked(installation)
    show_statement(installation)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        raise SystemExit("\nInterrupted. The private server is gone.") from None
