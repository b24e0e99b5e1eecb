"""The lag of a streaming standby on the capped volume, with a cold cache, under steady writes."""

import functools
import statistics
import time
from pathlib import Path
from typing import Any

from bench import replay, replay_charts, volume
from bench.measure import Run, Sample
from bench.volume import Volume
from harness.cluster import Settings

VOLUME = "3000 IOPS"
UPDATES_PER_SECOND = 5000
SECONDS = 12
LAG = "SELECT coalesce(extract(epoch FROM now() - pg_last_xact_replay_timestamp()), 0)::float8"


def follow(load: replay.Workload, disk: Volume, settings: Settings) -> Sample:
    source = {"primary_conninfo": f"host={load.primary.directory} user=postgres"}
    with replay.restored(load, disk, source | dict(settings)) as standby:
        (standby.data / "standby.signal").touch()
        # It first catches up with the earlier runs, and then forgets what it read for that.
        standby.start().wait_for_replay(load.primary)
        standby.restart()
        standby.wait_for_replay(load.primary)
        session = standby.connect()
        session.value(LAG)
        replay.make_ready(standby)

        rows = load.pages * replay.ROWS_PER_PAGE
        lags = []
        with disk.limited() as traffic:
            began = time.monotonic()
            writing = load.session.start(
                f"CALL update_rows({UPDATES_PER_SECOND * SECONDS}, 0, {rows}, {UPDATES_PER_SECOND})"
            )
            for second in range(1, SECONDS + 1):
                time.sleep(max(began + second - 0.1 - time.monotonic(), 0))
                lags.append(min(session.value(LAG), second))
            writing.result()
            rate = UPDATES_PER_SECOND * SECONDS / (time.monotonic() - began)
        standby.wait_for_replay(load.primary)
        replay.check(standby, load.session.rows(replay.DIGEST))

    series = {f"second {second}": lag for second, lag in enumerate(lags, 1)}
    return {"seconds": statistics.mean(lags), "updates_per_second": rate} | traffic | series


def run(run: Run) -> None:
    if not run.wants(VOLUME) or not volume.available(VOLUME):
        return
    with (
        replay.workload(run, 1024, False) as load,
        volume.mounted(VOLUME, 2 + load.megabytes * 2 / 1024) as disk,
    ):
        sides = {"default": {}, "pg_upkeep": replay.PREFETCH}
        run.compare(VOLUME, {n: functools.partial(follow, load, disk, s) for n, s in sides.items()})
        run.cases[VOLUME]["table_megabytes"] = load.megabytes


def chart(results: dict[str, Any], directory: Path) -> None:
    if case := results["cases"].get(VOLUME):
        title = f"A standby's lag at {UPDATES_PER_SECOND} updates a second, {VOLUME}"
        file = directory / f"replay_standby-{results['postgresql'][:2]}.svg"
        replay_charts.lines(case, "second", title, ("seconds of writes", "lag in seconds"), file)
