"""The scheduler against autovacuum: a large table, many small ones that are due, and idling."""

import re
import statistics
import time
from functools import partial

from bench import backlog, cpu, keepers
from bench.measure import Run, Sample
from bench.template import Template
from harness.cluster import Cluster, give_to_server

ROWS = 600_000
UPDATES_PER_SECOND = 5000
ROWS_PER_STATEMENT = 10
SECONDS = 80
IDLE_DATABASES = 100
IDLE_SECONDS = 30
DUE_TABLES = 2000
IDLE_TABLES = 50_000
LONG_IDLE_SECONDS = 120  # Two of autovacuum's rounds.

# The cost settings are the defaults on both sides. The table is several times the cache.
SETTINGS = {
    "shared_preload_libraries": "pg_upkeep",
    "shared_buffers": "32MB",
    "max_wal_size": "4GB",
    "synchronous_commit": "off",
    "log_autovacuum_min_duration": 0,
    "autovacuum_naptime": "3s",
    "pg_upkeep.scheduler_naptime": "3s",
    "pg_upkeep.scheduler_min_table_size": "1MB",
}
VACUUM_LOG = re.compile(
    r'(autovacuum worker|pg_upkeep job) LOG:  automatic [a-z ]*vacuum of table "postgres.public.t"'
    r".*?elapsed: ([\d.]+) s",
    re.DOTALL,
)


def steady_updates(run: Run, ours: bool) -> Sample:
    """Updates change an indexed column, so that only a vacuum can clean up after them."""
    with Cluster(run.installation) as cluster:
        cluster.initdb().configure(SETTINGS | {"log_line_prefix": "%b ", "autovacuum": "off"})
        session = cluster.start().connect()
        session.run(
            "CREATE TABLE t (id int, v int, pad char(270))",
            f"INSERT INTO t SELECT g, 0, '' FROM generate_series(1, {ROWS}) g",
            "CREATE INDEX ON t (id, v)",
            "SELECT pg_stat_force_next_flush()",
            "VACUUM (FREEZE, ANALYZE) t",
            "CHECKPOINT",
        )
        size = "SELECT pg_total_relation_size('t')::float"
        size_before = session.value(size)
        cluster.reload({"autovacuum": "on", "pg_upkeep.scheduler": ours})

        keys = range(ROWS_PER_STATEMENT)
        script = cluster.directory / "update.sql"
        script.write_text(
            "".join(f"\\set k{n} random(1, {ROWS})\n" for n in keys)
            + f"UPDATE t SET v = v + 1 WHERE id IN ({', '.join(f':k{n}' for n in keys)})"
        )
        rate, seconds = UPDATES_PER_SECOND // ROWS_PER_STATEMENT, round(SECONDS * run.scale)
        load = ["-n", f"-R{rate}", f"-T{seconds}", "--random-seed=1", "-f", give_to_server(script)]
        output = cluster.run("pgbench", *load).stdout

        vacuums = VACUUM_LOG.findall(cluster.log())
        if session.value("SELECT count(*) FROM t") != ROWS or not vacuums:
            raise RuntimeError("rows were lost, or the run was too short for a vacuum")
        return {
            "seconds": statistics.mean(float(elapsed) for _, elapsed in vacuums),
            "vacuums": len(vacuums),
            "by_autovacuum": sum(who == "autovacuum worker" for who, _ in vacuums),
            "growth_percent": 100 * (session.value(size) / size_before - 1),
            "statements_per_second": float(re.findall(r"tps = ([\d.]+)", output)[0]),
            "disturbed": False,
        }


def idle(run: Run) -> dict[str, float]:
    """The whole cluster's use of one core, with the scheduler's defaults and no autovacuum."""
    with Cluster(run.installation) as cluster:
        settings = {"shared_preload_libraries": "pg_upkeep", "autovacuum": "off", "fsync": "off"}
        session = cluster.initdb().configure(settings).start().connect()
        session.run(*(f"CREATE DATABASE d{n} STRATEGY FILE_COPY" for n in range(IDLE_DATABASES)))
        used = partial(cpu.of_server, cluster)

        before = used()
        cluster.reload({"pg_upkeep.scheduler": "on"})
        session.wait_for("SELECT min(xact_commit) > 0 FROM pg_stat_database WHERE datname ~ '^d'")
        time.sleep(1)
        after_first_round = used()
        time.sleep(IDLE_SECONDS)
        return {
            "first_round_cpu_seconds": round(after_first_round - before, 3),
            "percent_of_a_core": round(100 * (used() - after_first_round) / IDLE_SECONDS, 3),
        }


def due_tables(run: Run, case: str) -> None:
    with Template(run.installation) as template:
        backlog.prepare_due_tables(template, max(round(DUE_TABLES * run.scale), 1))
        sides = keepers.chosen(run).items()
        run.compare(case, {name: partial(backlog.work_off, template, each) for name, each in sides})
    for name, side in run.cases[case]["sides"].items():
        text = "{seconds} s, {seconds_from_start} s from the start, {scans_of_pg_class:.0f} scans"
        print(f"    {name}: {text.format_map(side)} of pg_class", flush=True)


def idle_tables(run: Run, case: str) -> None:
    databases = max(round(IDLE_DATABASES * run.scale), 1)
    with Cluster(run.installation) as cluster:
        cluster.initdb().configure({"autovacuum": "off", "fsync": "off"}).start()
        backlog.fill_with_databases(cluster, databases, IDLE_TABLES // IDLE_DATABASES)
        run.cases[case] = {}
        for name, keeper in keepers.chosen(run).items():
            run.cases[case][name] = backlog.idle(cluster, keeper, run.seconds or LONG_IDLE_SECONDS)
            print(f"  {case}, {name}: {run.cases[case][name]}", flush=True)


def run(run: Run) -> None:
    side = partial(steady_updates, run)
    run.compare(
        "steady updates", {"autovacuum": partial(side, False), "scheduler": partial(side, True)}
    )
    if run.wants("idle"):
        run.cases["idle"] = idle(run)
        print(f"  idle: {run.cases['idle']}")
    for case, measure in {"due tables": due_tables, "quiet tables": idle_tables}.items():
        if run.wants(case):
            measure(run, case)
