"""Deletes of every density, with and without indexes, WAL, workers and a warm cache."""

import itertools
import os
from pathlib import Path
from typing import Any

from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from bench import charts
from bench.measure import Run
from bench.template import Template
from bench.vacuuming import STOCK, UPKEEP, Conditions
from harness import workloads

MEGABYTES = 40
EVERY = (100, 500, 1000, 5000)
INDEXES = (0, 1, 5)


def name(every: int, indexes: int, logged: bool, cold: bool, workers: int) -> str:
    kind = f"{'logged' if logged else 'unlogged'}, {'cold' if cold else 'warm'}, {workers} workers"
    return f"1/{every}, {indexes} indexes: {kind}"


def run(run: Run) -> None:
    megabytes = MEGABYTES * run.scale
    most_workers = min(max((os.cpu_count() or 1) - 1, 1), 4)
    variants = list(itertools.product((False, True), range(most_workers + 1)))
    settings = {"max_parallel_maintenance_workers": most_workers}

    with Template(run.installation, store=run.keep) as template:
        for table in itertools.product(EVERY, INDEXES, (True, False)):
            workload = workloads.deletes(megabytes, *table)
            for cold, workers in variants:
                parallel = f"PARALLEL {workers}"
                sides = {"default": STOCK.having(parallel), "pg_upkeep": UPKEEP.having(parallel)}
                conditions = Conditions(template, workload, settings, cold=cold)
                conditions.compare(run, name(*table, cold, workers), sides)


def chart(results: dict[str, Any], directory: Path) -> None:
    cells = {tuple(case.split(": ")): figures for case, figures in results["cases"].items()}
    rows = list(dict.fromkeys(row for row, _ in cells))
    columns = list(dict.fromkeys(column for _, column in cells))
    ratios = [
        [cells[row, column]["speedup"]["default"]["median"] for column in columns] for row in rows
    ]

    figure = Figure(figsize=(8, 4.6), layout="constrained")
    axes = figure.subplots()
    axes.pcolormesh(ratios, cmap="RdBu", norm=LogNorm(1 / 40, 40), edgecolors="white")
    for (y, line), x in itertools.product(enumerate(ratios), range(len(columns))):
        colour = "white" if line[x] > 8 else "black"
        axes.text(x + 0.5, y + 0.5, f"{line[x]:.2f}", ha="center", va="center", color=colour)
    axes.set_xticks(
        [x + 0.5 for x in range(len(columns))], [c.replace(", ", "\n") for c in columns]
    )
    axes.set_yticks([y + 0.5 for y in range(len(rows))], rows)
    axes.invert_yaxis()
    version = results["postgresql"]
    figure.suptitle(
        f"Times as fast as default stock, by share of rows deleted, PostgreSQL {version}"
    )
    charts.save(figure, directory / f"vacuum_grid-{version[:2]}.svg")
