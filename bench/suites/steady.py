"""A fixed load across many checkpoints and past the freeze age, kept by autovacuum or by us."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bench.keepers import chosen
from bench.measure import Run, progress
from bench.steady.charts import over_time
from bench.steady.side import checkpoint_seconds, prepare, run_side
from bench.template import Template

RUNS_ONLY_WHEN_NAMED = True
DEFAULT_SECONDS = 600

LABELS = {
    "freezing_wal_mb": "WAL for the append-only table's upkeep, MB",
    "maintenance_wal_mb": "WAL of all maintenance, MB",
    "closing_wal_mb": "  of which the closing vacuum's",
    "load_wal_mb": "WAL of the load, MB",
    "load_images_mb": "  of which page images",
    "cluster_wal_mb": "WAL of the cluster, MB",
    "maintenance_page_writes": "Page writes of all maintenance",
    "cluster_page_writes": "Page writes of the cluster",
    "cluster_page_reads": "Page reads of the cluster",
    "bloat_mb": "Bloat at the end, MB",
    "queue_peak_mb": "The queue's greatest size, MB",
    "transactions_per_second": "Transactions a second",
    "median_ms": "Their median, ms",
    "p99_ms": "Their p99, ms",
    "server_cpu_seconds": "The server's CPU seconds under load",
    "closing_seconds": "Seconds of the closing vacuum",
    "checkpoints": "Timed checkpoints",
    "xids_millions": "Millions of XIDs",
    "greatest_age_millions": "The greatest age, in millions",
    "autovacuum_page_visits": "Pages that autovacuum visited",
}


def table(sides: Mapping[str, Any]) -> str:
    """Each figure is followed by its ratio to that of the first side."""
    lines = [" " * 44 + "".join(f"{name:>22}" for name in sides)]
    for figure, label in LABELS.items():
        first, *others = (side["figures"][figure] for side in sides.values())
        cells = [f"{first:,}"]
        cells += [f"{n:,} ({n / first:.2f}x)" if first > 0 else f"{n:,}" for n in others]
        lines.append(f"  {label:42}" + "".join(f"{cell:>22}" for cell in cells))
    return "\n".join(lines)


def run(run: Run) -> None:
    seconds = run.seconds or DEFAULT_SECONDS
    keepers = chosen(run)
    if not run.wants("steady") or not keepers:
        return
    sides: dict[str, Any] = {}
    run.cases["steady"] = {
        "seconds": seconds,
        "checkpoint_seconds": checkpoint_seconds(seconds),
        "sides": sides,
    }
    with Template(run.installation) as template:
        prepare(template, run.scale)
        for name, keeper in keepers.items():
            progress(f"steady: {name}, for {seconds} s")
            sides[name] = run_side(template, keeper, run.scale, seconds)
            progress("")
            if keeper.is_ours and sides[name]["figures"]["autovacuum_page_visits"]:
                print(f"  {name}: autovacuum ran too, and its work is counted here", flush=True)
    print(table(sides), flush=True)


def chart(results: Mapping[str, Any], directory: Path) -> None:
    version = results["postgresql"]
    file = directory / f"steady-{version.partition('.')[0]}.svg"
    over_time(f"The steady workload on {version}", results["cases"]["steady"]["sides"], file)
