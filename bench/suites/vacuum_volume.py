"""Sparse deletes in a cold table on a cloud volume, where each request counts."""

from bench import volume
from bench.measure import Run
from bench.template import Template
from bench.vacuuming import STOCK, UPKEEP, Conditions
from harness import workloads

VOLUME = "3000 IOPS"
MEGABYTES = 100
EVERY = (500, 1000, 5000)


def run(run: Run) -> None:
    if not volume.available(VOLUME):
        return
    megabytes = MEGABYTES * run.scale
    with (
        volume.mounted(VOLUME, 0.5 + 5 * megabytes / 1024) as mounted,
        Template(run.installation, mounted, run.keep) as template,
    ):
        for every in EVERY:
            workload = workloads.deletes(megabytes, every, 0)
            conditions = Conditions(template, workload, flush_ms=0, cold=True)
            case = f"deletes 1/{every}, cold, {VOLUME}"
            conditions.compare(run, case, {"default": STOCK, "pg_upkeep": UPKEEP})
