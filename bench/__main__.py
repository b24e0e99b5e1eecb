"""Compare pg_upkeep with stock PostgreSQL on this machine."""

import argparse
import importlib
import json
import pkgutil
from pathlib import Path
from typing import Any

from bench import suites
from bench.measure import Run
from harness import machine
from harness.installation import SUPPORTED_MAJORS, Installation, with_upkeep


def side(text: str) -> tuple[str, str]:
    name, _, statements = map(str.strip, text.partition(":"))
    if not name or not statements:
        raise argparse.ArgumentTypeError("write a side as NAME: SQL")
    return name, statements


def parse_arguments(available: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=...", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(available)} (default: all)")
    parser.add_argument("--pg", type=int, choices=SUPPORTED_MAJORS, default=max(SUPPORTED_MAJORS))
    parser.add_argument("--pg-config", type=Path, help="use what is installed in this server")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of the data")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each side")
    parser.add_argument("--seconds", type=int, help="for each side of steady, and of quiet tables")
    parser.add_argument("--only", default="", help="regular expression for the cases to run")
    parser.add_argument("--output", type=Path, default=Path("build/bench"))
    parser.add_argument("--charts-only", action="store_true", help="redraw from stored results")
    vacuum = parser.add_argument_group("for the suites that time one VACUUM")
    vacuum.add_argument("--keep", type=Path, metavar="DIR", help="keep and reuse the data here")
    vacuum.add_argument("--sides", default="", help="regular expression for the sides to run")
    vacuum.add_argument(
        "--side",
        type=side,
        action="append",
        default=[],
        metavar="'NAME: SQL'",
        help="add a side of the engine that first runs this SQL: a SET, or a LOAD of another build",
    )
    vacuum.add_argument("--profile", action="store_true", help="sample one more run of each side")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(available):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    return arguments


def store(run: Run, file: Path) -> None:
    """Also after an interruption. With --only, the other cases of a like run are kept."""
    stored: dict[str, Any] = {
        "postgresql": run.installation.version,
        "machine": machine.describe(),
        "scale": run.scale,
    }
    earlier = json.loads(file.read_text()) if run.only and file.exists() else {}
    kept = earlier["cases"] if stored.items() <= earlier.items() else {}
    file.write_text(json.dumps(stored | {"cases": kept | run.cases}, indent=1) + "\n")
    print(f"Results are in {file}")


def main() -> None:
    available = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    arguments = parse_arguments(available)
    arguments.output.mkdir(parents=True, exist_ok=True)
    installed = Installation(arguments.pg_config) if arguments.pg_config else None
    major = installed.major if installed else arguments.pg

    for name in arguments.suites or available:
        suite = importlib.import_module(f"bench.suites.{name}")
        if not arguments.suites and hasattr(suite, "RUNS_ONLY_WHEN_NAMED"):
            continue
        file = arguments.output / f"{name}-{major}.json"
        if not arguments.charts_only:
            run = Run(
                installed or with_upkeep(major),
                arguments.scale,
                arguments.repeats,
                arguments.only,
                keep=arguments.keep,
                sides=arguments.sides,
                added_sides=dict(arguments.side),
                profile=arguments.profile,
                seconds=arguments.seconds,
            )
            print(f"\n{name}, PostgreSQL {run.installation.version}", flush=True)
            try:
                suite.run(run)
            finally:
                store(run, file)
        is_whole = arguments.repeats and not arguments.only and not arguments.sides
        if hasattr(suite, "chart") and file.exists() and is_whole:
            suite.chart(json.loads(file.read_text()), arguments.output)


main()
