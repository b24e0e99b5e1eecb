"""Recovery of updates to one page in twenty, without images: little can be merged."""

from bench import replay
from bench.measure import Run

MEGABYTES = {"local": 512, "16000 IOPS": 512, "3000 IOPS": 512, "spinning": 96}


def run(run: Run) -> None:
    replay.run_on_volumes(run, MEGABYTES, updates_per_page=0.05, images=False)
