"""An ordinary crash recovery: each page's first change since the checkpoint carries its image."""

from bench import replay
from bench.measure import Run

MEGABYTES = {"cached": 192, "local": 192, "16000 IOPS": 192, "3000 IOPS": 96, "spinning": 12}


def run(run: Run) -> None:
    replay.run_on_volumes(run, MEGABYTES, updates_per_page=2, images=True)
