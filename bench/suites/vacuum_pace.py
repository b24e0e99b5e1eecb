"""What pg_upkeep.max_slowdown leaves to a saturated pgbench, and what it costs an idle server."""

import re
import statistics
import time
from collections import Counter
from dataclasses import replace

from bench import outcome, volume
from bench.measure import Run, Sample, Side
from bench.suites.vacuum_neighbours import PGBENCH_SCALE, pgbench, wait_until_logged
from bench.suites.vacuum_tables import CAPPED, ORDERS_ROWS, VOLUME, tuned
from bench.template import Template
from bench.vacuuming import UPKEEP, Conditions, Contender, upkeep_with
from harness import workloads
from harness.cluster import Cluster
from harness.session import Session
from harness.workloads import Workload

PACED = upkeep_with("max_slowdown = 15")
SIDES = {"full speed": UPKEEP, "max_slowdown 15": PACED}
LOADS = {"read-write": (), "read-only": ("--select-only",)}
WARM_UP_SECONDS = 1.5
ALONE_SECONDS = 2
PGBENCH_WAL_BYTES = 160 * 2**20
RING_MEGABYTES = 300
PARTS = ("part1", "part2", "part3")


def with_pgbench(workload: Workload) -> Workload:
    """pgbench has a database of its own, so that the checks do not count its rows."""

    def load(server: Cluster) -> None:
        server.connect().run("CREATE DATABASE bank")
        server.run("pgbench", "--initialize", f"--scale={PGBENCH_SCALE}", "bank")

    return replace(workload, name=f"{workload.name}-pgbench", client=load)


def ring_in_parts(megabytes: float) -> Workload:
    setup = workloads.ring(megabytes / len(PARTS)).setup
    renamed = tuple(re.sub(r"\bt\b", part, step) for part in PARTS for step in setup)
    return Workload("ring-parts", renamed, table=", ".join(PARTS))


def ring_for_stock(megabytes: float) -> Workload:
    """The engine takes no table of another access method, even if that is heap by another name."""
    other = (
        "CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler",
        "SET default_table_access_method = other",
    )
    return Workload("ring-other", other + workloads.ring(megabytes).setup)


def warm_bank(server: Cluster) -> None:
    """Afterwards pgbench's pages are cached, and have their images in the WAL."""
    with server.connect("bank") as session:
        session.run("CREATE EXTENSION pg_prewarm")
        session.run("UPDATE pgbench_accounts SET abalance = 1 WHERE aid % 30 = 0")
        for _ in range(5):
            session.run("SELECT pg_prewarm(oid) FROM pg_class WHERE relname LIKE 'pgbench%'")


def p99(latencies: list[float]) -> float:
    return statistics.quantiles(latencies, n=100)[-1]


def against_alone(logged: list[tuple[float, float]], started: float, ended: float) -> Sample:
    """The usual rate and p99 are those of the seconds just before and just after the vacuum."""
    beside = [took for end, took in logged if started <= end <= ended]
    alone = [
        took
        for end, took in logged
        if 0 < started - end <= ALONE_SECONDS or 0 < end - ended <= ALONE_SECONDS
    ]
    usual = len(alone) / (2 * ALONE_SECONDS)
    return {
        "usual_tps": usual,
        "usual_p99_ms": p99(alone),
        "percent_kept": 100 * len(beside) / (ended - started) / usual,
        "p99_ratio": p99(beside) / p99(alone),
    }


def vacuum_tables(sessions: list[Session], tables: tuple[str, ...], engine: bool) -> Counter[str]:
    running = [
        session.start(f"VACUUM (VERBOSE) {table}")
        for session, table in zip(sessions, tables, strict=True)
    ]
    return outcome.report([notice for each in running for notice in each.result()], engine)


