"""The pages that `pg_upkeep vacuum --dry-run` expects a vacuum to read, against those it reads."""

import json
import re
from collections.abc import Sequence

from bench.measure import Run
from harness.cluster import Cluster

RUNS_ONLY_WHEN_NAMED = True

ROWS = 400_000
FILL = "SELECT a, repeat('x', 100) AS b FROM generate_series({}, {}) a"
SETTINGS = {"autovacuum": "off", "fsync": "off"}


def changes(rows: int) -> dict[str, str]:
    """What happens to a clean table, which has about 58 rows in a page."""
    at_random = "WHERE hashint4(a) % {} = 0".format
    return {
        "1 row in 10,000 deleted at random": f"DELETE FROM t {at_random(10_000)}",
        "1 row in 1,000 deleted at random": f"DELETE FROM t {at_random(1000)}",
        "1 row in 100 updated at random": f"UPDATE t SET a = -a {at_random(100)}",
        "1 row in 5 deleted at random": f"DELETE FROM t {at_random(5)}",
        "every 100th row deleted": "DELETE FROM t WHERE a % 100 = 0",
        "a tenth appended": f"INSERT INTO t {FILL.format(rows + 1, rows + rows // 10)}",
        "the oldest tenth deleted": f"DELETE FROM t WHERE a <= {rows // 10}",
        "1 row in 100 updated in the newest tenth": (
            f"UPDATE t SET a = -a {at_random(100)} AND a > {rows - rows // 10}"
        ),
    }


def prepare(cluster: Cluster, statements: Sequence[str]) -> None:
    """A session hands in its counters as it ends, so each statement gets one of its own."""
    for statement in statements:
        with cluster.connect() as session:
            session.run(statement)


def measure(cluster: Cluster, rows: int, steps: Sequence[str], engine: str) -> dict[str, int]:
    create = f"DROP TABLE IF EXISTS t; CREATE TABLE t AS {FILL.format(1, rows)}"
    prepare(cluster, [create, "CREATE INDEX ON t (a)", "VACUUM (FREEZE, ANALYZE) t", *steps])
    command = ["pg_upkeep", "vacuum", "-tt", "--no-process-toast"]
    forecast = json.loads(
        cluster.run(*command, "--dry-run", "--format=json", "--engine=off").stdout
    )
    scanned = re.search(r"(\d+) scanned", cluster.run(*command, "-v", f"--engine={engine}").stderr)
    if scanned is None:
        raise RuntimeError("the vacuum gave no report")
    return {
        "expected": forecast["engine_pages" if engine == "on" else "stock_pages"],
        "read": int(scanned[1]),
    }


def run(run: Run) -> None:
    rows = round(ROWS * run.scale)
    with Cluster(run.installation) as cluster:
        cluster.initdb().configure(SETTINGS).start()
        for name, change in changes(rows).items():
            for case, steps in [(name, [change]), (f"{name}, analyzed", [change, "ANALYZE t"])]:
                if run.wants(case):
                    run.cases[case] = {
                        "stock": measure(cluster, rows, steps, "off"),
                        "engine": measure(cluster, rows, steps, "on"),
                    }
                    print(f"  {case}: {run.cases[case]}", flush=True)
