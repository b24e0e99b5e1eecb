"""Charts of the replay suites."""

from pathlib import Path
from typing import Any

COLOURS = {"default": "#8c8c8c", "tuned": "#d98c21", "pg_upkeep": "#1f6fb2"}


def lines(
    case: dict[str, Any], series: str, title: str, labels: tuple[str, str], file: Path
) -> None:
    """One line for each side, from its figures that are named `series` and a number."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    for side, figures in case["sides"].items():
        points = {int(n.split()[1]): v for n, v in figures.items() if n.startswith(f"{series} ")}
        axes.plot(list(points), list(points.values()), ".-", label=side, color=COLOURS[side])
    for first, last in case.get("images", ()):
        axes.axvspan(first - 0.5, last - 0.5, color="#eeeeee", zorder=0)
    axes.set(title=title, xlabel=labels[0], ylabel=labels[1], ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside right upper")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "pg_upkeep"}):
        figure.savefig(file, metadata={"Date": None})
