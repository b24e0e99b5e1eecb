"""Time from a server that refuses writes to its first successful one.

One large table is at the stop limit, among thousands of younger ones. Autovacuum runs on every
side, as it does in any such emergency. It has its shortest nap, and the clock starts as it gets
hold of the large table, so that it loses no time idling.
"""

import contextlib
import subprocess
import time
from collections.abc import Iterator, Sequence

import psycopg

from bench.measure import Run, Sample, Side
from bench.suites.program import (
    FLUSH_MILLISECONDS,
    ROWS,
    TOLERATED_READ_KILOBYTES,
    for_small_tables,
)
from bench.template import Template
from harness import machine, wraparound
from harness.cluster import Cluster, as_server_user
from harness.session import Session

LARGE_ROWS = 1_000_000
SMALL_TABLES = 3_000
SMALL_ROWS = 500
WAL_BYTES = 450 * 2**20
POLL_SECONDS = 0.01
GIVE_UP_SECONDS = 120

# The age of everything but the large table. Autovacuum passes over what is under 200 million.
CASES = {"others overdue": 1_000_000_000, "others young": 100_000_000}

COMMANDS = {
    "autovacuum": [],
    "vacuumdb --all": ["vacuumdb", "--all", "-j2"],
    "rescue without the engine": ["pg_upkeep", "rescue", "--cancel-autovacuum", "--engine=off"],
    "rescue": ["pg_upkeep", "rescue", "--cancel-autovacuum", "--engine=on"],
}


def build_at_limit(cluster: Cluster, scale: float, others_age: int) -> None:
    """Only a slot keeps autovacuum away from an old cluster, so its launcher is put to sleep."""
    cluster.configure({"autovacuum": "on", "autovacuum_naptime": "20d", "fsync": "off"})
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
        session.run(
            "ALTER DATABASE template0 ALLOW_CONNECTIONS false",
            for_small_tables(
                round(SMALL_TABLES * scale),
                f"CREATE TABLE %1$s AS SELECT generate_series(1, {SMALL_ROWS}) a",
            ),
        )
    cluster.stop()
    wraparound.set_age(cluster, wraparound.AGE_AT_STOP_LIMIT)


def can_write(session: Session) -> bool:
    try:
        session.run("INSERT INTO small1 VALUES (0)")
    except psycopg.errors.ProgramLimitExceeded:
        return False
    return True


def set_autovacuum_going(cluster: Cluster) -> None:
    """A lock holds it at the large table, so that however small that is, we do not miss it."""
    with cluster.connect() as gate, cluster.connect() as session:
        gate.run("BEGIN", "LOCK large IN SHARE UPDATE EXCLUSIVE MODE")
        cluster.reload({"autovacuum_naptime": 1})
        session.wait_for(
            "SELECT pid FROM pg_locks WHERE relation = 'large'::regclass AND NOT granted"
        )
        if can_write(session):
            raise RuntimeError("the server was not at the limit")
        gate.run("COMMIT")


@contextlib.contextmanager
def running(cluster: Cluster, command: Sequence[str]) -> Iterator[None]:
    if not command:
        yield
        return
    with subprocess.Popen(
        [cluster.installation.bindir / command[0], *command[1:]],
        cwd=cluster.directory,
        env=cluster.environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **as_server_user(),
    ) as process:
        try:
            yield
            if command[0] == "pg_upkeep" and process.poll():
                raise RuntimeError(f"rescue exited with {process.returncode}")
        finally:
            process.kill()


def time_until_write(cluster: Cluster, command: Sequence[str]) -> Sample:
    session = cluster.connect()
    set_autovacuum_going(cluster)
    read_before = machine.kilobytes_read_from_disk()
    started = time.perf_counter()
    with running(cluster, command):
        while not can_write(session):
            if time.perf_counter() - started > GIVE_UP_SECONDS:
                raise RuntimeError("writes did not come back")
            time.sleep(POLL_SECONDS)
        seconds = time.perf_counter() - started
    from_disk = machine.kilobytes_read_from_disk() - read_before
    return {"seconds": seconds, "disturbed": from_disk > TOLERATED_READ_KILOBYTES}


def make_side(template: Template, scale: float, command: Sequence[str]) -> Side:
    def side() -> Sample:
        wal_bytes = round(WAL_BYTES * scale)
        with template.running({"fsync": "on"}, wal_bytes, FLUSH_MILLISECONDS) as cluster:
            return time_until_write(cluster, command)

    return side


def run(run: Run) -> None:
    for case, others_age in CASES.items():
        if not run.wants(case):
            continue
        with Template(run.installation) as template:
            build_at_limit(template.source, run.scale, others_age)
            sides = {name: make_side(template, run.scale, each) for name, each in COMMANDS.items()}
            run.compare(case, sides)
