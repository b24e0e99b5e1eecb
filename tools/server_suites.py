"""Run PostgreSQL's own regression and isolation suites with pg_upkeep preloaded."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from harness.cluster import Cluster, Settings, as_server_user, give_to_server
from harness.installation import Installation

SETTINGS = {
    "pg_upkeep.min_parallel_size": 0,
    "max_prepared_transactions": 4,
    "max_worker_processes": 32,
    "max_parallel_workers": 24,
    "compute_query_id": "regress",  # Plans stay as expected beside pg_stat_statements.
    "fsync": "off",
    "log_min_messages": "debug1",
    "log_line_prefix": "%m [%p] ",
}
# Autovacuum stays on, since 18's expected plans rely on CREATE INDEX counting the rows.
BESIDE_ALL = {
    "pg_upkeep.scheduler": "all",
    "pg_upkeep.scheduler_naptime": "2s",
    "checkpoint_timeout": "30s",
}
SUITES = {
    "regress": ("pg_regress", "parallel_schedule"),
    "isolation": ("pg_isolation_regress", "isolation_schedule"),
}
TROUBLE = re.compile(
    r"TRAP:|PANIC:|terminated by signal|was not closed|WARNING: .* leak|not advancing"
)
UNASKED = "SELECT source, tables + stock_runs FROM upkeep.work WHERE source <> 'statement'"
VACUUMED = re.compile(r"pg_upkeep: vacuumed .* with (\d+) workers")


def run_suite(
    installation: Installation, source: Path, build: Path, suite: str, settings: Settings
) -> bool:
    driver, schedule = SUITES[suite]
    inputs, programs = source / "src/test" / suite, build / "src/test" / suite
    subprocess.run(["make", "-s", "-C", programs], check=True, stdout=subprocess.DEVNULL)

    with Cluster(installation) as cluster:
        cluster.initdb().configure(SETTINGS | dict(settings)).start()
        output = cluster.directory / "output"
        output.mkdir()
        options = {
            "inputdir": inputs,
            "outputdir": give_to_server(output),
            "bindir": installation.bindir,
            "dlpath": programs,
            "schedule": inputs / schedule,
        }
        result = subprocess.run(
            [programs / driver, *(f"--{name}={value}" for name, value in options.items())],
            cwd=output,
            env=cluster.environment,
            **as_server_user(),
        )
        with cluster.connect() as session:
            session.run("CREATE EXTENSION pg_upkeep")
            unasked = dict(session.rows(UNASKED))
        cluster.stop()
        log = cluster.log()
        if (differences := output / "regression.diffs").exists():
            print(differences.read_text(errors="replace"))

    workers = [int(count) for count in VACUUMED.findall(log)]
    trouble = [line for line in log.splitlines() if TROUBLE.search(line)]
    print(*trouble, sep="\n")
    print(f"{suite}: {len(workers)} vacuums by the engine, {sum(map(bool, workers))} with workers")
    print(f"{suite}: tables taken unasked: {unasked}")
    if suite == "isolation":
        del unasked["early pass"]  # Its tables are too small for one.
    has_run = any(workers) and (all(unasked.values()) or "pg_upkeep.scheduler" not in settings)
    return result.returncode == 0 and not trouble and has_run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, required=True, help="PostgreSQL's source tree")
    parser.add_argument("--build", type=Path, help="where it was built, if not in that tree")
    parser.add_argument("--pg-config", type=Path, required=True, help="of that build, installed")
    parser.add_argument("--preload", default="pg_upkeep", help="shared_preload_libraries")
    parser.add_argument("--all", action="store_true", help="beside pg_upkeep.scheduler = all")
    parser.add_argument("suites", nargs="*", default=list(SUITES), help=" or ".join(SUITES))
    arguments = parser.parse_args()

    installation = Installation(arguments.pg_config)
    source, build = arguments.source.resolve(), (arguments.build or arguments.source).resolve()
    if not (build / "src/Makefile.global").exists():
        parser.error(f"PostgreSQL was not built in {build}: give that directory with --build")
    settings = {"shared_preload_libraries": arguments.preload} | (
        BESIDE_ALL if arguments.all else {}
    )
    passed = [run_suite(installation, source, build, s, settings) for s in arguments.suites]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
