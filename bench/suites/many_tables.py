"""One VACUUM for each of many small tables, where stock's time goes to the frozen horizon.

Stock is the same server with pg_upkeep.enabled = off. In a run over all tables it is given only
the first thousand, because it would take minutes, and both sides are compared per table.
"""

import contextlib
import random
import re
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from bench.charts import speedup_bars
from bench.measure import Run, Sample
from harness.cluster import Cluster, give_to_server
from harness.installation import state_directory

SETTINGS = {
    "shared_preload_libraries": "pg_upkeep",
    "autovacuum": "off",
    "autovacuum_naptime": 1,
    "autovacuum_max_workers": 1,
    "autovacuum_freeze_max_age": 150_000,
    "shared_buffers": "512MB",
    "log_lock_waits": "on",
}
SESSIONS = 4
STOCK_TABLES = 1000
ORDERS = ("creation order", "oldest first", "shuffled")
CATALOGS = """SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
              WHERE relkind = 'r' AND relname !~ '^t[0-9]+$'"""


def create_tables(cluster: Cluster, count: int) -> None:
    cluster.configure({"fsync": "off"}).start()
    cluster.connect().run(
        "CREATE EXTENSION pg_upkeep",
        "CREATE DATABASE neglected",
        f"""DO $$ BEGIN FOR i IN 1..{count} LOOP
                EXECUTE format('CREATE TABLE t%s AS SELECT 1 a', i); COMMIT;
            END LOOP; END $$""",
        "VACUUM (FREEZE, ANALYZE)",
    )
    cluster.stop()
    cluster.configure({"fsync": "on"})


@contextlib.contextmanager
def cluster_with(run: Run, count: int) -> Iterator[Cluster]:
    """The data directory is kept for the next run, because the largest takes long to make."""
    home = state_directory() / f"many-tables-{run.installation.version}-{count}"
    home.mkdir(exist_ok=True)
    with Cluster(run.installation, give_to_server(home) / "data") as cluster:
        if not (home / "complete").exists():
            create_tables(cluster.initdb().configure(SETTINGS), count)
            (home / "complete").touch()
        yield cluster.configure(SETTINGS).start()
        cluster.stop()


def script(cluster: Cluster, name: str, statements: list[str]) -> Path:
    file = cluster.directory / f"{name}.sql"
    file.write_text("".join(f"{statement};\n" for statement in statements))
    return give_to_server(file)


def one_table(cluster: Cluster, table: str, ours: bool) -> Sample:
    cluster.environment["PGOPTIONS"] = f"-c pg_upkeep.enabled={ours}"
    output = cluster.run("pgbench", "-n", "-T1", "-f", script(cluster, "one", [f"VACUUM {table}"]))
    del cluster.environment["PGOPTIONS"]
    rate = re.findall(r"tps = ([\d.]+)", output.stdout)[0]
    return {"seconds": 1 / float(rate), "disturbed": False}


def make_old(cluster: Cluster, count: int, order: str) -> None:
    """The tables hold the horizon: with one age in creation order, otherwise with one each.

    They are all frozen, so lowering their relfrozenxid is as good as restoring a copy.
    """
    with cluster.connect() as session:
        first = session.value("SELECT pg_current_xact_id()::text::bigint") - count
        step = 0 if order == "creation order" else 1
        session.run(
            f"""UPDATE pg_class
                SET relfrozenxid = ({first} + {step} * (substr(relname, 2)::int - 1))::text::xid
                WHERE relname ~ '^t[0-9]+$'""",
            f"UPDATE pg_database SET datfrozenxid = '{first}' WHERE datname = 'postgres'",
            "VACUUM (FULL) pg_class",
            f"VACUUM (FREEZE) {session.value(CATALOGS)}",
        )


def check_horizon(cluster: Cluster) -> None:
    with cluster.connect() as session:
        if not session.value(
            """SELECT age(datfrozenxid) = (SELECT max(age(relfrozenxid)) FROM pg_class
                                           WHERE relkind IN ('r', 'm', 't'))
               FROM pg_database WHERE datname = 'postgres'"""
        ):
            raise RuntimeError("datfrozenxid is not that of the oldest table")


