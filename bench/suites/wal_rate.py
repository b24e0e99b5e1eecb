"""The WAL that `pg_upkeep vacuum --max-wal-rate` really writes, with and without the engine."""

import time
from concurrent.futures import ThreadPoolExecutor

from bench.measure import Run
from harness.cluster import Cluster

RUNS_ONLY_WHEN_NAMED = True

MEGABYTES_A_SECOND = 20
FILL = "SELECT a, repeat('x', 100) AS b FROM generate_series(1, {}) a"
SETTINGS = {"autovacuum": "off", "fsync": "off"}
SAMPLE_SECONDS = 0.1

# The rows of each table.
CASES = {
    "four equal tables": [150_000] * 4,
    "one large table and 100 small ones": [400_000] + [2000] * 100,
}


def churn(cluster: Cluster, sizes: list[int]) -> None:
    with cluster.connect() as session:
        session.run("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
        for number, rows in enumerate(sizes):
            session.run(
                f"CREATE TABLE t{number} AS {FILL.format(rows)}",
                f"CREATE INDEX ON t{number} (a)",
                f"DELETE FROM t{number} WHERE a % 5 = 0",
            )
        session.run("CHECKPOINT")


def measure(cluster: Cluster, engine: str) -> dict[str, float]:
    """The mean rate, and that of the worst second, in MB a second."""
    flags = ["-j4", "-npublic", f"--engine={engine}", f"--max-wal-rate={MEGABYTES_A_SECOND}MB"]
    samples: list[tuple[float, float]] = []
    with cluster.connect() as session, ThreadPoolExecutor() as pool:

        def sample() -> None:
            position = session.value("SELECT pg_current_wal_insert_lsn() - '0/0'")
            samples.append((time.monotonic(), float(position) / 2**20))

        sample()
        vacuum = pool.submit(cluster.run, "pg_upkeep", "vacuum", *flags)
        while not vacuum.done():
            time.sleep(SAMPLE_SECONDS)
            sample()
        vacuum.result()

    def rate(first: tuple[float, float], last: tuple[float, float]) -> float:
        return round((last[1] - first[1]) / (last[0] - first[0]), 1)

    a_second_later = samples[min(round(1 / SAMPLE_SECONDS), len(samples) - 1) :]
    worst = max(map(rate, samples, a_second_later))
    return {"limit": MEGABYTES_A_SECOND, "mean": rate(samples[0], samples[-1]), "worst": worst}


def run(run: Run) -> None:
    with Cluster(run.installation) as cluster:
        cluster.initdb().configure(SETTINGS).start()
        for case, sizes in CASES.items():
            if not run.wants(case):
                continue
            run.cases[case] = {}
            for side, engine in [("stock", "off"), ("engine", "on")]:
                churn(cluster, [round(rows * run.scale) for rows in sizes])
                run.cases[case][side] = measure(cluster, engine)
            print(f"  {case}: {run.cases[case]}", flush=True)
