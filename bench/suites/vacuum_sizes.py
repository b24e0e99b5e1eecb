"""The extremes: tables with next to nothing to do, and a table of ten times the size."""

import functools
import re
import time
from pathlib import Path

from bench.measure import Run, Sample, undisturbed
from bench.template import Template
from bench.vacuuming import SSD_FLUSH_MS, STOCK, TOOLS, UPKEEP, Conditions
from harness import workloads
from harness.session import Session

STATEMENTS = 300
TURNS = 21
GROWTH_MEGABYTES = 150
WORK_MEMORY_KB = 64 * 1024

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
    template.load((*workloads.fresh_load(100).setup, one_page, *indexes, "VACUUM FREEZE"))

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
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) if found else 0


def memory_in_use(template: Template, workload: workloads.Workload) -> Sample:
    """Peaks of the leader's private memory and of dynamic shared memory, above their idle level."""
    with template.running({"dynamic_shared_memory_type": "mmap"}, 0, 0) as server:
        session = UPKEEP.connect(server)

        def now() -> int:
            try:
                shared = sum(
                    file.stat().st_size for file in (server.data / "pg_dynshmem").iterdir()
                )
            except FileNotFoundError:
                shared = 0
            return private_kilobytes(session.pid) + shared // 1024

        idle = peak = now()
        running = session.start(f"VACUUM ({workload.options}) t")
        while not running.done():
            peak = max(peak, now())
            time.sleep(0.02)
        running.result()
    return {"memory_kb": peak - idle, "maintenance_work_mem_kb": WORK_MEMORY_KB}


def growth(run: Run, template: Template) -> None:
    samples = {}
    for label, factor in {"ten times": 10, "once": 1}.items():
        megabytes = GROWTH_MEGABYTES * run.scale * factor
        workload = workloads.ring(megabytes)
        template.load(workload.setup)
        # The same checkpoints for both: none.
        side = Conditions(template, workload, 0.75 * megabytes, {"max_wal_size": "64GB"}).side(
            UPKEEP
        )
        memory = memory_in_use(template, workload)
        samples[label] = [undisturbed(side) | memory for _ in range(run.repeats)]
    run.record("growth", samples)


def run(run: Run) -> None:
    with Template(run.installation) as template:
        template.load(TOOLS)
        if run.wants(*TRIFLES):
            trifles(run, template)
        if run.wants("growth"):
            growth(run, template)
