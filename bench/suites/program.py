"""`pg_upkeep vacuum` against vacuumdb, on a few large tables and thousands of small ones."""

import time
from collections.abc import Sequence

from bench.measure import Run, Sample, Side
from bench.template import Template
from harness import machine

LARGE_TABLES = 3
LARGE_ROWS = 400_000
SMALL_TABLES = 5_000
FLUSH_MILLISECONDS = 1.3
WAL_BYTES = 600 * 2**20
ROWS = "SELECT a, repeat('x', 260) AS b FROM generate_series(1, {}) a"
GIVE_UP_SECONDS = 300

# The server's own files are read, and the program's. More than this means that the cache was lost.
TOLERATED_READ_KILOBYTES = 32 * 1024

COMMANDS = {
    "vacuumdb": ["vacuumdb", "-j2"],
    "vacuumdb, 16 MB ring": ["vacuumdb", "-j2", "--buffer-usage-limit=16MB"],
    "vacuumdb, no ring": ["vacuumdb", "-j2", "--buffer-usage-limit=0"],
    "without the engine": ["pg_upkeep", "vacuum", "-j2", "--engine=off"],
    "with the engine": ["pg_upkeep", "vacuum", "-j2", "--engine=on"],
}


def for_small_tables(count: int, *steps: str) -> str:
    """A statement that runs the steps for each table, whose name stands in them as %1$s."""
    body = "".join(f"EXECUTE format($step${step}$step$, 'small' || i);" for step in steps)
    return (
        f"DO $$ BEGIN FOR i IN 1..{count} LOOP {body}"
        " IF i % 200 = 0 THEN COMMIT; END IF; END LOOP; END $$"
    )


def churn(scale: float) -> list[str]:
    statements = []
    for number in range(LARGE_TABLES):
        statements += [
            f"CREATE TABLE large{number} AS {ROWS.format(round(LARGE_ROWS * scale))}",
            f"CREATE INDEX ON large{number} (a)",
            "BEGIN",
            f"UPDATE large{number} SET b = b WHERE a % 10 = 0",
            f"DELETE FROM large{number} WHERE a % 10 IN (1, 4, 7)",
            "COMMIT",
        ]
    small_tables = for_small_tables(
        round(SMALL_TABLES * scale),
        "CREATE TABLE %1$s AS SELECT generate_series(1, 100) a",
        "CREATE INDEX ON %1$s (a)",
        "DELETE FROM %1$s WHERE a <= 30",
    )
    return [*statements, small_tables]


def make_side(template: Template, scale: float, command: Sequence[str]) -> Side:
    def side() -> Sample:
        with template.running({}, round(WAL_BYTES * scale), FLUSH_MILLISECONDS) as cluster:
            read_before = machine.kilobytes_read_from_disk()
            started = time.perf_counter()
            cluster.run(*command, timeout=GIVE_UP_SECONDS)
            seconds = time.perf_counter() - started
            from_disk = machine.kilobytes_read_from_disk() - read_before
            done = cluster.connect().value(
                "SELECT count(*) FROM pg_stat_user_tables WHERE vacuum_count = 1 AND n_dead_tup = 0"
            )
        if done != LARGE_TABLES + round(SMALL_TABLES * scale):
            raise RuntimeError(f"{' '.join(command)} cleaned {done} tables")
        return {"seconds": seconds, "disturbed": from_disk > TOLERATED_READ_KILOBYTES}

    return side


def run(run: Run) -> None:
    if not run.wants("vacuum"):
        return
    with Template(run.installation) as template:
        template.load(churn(run.scale))
        sides = {name: make_side(template, run.scale, each) for name, each in COMMANDS.items()}
        run.compare("vacuum", sides)
