"""Random VACUUM statements, and the gates of harness/probe that hold a vacuum in a chosen phase."""

import re
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, wait
from random import Random

import psycopg

from harness.cluster import Cluster
from harness.session import Notice
from harness.verbose import figures_by_table
from tools.torture.actor import DEADLOCK, DISK_FULL, PATIENCE
from tools.torture.conditions import FAILSAFE_AGES, USUAL_FAILSAFE_AGE
from tools.torture.model import Violation
from tools.torture.schema import SOME_IN_TOAST, Table

ANY_PROCESS, ANY_WORKER = -1, -2

# The engine's points, in the order in which it passes them.
POINTS = (
    "cutoffs",
    "scanned",
    "indexes",
    "index",
    "sweep",
    "barrier",
    "delete",
    "finish",
    "finished",
    "cleanup",
    "truncate",
    "statistics",
)
WORKER_POINTS = ("scanned", "index", "sweep", "finished")

OPTIONS = {
    "FREEZE": 0.2,
    "DISABLE_PAGE_SKIPPING": 0.1,
    "ANALYZE": 0.03,
    "SKIP_LOCKED": 0.1,
    "PROCESS_TOAST false": 0.3,
    "SKIP_DATABASE_STATS": 0.3,
}
WITH_EMPTY_TOAST = {"PROCESS_TOAST false": 0.9}
SETTINGS: dict[str, list[object]] = {
    "pg_upkeep.write_once": ["on", "on", "on", "off"],
    "pg_upkeep.share_indexes": ["on", "on", "on", "off"],
    "pg_upkeep.wal_compression": ["off", "off", "pglz"],
    "pg_upkeep.max_wal_rate": [0, 0, 0, "200MB"],
    "pg_upkeep.max_slowdown": [0, 0, 0, 60],
    "maintenance_work_mem": ["64kB", "1MB", "64MB"],
    "min_parallel_index_scan_size": [0, "512kB"],
    "vacuum_freeze_min_age": [0, 30, 50_000_000],
    "vacuum_freeze_table_age": [0, 500, 150_000_000, 150_000_000],
    "vacuum_multixact_freeze_min_age": [0, 10, 5_000_000],
    "vacuum_cost_delay": [0, 0, 0, 0.5],
}
FAILSAFE = re.compile(r'bypassing nonessential maintenance of table ".*\.(\w+)" as a failsafe')

# What the tally says of a vacuum that reports such a figure.
FEATURES = {
    "launched": "with workers",
    "deferred": "that deferred pages",
    "frozen": "that froze rows",
    "removed": "that removed rows",
    "skipped": "that skipped pages",
    "truncated": "that truncated",
    "missed": "that met a pin",
    "helped": "that shared a B-tree",
    "followed": "that followed a split",
}

WAITER = """SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND NOT granted
            AND pg_backend_pid() = ANY (pg_blocking_pids(pid)) LIMIT 1"""


