"""Tables as applications leave them: warm, cold and on a capped volume."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench import tpcc, volume
from bench.measure import Run
from bench.suites.vacuum import chart_against_stock
from bench.template import Template
from bench.vacuuming import STOCK, TUNED_STOCK, UPKEEP, Comparison, Conditions, upkeep_with
from harness import workloads
from harness.workloads import Workload

ORDERS_ROWS = 2_500_000
LARGE_INDEX_ROWS = 12_000_000
VOLUME = "3000 IOPS"
CAPPED = "125 MB/s"

DEFAULT = {"default": STOCK, "pg_upkeep": UPKEEP}
TUNED = {"tuned": TUNED_STOCK, "pg_upkeep": UPKEEP}
COMPRESSED = {method: upkeep_with(f"wal_compression = {method}") for method in ("lz4", "zstd")}
UNSHARED = {"share_indexes off": upkeep_with("share_indexes = off"), "pg_upkeep": UPKEEP}


def tuned(conditions: Conditions) -> Conditions:
    """A checkpoint would fall within one side's run and not the other's, so there is none."""
    return replace(conditions, settings={"max_wal_size": "64GB"}).tuned()


def on_own_disk(name: str, usual: Conditions) -> Iterator[Comparison]:
    for state, conditions in {"warm": usual, "cold": replace(usual, cold=True)}.items():
        yield f"{name}, {state}, default", conditions, DEFAULT
        yield f"{name}, {state}, tuned", tuned(conditions), TUNED
    yield f"{name}, sharing", tuned(usual), UNSHARED
    if name == "orders":
        yield f"{name}, compression", tuned(usual), {"uncompressed": UPKEEP} | COMPRESSED


def on_capped_volume(name: str, usual: Conditions) -> Iterator[Comparison]:
    """The data is cached, so the cap limits the writing. The model has its own flush latency."""
    capped = replace(usual, flush_ms=0)
    yield f"{name}, {CAPPED}, default", capped, DEFAULT
    yield f"{name}, {CAPPED}, tuned", tuned(capped), TUNED
    if name == "orders":
        yield f"{name}, {CAPPED}, compression", tuned(capped), {"tuned": TUNED_STOCK} | COMPRESSED


def compare_all(
    run: Run,
    template: Template,
    tables: dict[str, Workload],
    cases: Callable[[str, Conditions], Iterator[Comparison]],
) -> None:
    for name, workload in tables.items():
        for case, conditions, contenders in cases(name, Conditions(template, workload)):
            if run.wants(case) and (name != "tpcc" or tpcc.program()):
                conditions.compare(run, case, contenders)


def run(run: Run) -> None:
    tables = {
        "orders": workloads.orders(round(ORDERS_ROWS * run.scale)),
        "one-large-index": workloads.one_large_index(round(LARGE_INDEX_ROWS * run.scale)),
        "tpcc": tpcc.workload(run.scale),
    }
    with Template(run.installation, store=run.keep) as template:
        compare_all(run, template, tables, on_own_disk)
        capped_cases = (
            case
            for name, workload in tables.items()
            for case, *_ in on_capped_volume(name, Conditions(template, workload))
        )
        if run.wants(*capped_cases) and volume.available(VOLUME):
            with (
                volume.mounted(VOLUME, 0.5 + 4 * run.scale) as mounted,
                Template(run.installation, mounted, template.store) as capped,
            ):
                compare_all(run, capped, tables, on_capped_volume)


def chart(results: dict[str, Any], directory: Path) -> None:
    chart_against_stock("vacuum_tables", results, directory)
