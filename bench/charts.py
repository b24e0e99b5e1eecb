"""Bar charts of speedups."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "pg_upkeep", "font.size": 9}

Ratio = Mapping[str, float]
GAIN, LOSS = "#2a6f97", "#c8553d"


def save(figure: Figure, file: Path) -> None:
    figure.savefig(file, metadata={"Date": None})


def speedup_bars(title: str, ratios: Mapping[str, Ratio], file: Path) -> None:
    """One bar for each median, with the least and the greatest ratio as whiskers."""
    figure = Figure(figsize=(8, 0.9 + 0.26 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    for row, ratio in enumerate(ratios.values()):
        median = ratio["median"]
        whiskers = [[median - ratio["min"]], [ratio["max"] - median]]
        axes.barh(row, median, xerr=whiskers, color=GAIN if median >= 1 else LOSS, ecolor="#555")
        axes.annotate(f"{median:.2f}x", (ratio["max"], row), (4, -3), textcoords="offset points")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(ratios)), list(ratios))
    axes.set_ylim(len(ratios) - 0.4, -0.6)
    axes.margins(x=0.1)
    axes.set_xlabel("times as fast")
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(title)
    save(figure, file)