class Vacuums:
    """Runs one statement at a time, in the background."""

    running: Future[list[Notice]]
    table: Table
    may_skip: bool
    may_meet_failsafe: bool

    # Of the last statement that completed, by the names of tables, partitions and TOAST tables.
    reports: dict[str, dict[str, int]]
    failsafes: list[str]

    def __init__(self, cluster: Cluster, chance: Random, tally: Counter[str]) -> None:
        self.chance, self.tally = chance, tally
        self.completed = 0
        self.session, self.control = cluster.connect(), cluster.connect()
        self.session.run(PATIENCE, "SET pg_upkeep.min_parallel_size = 0")
        self.control.run(PATIENCE, "SET wal_consistency_checking = ''")

    def close(self) -> None:
        self.session.close()
        self.control.close()

    def litter(self, table: Table, vast: bool = False) -> None:
        """Add rows that are dead whatever snapshots there are, up to the end of the table.

        The vast kind has a page for each row, and more pages than 64 kB of dead items cover.
        """
        rows, filler = (9000, 450) if vast else (table.keys_per_writer, 200)
        sparse = f"ALTER TABLE {table.name} SET (fillfactor = 10);" if vast else ""
        try:
            self.control.run(
                f"""BEGIN; {sparse} INSERT INTO {table.name} (id, v, k, filler)
                    SELECT -g, 0, 3 + g % 2, repeat('x', {filler})
                    FROM generate_series(1, {rows}) g;
                    ROLLBACK; SELECT pg_stat_force_next_flush()"""
            )
        except psycopg.errors.DeadlockDetected:
            self.control.run("ROLLBACK")

    def start(self, table: Table, **forced: object) -> None:
        """Keywords in capitals force an option, and the others a setting."""
        chance = self.chance
        choices = {name: chance.choice(values) for name, values in SETTINGS.items()} | {
            "PARALLEL": chance.choice([0, 0, 1, 1, 2, 3]),
            "INDEX_CLEANUP": chance.choice(["auto", "auto", "auto", "on", "on", "off"]),
            "TRUNCATE": chance.random() < 0.2,
            "BUFFER_USAGE_LIMIT": chance.choice(["128kB", "128kB", "16MB", "0"]),
        }
        choices |= dict.fromkeys(FAILSAFE_AGES, USUAL_FAILSAFE_AGE) | forced
        shares = OPTIONS if table.body == SOME_IN_TOAST else OPTIONS | WITH_EMPTY_TOAST
        options = [option for option, share in shares.items() if chance.random() < share]
        options = [option for option in options if option not in forced]
        self.table, self.may_skip = table, "SKIP_LOCKED" in options
        self.may_meet_failsafe = any(name in forced for name in FAILSAFE_AGES)
        options += [f"{name} {sql(value)}" for name, value in choices.items() if name.isupper()]
        settings = [f"SET {name} = '{value}'" for name, value in choices.items() if name.islower()]
        statement = f"VACUUM (VERBOSE, {', '.join(options)}) {table.name}"
        self.running = self.session.start("; ".join(settings), statement)

    def finish(self, *expected_errors: str) -> str | None:
        """Wait for the statement, and return the SQLSTATE if it failed."""
        try:
            notices = self.running.result()
        except psycopg.Error as error:
            if error.sqlstate not in (DEADLOCK, DISK_FULL, *expected_errors):
                raise
            return error.sqlstate
        by_full_name = figures_by_table(notices)
        self.reports = {name.rpartition(".")[2]: each for name, each in by_full_name.items()}
        warnings = (notice.text for notice in notices if notice.severity == "WARNING")
        self.failsafes = [found[1] for text in warnings if (found := FAILSAFE.match(text))]
        if self.failsafes and not self.may_meet_failsafe:
            raise Violation(f"the failsafe has fired without cause for {self.failsafes}")
        self._count()
        return None

    def _count(self) -> None:
        """A statement counts as one vacuum, however many partitions it has reached."""
        reports = [self.reports.get(leaf.name, {}) for leaf in self.table.leaves]
        reports = [report for report in reports if "planned" in report]
        if len(reports) < len(self.table.leaves) and not self.may_skip:
            raise Violation(f"the engine has not vacuumed all of {self.table.name}: {self.reports}")
        if not reports:
            return
        self.completed += 1
        kind = "vacuums: engine, by statement"
        self.tally[kind] += 1
        for name, text in FEATURES.items():
            self.tally[f"{kind}, {text}"] += any(report.get(name) for report in reports)
        self.tally[f"{kind}, in several rounds"] += any(report["rounds"] > 1 for report in reports)
        if self.table.partitions:
            self.tally["partitions: vacuumed through the parent"] += len(reports)

    def vacuum_vast(self, table: Table, cue: Callable[[], None]) -> None:
        """One that runs out of memory, while the writers go on between its rounds."""
        self.litter(table, vast=True)
        self.start(
            table,
            maintenance_work_mem="64kB",
            vacuum_cost_delay=0,
            INDEX_CLEANUP="on",
            TRUNCATE=True,
        )
        while not wait([self.running], 0.05).done:
            cue()
        self.finish()

    def close_gate(self, table: Table, point: str, only_workers: bool) -> None:
        first = last = ANY_WORKER if only_workers else ANY_PROCESS
        if point in ("scanned", "finished") and not only_workers:
            leaf = self.chance.choice(table.leaves)
            pages = self.control.value(
                "SELECT relpages FROM pg_class WHERE relname = %s", leaf.name
            )
            first = self.chance.randrange(pages + 1)
            last = first + 30
        self.control.rows(
            "SELECT pg_advisory_lock(hashtext(%s), generate_series(%s::int, %s::int))",
            point,
            first,
            last,
        )

    def await_arrival(self) -> int | None:
        """The process at the gate, which may be the scheduler's, or None if the statement ended."""
        pause = 0.002
        while not wait([self.running], pause).done:
            if pid := self.control.value(WAITER):
                return int(pid)
            pause = min(pause * 1.5, 0.02)
        return None

    def open_gate(self) -> None:
        self.control.run("SELECT pg_advisory_unlock_all()")


def sql(value: object) -> str:
    return f"'{value}'" if isinstance(value, str) else str(value)
