"""The sides of the steady workload over time."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bench.charts import save

PANELS = {
    "freezing_wal_mb": "WAL for freezing the append-only table, MB",
    "maintenance_wal_mb": "WAL of all maintenance, MB",
    "cluster_wal_mb": "WAL of the whole cluster, MB",
    "age_millions": "Age of the oldest database, millions of XIDs",
    "queue_mb": "The queue with its index, MB",
    "orders_mb": "Orders with their indexes, MB",
    "transactions_per_second": "Transactions a second",
    "p99_ms": "Their p99, ms",
}
COLOURS = ("#c8553d", "#e0a030", "#2a6f97", "#588157", "#7b5ea7", "#555555")


def over_time(title: str, sides: Mapping[str, Any], file: Path) -> None:
    """A running total has one more point than the others, for the closing vacuum."""
    figure = Figure(figsize=(9, 10), layout="constrained")
    grid = figure.subplots(len(PANELS) // 2, 2, sharex=True)
    for axes, (name, label) in zip(grid.flat, PANELS.items(), strict=True):
        for number, (side, results) in enumerate(sides.items()):
            colour = COLOURS[number % len(COLOURS)]
            minutes = [second / 60 for second in results["series"]["seconds"]]
            values = results["series"][name]
            axes.plot(minutes, values[: len(minutes)], color=colour, linewidth=1.2, label=side)
            if len(values) > len(minutes):
                axes.plot([minutes[-1]] * 2, values[-2:], ":o", color=colour, markevery=[1])
        axes.set_title(label, loc="left")
        axes.set_ylim(bottom=0)
        axes.spines[["top", "right"]].set_visible(False)
    for axes in grid[-1]:
        axes.set_xlabel("minutes")
    handles, names = grid.flat[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=len(sides), frameon=False)
    figure.suptitle(f"{title}. A dot includes the closing VACUUM (FREEZE).")
    save(figure, file)
