"""The ring and deletes workloads at 3.3 GB and 2 GB. They need 20 GB of disk and of memory."""

from bench.measure import Run
from bench.suites import vacuum
from bench.template import Template

RUNS_ONLY_WHEN_NAMED = True
RING_MEGABYTES = 3300
DELETES_MEGABYTES = 2048


def run(run: Run) -> None:
    with Template(run.installation, store=run.keep) as template:
        for case, conditions, contenders in [
            *vacuum.ring(template, RING_MEGABYTES * run.scale),
            *vacuum.deletes(template, DELETES_MEGABYTES * run.scale),
        ]:
            if case in ("ring", "ring, tuned") or case.startswith("deletes"):
                conditions.compare(run, case, contenders)