def table_by_table(cluster: Cluster, count: int, order: str, ours: bool) -> Sample:
    """Stock's lock waits come from the log, which misses those under a millisecond."""
    make_old(cluster, count, order)
    numbers = list(range(1, count + 1))
    if order == "shuffled":
        random.Random(1).shuffle(numbers)
    statements = [f"VACUUM (FREEZE) t{n}" for n in numbers[: None if ours else STOCK_TABLES]]
    prelude = [f"SET pg_upkeep.enabled = {ours}", "SET deadlock_timeout = 1"]
    files = [script(cluster, f"s{n}", prelude + statements[n::SESSIONS]) for n in range(SESSIONS)]

    with cluster.connect() as session, ThreadPoolExecutor(SESSIONS) as pool:
        counts = "SELECT scans, lock_waits FROM upkeep.horizon"
        (before,), logged = session.rows(counts), len(cluster.log())
        started = time.perf_counter()
        list(pool.map(partial(cluster.run, "psql", "-qX", "-vON_ERROR_STOP=1", "-f"), files))
        seconds = time.perf_counter() - started
        (after,), log = session.rows(counts), cluster.log()[logged:]

    logged_waits = len(re.findall(r"acquired ExclusiveLock on pg_database.datfrozenxid", log))
    return {
        "seconds": seconds / len(statements),
        "scans_per_table": (after[0] - before[0]) / len(statements) if ours else 1,
        "lock_waits_per_table": (after[1] - before[1] if ours else logged_waits) / len(statements),
        "disturbed": False,
    }


def status(cluster: Cluster) -> Sample:
    started = time.perf_counter()
    result = cluster.run("pg_upkeep", "status", check=False)
    if result.returncode not in (0, 2):
        raise RuntimeError(f"status failed:\n{result.stderr}")
    return {"seconds": time.perf_counter() - started, "disturbed": False}


@contextlib.contextmanager
def busy_autovacuum(cluster: Cluster) -> Iterator[None]:
    session = cluster.connect()
    session.run(
        "CREATE TABLE IF NOT EXISTS churn WITH (autovacuum_vacuum_threshold = 0) AS SELECT 1 a"
    )
    cluster.reload({"autovacuum": "on"})
    done = threading.Event()

    def churn() -> None:
        while not done.wait(0.1):
            session.run("UPDATE churn SET a = a", "SELECT pg_stat_force_next_flush()")

    with ThreadPoolExecutor(1) as pool:
        churning = pool.submit(churn)
        try:
            yield
        finally:
            done.set()
        churning.result()
    cluster.reload({"autovacuum": "off"})


@contextlib.contextmanager
def past_freeze_limit(cluster: Cluster) -> Iterator[None]:
    """Another database is too old, and a lock keeps autovacuum from curing that."""
    with cluster.connect("neglected") as locker, cluster.connect() as session:
        locker.run("CREATE TABLE IF NOT EXISTS old ()", "BEGIN", "LOCK old IN SHARE MODE")
        burn = """DO $$ BEGIN FOR i IN 1..76000 LOOP
                      PERFORM pg_current_xact_id(); COMMIT;
                  END LOOP; END $$"""
        session.run("SET synchronous_commit = off", burn, "VACUUM (FREEZE)", burn)
        yield
        age = session.value("SELECT max(age(datfrozenxid)) FROM pg_database")
        if age <= SETTINGS["autovacuum_freeze_max_age"]:
            raise RuntimeError("the cluster did not stay past its freeze limit")


def compare_runs(run: Run, cluster: Cluster, count: int) -> None:
    def compare(label: str, order: str) -> None:
        side = partial(table_by_table, cluster, count, order)
        sides = {"stock": partial(side, False), "pg_upkeep": partial(side, True)}
        run.compare(f"{count:,} tables, {label}", sides)

    for order in ORDERS:
        compare(order, order)
        check_horizon(cluster)
    for label, condition in (
        ("beside autovacuum", busy_autovacuum),
        ("past the freeze limit", past_freeze_limit),
    ):
        if run.wants(f"{count:,} tables, {label}"):
            with condition(cluster):
                compare(label, "oldest first")


def run(run: Run) -> None:
    large = round(50_000 * run.scale)
    for count in (0, 200, 1000, large // 10, large):
        with cluster_with(run, count) as cluster:
            side = partial(one_table, cluster, "t1" if count else "pg_am")
            sides = {"stock": partial(side, False), "pg_upkeep": partial(side, True)}
            if count != large // 10:
                run.compare(f"one table among {count:,}", sides, repeats=max(run.repeats, 3))
            if count == large:
                run.compare(f"status among {count:,}", {"pg_upkeep": partial(status, cluster)})
            if count in (large // 10, large):
                compare_runs(run, cluster, count)


def chart(results: dict[str, Any], directory: Path) -> None:
    ratios = {
        name: case["speedup"]["stock"] for name, case in results["cases"].items() if case["speedup"]
    }
    speedup_bars("VACUUM of small tables, against stock", ratios, directory / "many_tables.svg")