def beside_pgbench(
    conditions: Conditions,
    contender: Contender,
    options: tuple[str, ...],
    tables: tuple[str, ...] = ("t",),
    engine: bool = True,
) -> Side:
    """Each of the tables is vacuumed by a session of its own, all at once."""

    def run() -> Sample:
        with conditions.running() as (server, expected):
            sessions = [contender.connect(server) for _ in tables]
            warm_bank(server)
            with conditions.template.volume.limited(), pgbench(server, *options, "bank") as log:
                time.sleep(WARM_UP_SECONDS + ALONE_SECONDS)
                started = time.time()
                report = vacuum_tables(sessions, tables, engine)
                ended = time.time()
                time.sleep(ALONE_SECONDS + 0.5)
                logged = wait_until_logged(log, ended + ALONE_SECONDS)
            outcome.check(sessions[0], report, expected)
        sample = {"seconds": ended - started, "disturbed": False}
        return sample | against_alone(logged, started, ended)

    return run


def as_load_ends(conditions: Conditions) -> Side:
    """Its time is that from pgbench's end to the last pause that is seen.

    The watcher is a session too, and would be spared if it looked more often.
    """

    def run() -> Sample:
        with conditions.running() as (server, expected):
            session, watcher = PACED.connect(server), server.connect()
            warm_bank(server)
            with pgbench(server, "bank") as log:
                wait_until_logged(log, time.time())
                running = session.start("VACUUM (VERBOSE) t")
                time.sleep(1)
            ended = paused = time.perf_counter()
            while not running.done():
                if watcher.value("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'UpkeepPace'"):
                    paused = time.perf_counter()
                time.sleep(0.1)
            unpaused = time.perf_counter() - paused
            outcome.check(session, outcome.report(running.result(), True), expected)
        return {"seconds": paused - ended, "unpaused_seconds": unpaused, "disturbed": False}

    return run


def measure(run: Run, case: str, side: Side) -> None:
    """Each side is a case of its own, since it is compared with pgbench alone, not with another."""

    def shown() -> Sample:
        sample = side()
        if "percent_kept" in sample:
            rate = "{seconds:.2f} s, {percent_kept:.0f}% of {usual_tps:.0f}/s".format_map(sample)
            latency = "p99 {p99_ratio:.2f} times {usual_p99_ms:.2f} ms".format_map(sample)
            print(f"    {rate}, {latency}", flush=True)
        return sample

    if run.repeats:
        run.compare(case, {"pg_upkeep": shown})


def compare_loads(run: Run, disk: str, conditions: Conditions) -> None:
    for load, options in LOADS.items():
        for name, who in SIDES.items():
            measure(run, f"{load}, {disk}, {name}", beside_pgbench(conditions, who, options))


def compare_rings(run: Run, template: Template) -> None:
    megabytes = RING_MEGABYTES * run.scale
    for case, workload, tables, engine in (
        ("three at once", ring_in_parts(megabytes), PARTS, True),
        ("left to stock", ring_for_stock(megabytes), ("t",), False),
    ):
        conditions = tuned(
            Conditions(template, with_pgbench(workload), others_wal_bytes=PGBENCH_WAL_BYTES)
        )
        for name, who in SIDES.items():
            measure(run, f"{case}, {name}", beside_pgbench(conditions, who, (), tables, engine))


def run(run: Run) -> None:
    orders = with_pgbench(workloads.orders(round(ORDERS_ROWS * run.scale)))
    with Template(run.installation, store=run.keep) as template:
        local = tuned(Conditions(template, orders, others_wal_bytes=PGBENCH_WAL_BYTES))
        local.compare(run, "idle", SIDES)
        measure(run, "end of the load", as_load_ends(local))
        compare_loads(run, "local", local)
        compare_rings(run, template)
        capped_cases = (f"{load}, {CAPPED}, {name}" for load in LOADS for name in SIDES)
        if run.wants(*capped_cases) and volume.available(VOLUME):
            with (
                volume.mounted(VOLUME, 1 + 4 * run.scale) as mounted,
                Template(run.installation, mounted, template.store) as capped,
            ):
                compare_loads(run, CAPPED, replace(local, template=capped, flush_ms=0))
