"""The time that each segment takes, across checkpoints, on the capped volume.

After each checkpoint come images, and then changes without them. Those stand for changes to pages
that have been evicted since their image, and so go to pages that replay has not seen.
"""

import bisect
import contextlib
import functools
import re
import time
from pathlib import Path
from typing import Any

from bench import replay, replay_charts, volume
from bench.measure import Run, Sample
from harness.cluster import Cluster

VOLUME = "3000 IOPS"
CYCLES = 3
WITH_IMAGES = 0.3  # of each cycle's pages


def segment_in_replay(cluster: Cluster) -> str:
    """The startup process shows it in its title."""
    assert cluster.postmaster is not None
    children = Path(f"/proc/{cluster.postmaster.pid}/task/{cluster.postmaster.pid}/children")
    for pid in children.read_text().split():
        with contextlib.suppress(OSError):
            if found := re.search(
                r"recovering (\w{24})", Path("/proc", pid, "cmdline").read_text()
            ):
                return found[1]
    return ""


def time_segments(segments: list[str], cluster: Cluster) -> Sample:
    reached: list[float] = []
    while len(reached) < len(segments):
        ended = "redo done" in cluster.log() or not cluster.running()
        passed = len(segments) if ended else bisect.bisect(segments, segment_in_replay(cluster))
        reached += [time.monotonic()] * (passed - len(reached))
        time.sleep(0.002)
    return {f"segment {i}": reached[i + 1] - reached[i] for i in range(len(reached) - 1)}


def write_cycles(load: replay.Workload) -> list[tuple[str, str]]:
    """Returns the first and last segment of each stretch with images."""
    position = "SELECT pg_walfile_name(pg_current_wal_insert_lsn())"
    size = load.pages // CYCLES
    stretches = []
    for start in range(0, size * CYCLES, size):
        middle = start + round(size * WITH_IMAGES)
        load.primary.reload({"full_page_writes": "on"})
        load.session.run("CHECKPOINT")
        first = load.session.value(position)
        load.update(middle - start, range(start, middle))
        stretches.append((first, load.session.value(position)))
        load.primary.reload({"full_page_writes": "off"})
        load.update((start + size - middle) * 2, range(middle, start + size))
    return stretches


def run(run: Run) -> None:
    if not run.wants(VOLUME) or not volume.available(VOLUME):
        return
    with (
        replay.workload(run, 192, True, "--wal-segsize=1") as load,
        volume.mounted(VOLUME, 1 + load.megabytes * 3 / 1024) as disk,
    ):
        stretches = write_cycles(load)
        load.finish()
        wal = sorted(file.name for file in (load.backup / "pg_wal").glob("0*"))
        segments = wal[wal.index(stretches[0][0]) :]
        watch = functools.partial(time_segments, segments)
        sides = {"default": {}, "tuned": replay.tuned(load, disk), "pg_upkeep": replay.PREFETCH}
        run.compare(
            VOLUME,
            {
                name: functools.partial(replay.recover, load, disk, settings, watch=watch)
                for name, settings in sides.items()
            },
        )
        run.cases[VOLUME]["images"] = [list(map(segments.index, pair)) for pair in stretches]
        run.cases[VOLUME]["table_megabytes"] = load.megabytes


def chart(results: dict[str, Any], directory: Path) -> None:
    if case := results["cases"].get(VOLUME):
        labels = ("segment of 1 MB; shaded: full-page images after a checkpoint", "seconds")
        file = directory / f"replay_segments-{results['postgresql'][:2]}.svg"
        replay_charts.lines(case, "segment", f"Time for each segment, {VOLUME}", labels, file)
