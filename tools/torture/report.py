"""Prints a tally. Its keys are "section: item", or "fault: kind: point"."""

from collections import Counter

from tools.torture.faults import ANYWHERE
from tools.torture.node import KILL, POWER_CUT
from tools.torture.vacuums import POINTS

SECTIONS = {
    "trials": "Trials",
    "vacuums": "Completed vacuums",
    "failsafe": "The failsafe fired",
    "partitions": "Partitions",
    "recovery": "Crashes during recovery",
    "failover": "Failovers",
    "workload": "Workload",
    "disk": "Disk",
    "oracle": "Checks passed",
}

# Six full trials go through all the cycles of conditions.
CRASHES_OF_A_LONG_RUN = 60

# Each of these must begin some key in the tally of a long run.
DUE = (
    "vacuums: engine, by scheduler",
    "vacuums: engine, by statement, with workers",
    "vacuums: early passes",
    *(f"oracle: model, by {kind}scan" for kind in ("index", "indexonly", "bitmap")),
    *(
        f"failsafe: for {kind}, {moment}"
        for kind in ("XIDs", "multixacts")
        for moment in ("at the start", "in the middle")
    ),
    "partitions: vacuumed through the parent",
    "partitions: vacuumed by scheduler = all",
    "partitions: DETACH",
    "partitions: ATTACH",
    "partitions: rows moved",
    *(f"recovery: primary, beside the prefetcher, {how} in redo" for how in (KILL, POWER_CUT)),
    *(f"recovery: standby, {how}" for how in (KILL, POWER_CUT)),
    "failover: promoted",
    "failover: commits lost",
    "failover: old primary rewound",
    "failover: old primary cloned anew",
    *(f"fault: {fault}" for fault in ("cancel", "terminated worker", "aimed splits")),
    *(f"fault: {fault}" for fault in ("full data disk", "full WAL disk", KILL, POWER_CUT)),
)


def never_happened(tally: Counter[str]) -> list[str]:
    """Nothing is due in a short run."""
    if tally["trials: crashes"] < CRASHES_OF_A_LONG_RUN:
        return []
    return [due for due in DUE if not any(key.startswith(due) for key in +tally)]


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
