"""The extremes: tables with next to nothing to do, and a table of ten times the size."""

import functools
import re
import time
from collections.abc import Callable
from pathlib import Path

from bench import outcome
from bench.measure import Run, Sample, undisturbed
from bench.template import TOOLS, Template
from bench.vacuuming import SSD_FLUSH_MS, STOCK, UPKEEP, Conditions
from harness import workloads
from harness.cluster import Cluster
from harness.session import Session

STATEMENTS = 300
TURNS = 21
GROWTH_MEGABYTES = 150
WORK_MEMORY_KB = 64 * 1024

# With so little memory, anything that grows with the table stands out.
ORDERS_ROWS = 250_000
SCARCE_MEMORY_KB = 1024
WORKERS = 2

TRIFLES = {
    "one page": ("one_page", "SELECT"),
    "one page, one dead row": ("one_page", "UPDATE one_page SET id = id WHERE id = 1"),
    "nothing to do, 100 MB": ("t", "SELECT"),
}


def repeated_vacuum(session: Session, table: str, change: str) -> Sample:
    """Without the database's horizon, which would hide the table's own cost."""
    seconds = 0.0
    for _ in range(STATEMENTS):
        session.run(change)
        started = time.perf_counter()
        session.run(f"VACUUM (SKIP_DATABASE_STATS) {table}")
        seconds += time.perf_counter() - started
    return {"seconds": seconds / STATEMENTS, "disturbed": False}  # All is in shared buffers.


def trifles(run: Run, template: Template) -> None:
    one_page = "CREATE TABLE one_page AS SELECT generate_series(1, 100) id"
    indexes = ("CREATE INDEX ON one_page (id)", "CREATE INDEX ON t (id)")
    template.load((*TOOLS, *workloads.fresh_load(100).setup, one_page, *indexes, "VACUUM FREEZE"))

    with template.running({"synchronous_commit": "off"}, 0, SSD_FLUSH_MS) as server:
        # One session for both sides, since it matters which core a process happens to share.
        session = UPKEEP.connect(server)

        def side(enabled: bool, table: str, change: str) -> Sample:
            session.run(f"SET pg_upkeep.enabled = {enabled}")
            return repeated_vacuum(session, table, change)

        for case, work in TRIFLES.items():
            sides = {
                name: functools.partial(side, contender.engine, *work)
                for name, contender in {"default": STOCK, "pg_upkeep": UPKEEP}.items()
            }
            run.compare(case, sides, TURNS)


def private_kilobytes(pid: int) -> int:
    try:
        found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    except (FileNotFoundError, ProcessLookupError):  # A worker has left.
        return 0
    return int(found[1]) if found else 0


def shared_kilobytes(server: Cluster) -> int:
    try:
        return sum(file.stat().st_size for file in (server.data / "pg_dynshmem").iterdir()) // 1024
    except FileNotFoundError:
        return 0


def memory_in_use(template: Template, workload: workloads.Workload, limit_kb: int) -> Sample:
    """The peak of the leader's private memory plus dynamic shared memory, above their idle level.

    A worker's peak is that of its whole process, whose start alone takes a few megabytes.
    """
    settings = {"dynamic_shared_memory_type": "mmap", "maintenance_work_mem": f"{limit_kb}kB"}
    with Conditions(template, workload, settings).running() as (server, expected):
        session, watcher = UPKEEP.connect(server), server.connect()
        workers = "SELECT pid FROM pg_stat_activity WHERE leader_pid = %s"
        idle = peak = private_kilobytes(session.pid) + shared_kilobytes(server)
        worker_peak = 0
        running = session.start(workload.statement(f"PARALLEL {WORKERS}"))
        while not running.done():
            peak = max(peak, private_kilobytes(session.pid) + shared_kilobytes(server))
            for (pid,) in watcher.rows(workers, session.pid):
                worker_peak = max(worker_peak, private_kilobytes(pid))
            time.sleep(0.002)
        report = outcome.report(running.result(), engine=True)
        outcome.check(session, report, expected)
    return {
        "memory_kb": peak - idle,
        "worker_kb": worker_peak,
        "ring_kb": report["ring_kb"] * (WORKERS + 1),
        "maintenance_work_mem_kb": limit_kb,
    }


def growth(
    run: Run,
    template: Template,
    case: str,
    workload_of: Callable[[int], workloads.Workload],
    limit_kb: int,
) -> None:
    """Fails if the larger table needs more than maintenance_work_mem beyond the smaller one."""
    if not run.wants(case):
        return
    samples, totals = {}, {}
    for label, factor in {"ten times": 10, "once": 1}.items():
        workload = workload_of(factor)
        # The same checkpoints for both: none.
        side = Conditions(template, workload, {"max_wal_size": "64GB"}).side(UPKEEP)
        memory = memory_in_use(template, workload, limit_kb)
        samples[label] = [undisturbed(side) | memory for _ in range(max(run.repeats, 1))]
        totals[label] = memory["memory_kb"] + WORKERS * memory["worker_kb"]
        print(f"  {case}, {label}: {memory}")
    run.record(case, samples)
    if (more := totals["ten times"] - totals["once"]) > limit_kb:
        raise RuntimeError(f"ten times the table took {more} kB more memory, not {limit_kb} kB")


def run(run: Run) -> None:
    def ring(factor: int) -> workloads.Workload:
        return workloads.ring(GROWTH_MEGABYTES * run.scale * factor)

    def orders(factor: int) -> workloads.Workload:
        return workloads.orders(round(ORDERS_ROWS * run.scale * factor))

    with Template(run.installation, store=run.keep) as template:
        if run.wants(*TRIFLES):
            trifles(run, template)
        growth(run, template, "growth", ring, WORK_MEMORY_KB)
        growth(run, template, "growth with five indexes", orders, SCARCE_MEMORY_KB)
