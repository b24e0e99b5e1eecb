"""Time from a server that refuses writes to its first successful one.

One large table is at the stop limit, among thousands of younger ones. Autovacuum runs on every
side, as it does in any such emergency. It has its shortest nap, and the clock starts once it is at
work, so that it loses no time idling.
"""

import os
import subprocess
import time
from collections.abc import Sequence

import psycopg

from bench import machine
from bench.measure import Run, Sample, Side
from bench.suites.program import FLUSH_MILLISECONDS, ROWS, create_small_tables
from tools import wraparound
from tools.cluster import Cluster, as_server_user

LARGE_ROWS = 1_000_000
SMALL_TABLES = 3_000
SMALL_ROWS = 500
POLL_SECONDS = 0.01
GIVE_UP_SECONDS = 600

# The age of everything but the large table. Autovacuum passes over what is under 200 million.
CASES = {"others overdue": 1_000_000_000, "others young": 100_000_000}


def build_at_limit(cluster: Cluster, scale: float, others_age: int) -> None:
    """Only a slot keeps autovacuum away from an old cluster, so its launcher is put to sleep."""
    cluster.initdb().configure({"autovacuum_naptime": "20d", "fsync": "off"})
    with cluster.start().connect() as session:
        session.run(
            f"CREATE TABLE large AS {ROWS.format(round(LARGE_ROWS * scale))}",
            "CREATE INDEX ON large (a)",
            "ALTER DATABASE template0 ALLOW_CONNECTIONS true",
        )
    cluster.stop()
    wraparound.set_age(cluster, wraparound.AGE_AT_STOP_LIMIT - others_age)
    cluster.start()
    for database in ("template0", "template1", "postgres"):
        schemas = ["-n", "pg_catalog", "-n", "information_schema"]
        cluster.run("vacuumdb", "--freeze", *schemas, database)
    with cluster.connect() as session:
        session.run("ALTER DATABASE template0 ALLOW_CONNECTIONS false")
        create_small_tables(
            session,
            round(SMALL_TABLES * scale),
            f"CREATE TABLE %1$s AS SELECT generate_series(1, {SMALL_ROWS}) a",
        )
    cluster.stop()
    wraparound.set_age(cluster, wraparound.AGE_AT_STOP_LIMIT)


def seconds_until_write(cluster: Cluster, command: Sequence[str]) -> float:
    with cluster.connect() as session:
        session.wait_for("SELECT pid FROM pg_stat_progress_vacuum WHERE datname = 'postgres'")
        started = time.perf_counter()
        process = None
        if command:
            process = subprocess.Popen(
                [cluster.installation.bindir / command[0], *command[1:]],
                cwd=cluster.directory,
                env=cluster.environment,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                **as_server_user(),
            )
        try:
            refusals = 0
            while time.perf_counter() - started < GIVE_UP_SECONDS:
                try:
                    session.run("INSERT INTO small1 VALUES (0)")
                except psycopg.errors.ProgramLimitExceeded:
                    refusals += 1
                    time.sleep(POLL_SECONDS)
                else:
                    if refusals == 0:
                        raise RuntimeError("the server was not at the limit")
                    return time.perf_counter() - started
            raise RuntimeError("writes did not come back")
        finally:
            if process is not None:
                process.kill()
                process.wait()


def make_side(source: Cluster, cluster: Cluster, command: Sequence[str]) -> Side:
    def side() -> Sample:
        cluster.copy_from(source.data).configure({"fsync": "on", "autovacuum_naptime": 1})
        os.sync()
        seconds = seconds_until_write(cluster.start(), command)
        cluster.stop("immediate")
        return {"seconds": seconds}

    return side


def run(run: Run) -> None:
    commands = {
        "autovacuum": [],
        "vacuumdb --all": ["vacuumdb", "--all", "-j2"],
        "rescue without the engine": ["pg_upkeep", "rescue", "--cancel-autovacuum", "--engine=off"],
        "rescue": ["pg_upkeep", "rescue", "--cancel-autovacuum", "--engine=on"],
    }
    for case, others_age in CASES.items():
        if not run.wants(case):
            continue
        with Cluster(run.installation) as source, Cluster(run.installation) as cluster:
            build_at_limit(source, run.scale, others_age)
            machine.set_flush_latency(cluster, FLUSH_MILLISECONDS)
            run.compare(
                case, {name: make_side(source, cluster, each) for name, each in commands.items()}
            )
