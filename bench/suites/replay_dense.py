"""Recovery of updates to most pages of a table, without images: pages evicted since theirs."""

from bench import replay
from bench.measure import Run

MEGABYTES = {"cached": 256, "local": 256, "16000 IOPS": 256, "3000 IOPS": 96, "spinning": 12}


def run(run: Run) -> None:
    replay.run_on_volumes(run, MEGABYTES, updates_per_page=2, images=False)
