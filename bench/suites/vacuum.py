"""The headline vacuum workloads, against default and tuned stock."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench import charts
from bench.measure import Run
from bench.template import Template
from bench.vacuuming import STOCK, TUNED_STOCK, UPKEEP, Comparison, Conditions, upkeep_with
from harness import workloads

RING_MEGABYTES = 500
DELETES_MEGABYTES = 250
CLOUD_FLUSH_MS = 4

STOCK_ORDER = upkeep_with("write_once = off")
SERIAL = UPKEEP.having("PARALLEL 0")


def ring(template: Template, megabytes: float) -> Iterator[Comparison]:
    usual = Conditions(template, workloads.ring(megabytes))
    roomy = replace(usual, settings={"shared_buffers": f"{int(2.5 * megabytes) + 128}MB"})
    default = {"default": STOCK, "pg_upkeep": UPKEEP}
    tuned = {"tuned": TUNED_STOCK, "pg_upkeep": UPKEEP}

    yield "ring", usual, default
    yield "ring, tuned", usual.tuned(), tuned
    yield "ring, 4 ms flush", replace(usual, flush_ms=CLOUD_FLUSH_MS), default
    yield "ring, large cache", roomy, default
    yield "ring, large cache, tuned", roomy.tuned(), tuned
    yield "ring, cold, tuned", replace(usual.tuned(), cold=True), tuned


def ring_variants(template: Template, megabytes: float) -> Iterator[Comparison]:
    """For the record, on a smaller table."""
    usual = Conditions(template, workloads.ring(megabytes))
    rings = {
        f"{size} ring": STOCK.having(f"BUFFER_USAGE_LIMIT '{size}'")
        for size in ("256kB", "2MB", "16MB")
    }
    sides = rings | {"write_once off": STOCK_ORDER, "pg_upkeep": UPKEEP}
    yield "small table, variants", usual, sides
    yield (
        "small table, no added flush time",
        replace(usual, flush_ms=0),
        {"default": STOCK, "pg_upkeep": UPKEEP},
    )


def fresh_load(template: Template, megabytes: float) -> Iterator[Comparison]:
    usual = Conditions(template, workloads.fresh_load(megabytes))
    yield "fresh-load", usual, {"default": STOCK, "pg_upkeep": UPKEEP}
    yield "fresh-load, tuned", usual.tuned(), {"tuned": TUNED_STOCK, "pg_upkeep": UPKEEP}


def deletes(template: Template, megabytes: float) -> Iterator[Comparison]:
    sparse = Conditions(template, workloads.deletes(megabytes, 5000, 0))
    yield "deletes 1/5000, no workers", sparse, {"default": STOCK, "pg_upkeep": SERIAL}

    dense = Conditions(template, workloads.deletes(megabytes, 100, 0))
    one_worker = UPKEEP.having("PARALLEL 1")
    yield "deletes 1/100", dense, {"default": STOCK, "no worker": SERIAL, "pg_upkeep": one_worker}

    indexed = Conditions(template, workloads.deletes(megabytes, 100, 1))
    yield (
        "deletes 1/100, index, tuned",
        indexed.tuned(),
        {"tuned": TUNED_STOCK, "pg_upkeep": UPKEEP},
    )


def run(run: Run) -> None:
    large, medium = RING_MEGABYTES * run.scale, DELETES_MEGABYTES * run.scale
    with Template(run.installation, store=run.keep) as template:
        for case, conditions, contenders in [
            *ring(template, large),
            *ring_variants(template, large / 5),
            *fresh_load(template, large),
            *deletes(template, medium),
        ]:
            conditions.compare(run, case, contenders)


def chart_against_stock(name: str, results: dict[str, Any], directory: Path) -> None:
    ratios = {
        f"{case.removesuffix(', ' + baseline)}: against {baseline} stock": ratio
        for baseline in ("default", "tuned")
        for case, figures in results["cases"].items()
        if (ratio := figures.get("speedup", {}).get(baseline))
    }
    version = results["postgresql"]
    title = f"VACUUM with pg_upkeep, PostgreSQL {version}, {results['machine']['cores']} cores"
    charts.speedup_bars(title, ratios, directory / f"{name}-{version[:2]}.svg")


def chart(results: dict[str, Any], directory: Path) -> None:
    chart_against_stock("vacuum", results, directory)
