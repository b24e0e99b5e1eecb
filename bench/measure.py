"""Alternates the sides of a comparison, and keeps what they measured."""

import re
import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import machine
from harness.installation import Installation

# The figures of one timed run. The comparison is by "seconds".
Sample = dict[str, float]
Side = Callable[[], Sample]

ATTEMPTS_WHEN_DISTURBED = 3
TOLERATED_RECLAIM_PAGES = 2560


def undisturbed(side: Side) -> Sample:
    """Repeat a run during which the kernel took page cache away.

    That includes cache which the run never needed, so a side that can tell says "disturbed" itself.
    """
    for _ in range(ATTEMPTS_WHEN_DISTURBED):
        before = machine.reclaimed_pages()
        sample = side()
        reclaimed = machine.reclaimed_pages() - before
        if not sample.pop("disturbed", reclaimed > TOLERATED_RECLAIM_PAGES):
            return sample
    return sample | {"disturbed": 1}


def spread(values: list[float]) -> dict[str, float]:
    figures = {"median": statistics.median(values), "min": min(values), "max": max(values)}
    return {name: float(f"{value:.4g}") for name, value in figures.items()}


def against(name: str, ratio: Mapping[str, float]) -> str:
    return f", {ratio['median']:.2f}x {name} ({ratio['min']:.2f} to {ratio['max']:.2f})"


def progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K  {text}\r", end="", file=sys.stderr, flush=True)


@dataclass
class Run:
    """One suite's run: what the user asked for, and the results so far."""

    installation: Installation
    scale: float
    repeats: int
    only: str
    keep: Path | None = None
    sides: str = ""
    added_sides: Mapping[str, str] = field(default_factory=dict)
    profile: bool = False
    seconds: int | None = None
    cases: dict[str, Any] = field(default_factory=dict)

    def wants(self, *cases: str) -> bool:
        return any(re.search(self.only, case) for case in cases)

    def compare(self, case: str, sides: Mapping[str, Side], repeats: int = 0) -> None:
        """Run the sides in turn. Each speedup is that of the last side, ours, over another."""
        if not self.wants(case):
            return
        samples: dict[str, list[Sample]] = {name: [] for name in sides}
        for repeat in range(repeats or self.repeats):
            for name in reversed(list(sides)) if repeat % 2 else sides:
                progress(f"{case}: {name}, run {repeat + 1}")
                samples[name].append(undisturbed(sides[name]))
        self.record(case, samples)

    def record(self, case: str, samples: Mapping[str, list[Sample]]) -> None:
        *others, ours = samples
        medians = {
            name: {
                figure: spread([run[figure] for run in runs if figure in run])["median"]
                for figure in dict.fromkeys(figure for run in runs for figure in run)
            }
            for name, runs in samples.items()
        }

        def speedup(of: str, over: str) -> dict[str, float]:
            pairs = zip(samples[over], samples[of], strict=True)
            return spread([slow["seconds"] / fast["seconds"] for slow, fast in pairs])

        speedups = {name: speedup(ours, name) for name in others}
        self.cases[case] = {"runs": len(samples[ours]), "sides": medians, "speedup": speedups}
        over_first = {name: speedup(name, others[0]) for name in others[1:]}
        if over_first:
            self.cases[case]["speedup_over_first"] = over_first

        progress("")
        ratios = "".join(against(name, ratio) for name, ratio in speedups.items())
        print(f"  {case}: {ours} {medians[ours]['seconds']:.4g} s{ratios}", flush=True)
        for name, side in medians.items():
            if "cpu_seconds" in side:
                costs = "{seconds:.3f} s, {cpu_seconds:.2f} s of CPU, {wal_mb:.0f} MB of WAL"
                gain = against(others[0], over_first[name]) if name in over_first else ""
                print(f"    {name}: {costs.format_map(side)}{gain}", flush=True)
