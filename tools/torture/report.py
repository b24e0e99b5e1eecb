"""Prints a tally. Its keys are "section: item", or "fault: kind: point"."""

from collections import Counter

from tools.torture.faults import ANYWHERE
from tools.torture.vacuums import POINTS

SECTIONS = {
    "trials": "Trials",
    "vacuums": "Completed vacuums",
    "workload": "Workload",
    "disk": "Disk",
    "oracle": "Checks passed",
}


def fault_table(tally: Counter[str]) -> list[str]:
    points = (*POINTS, ANYWHERE)
    kinds = sorted({key.split(": ")[1] for key in tally if key.startswith("fault: ")})
    lines = [f"{'Faults, by point':19}" + "".join(f" {point}" for point in points)]
    for kind in kinds:
        cells = (f" {tally[f'fault: {kind}: {point}']:{len(point)}}" for point in points)
        lines.append(f"  {kind:17}" + "".join(cells))
    return lines


def format_tally(tally: Counter[str]) -> str:
    lines = []
    for section, title in SECTIONS.items():
        keys = sorted(key for key in tally if key.startswith(f"{section}: "))
        lines += [title, *(f"{tally[key]:10,}  {key.partition(': ')[2]}" for key in keys)]
    return "\n".join(lines + fault_table(tally))
