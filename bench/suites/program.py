"""`pg_upkeep vacuum` against vacuumdb, and `pg_upkeep status` among many tables or databases."""

import json
import time
from collections.abc import Sequence
from functools import partial

from bench.measure import Run, Sample, Side
from bench.template import Template
from harness import machine
from harness.cluster import Cluster

LARGE_TABLES = 3
LARGE_ROWS = 400_000
SMALL_TABLES = 5_000
FLUSH_MILLISECONDS = 1.3
WAL_BYTES = 600 * 2**20
ROWS = "SELECT a, repeat('x', 260) AS b FROM generate_series(1, {}) a"
GIVE_UP_SECONDS = 300

# For status: how many databases there are, and how many tables in each.
CROWDS = {"status, 50,000 tables": (1, 50_000), "status, 100 databases": (100, 20)}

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


def time_status(cluster: Cluster, databases: int, *options: str) -> Sample:
    started = time.perf_counter()
    result = cluster.run("pg_upkeep", "status", "--format=json", *options)
    seconds = time.perf_counter() - started
    report = json.loads(result.stdout)
    read = [each for each in report["databases"] if each["state"] == "read"]
    if report["not_seen"] or sum(each["name"].startswith("crowd") for each in read) != databases:
        raise RuntimeError(f"status did not read everything: {report['not_seen']}")
    return {"seconds": seconds, "disturbed": False}


def measure_status(run: Run, case: str, databases: int, tables: int) -> None:
    """Without the sample of one second, what remains is the time of the reading itself."""
    steps = ("CREATE TABLE %1$s (a int PRIMARY KEY)", "INSERT INTO %1$s VALUES (1)")
    settings = {"fsync": "off", "autovacuum_naptime": "20d", "shared_buffers": "512MB"}
    with Cluster(run.installation).initdb().configure(settings).start() as cluster:
        session = cluster.connect()
        session.run("CREATE DATABASE crowd0")
        with cluster.connect("crowd0") as first:
            first.run(for_small_tables(tables, *steps), "VACUUM (ANALYZE) pg_class, pg_index")
        for number in range(1, databases):
            session.run(f"CREATE DATABASE crowd{number} TEMPLATE crowd0 STRATEGY file_copy")
        session.run("CHECKPOINT")
        side = partial(time_status, cluster, databases)
        run.compare(case, {"status": side})
        run.compare(f"{case}, no sample", {"status": partial(side, "--sample=0")})


def run(run: Run) -> None:
    for case, (databases, tables) in CROWDS.items():
        if run.wants(case):
            measure_status(
                run, case, max(round(databases * run.scale), 1), round(tables * run.scale)
            )
    if not run.wants("vacuum"):
        return
    with Template(run.installation) as template:
        template.load(churn(run.scale))
        sides = {name: make_side(template, run.scale, each) for name, each in COMMANDS.items()}
        run.compare("vacuum", sides)
