"""`pg_upkeep vacuum` against vacuumdb, and how long `pg_upkeep status` takes."""

import json
import os
import time
from collections.abc import Sequence

from bench import machine
from bench.measure import Run, Sample, Side, spread
from tools.cluster import Cluster
from tools.session import Session

LARGE_TABLES = 3
LARGE_ROWS = 400_000
SMALL_TABLES = 5_000
FLUSH_MILLISECONDS = 1.3
STATUS_TABLES = 50_000
ROWS = "SELECT a, repeat('x', 260) AS b FROM generate_series(1, {}) a"


def create_small_tables(session: Session, count: int, *steps: str) -> None:
    """Run the steps for each table, whose name stands in them as %1$s."""
    body = "".join(f"EXECUTE format($step${step}$step$, 'small' || i);" for step in steps)
    session.run(
        f"DO $$ BEGIN FOR i IN 1..{count} LOOP {body}"
        " IF i % 200 = 0 THEN COMMIT; END IF; END LOOP; END $$"
    )


def build_churned(cluster: Cluster, scale: float) -> None:
    with cluster.start().connect() as session:
        for number in range(LARGE_TABLES):
            session.run(
                f"CREATE TABLE large{number} AS {ROWS.format(round(LARGE_ROWS * scale))}",
                f"CREATE INDEX ON large{number} (a)",
                "BEGIN",
                f"UPDATE large{number} SET b = b WHERE a % 10 = 0",
                f"DELETE FROM large{number} WHERE a % 10 IN (1, 4, 7)",
                "COMMIT",
            )
        create_small_tables(
            session,
            round(SMALL_TABLES * scale),
            "CREATE TABLE %1$s AS SELECT generate_series(1, 100) a",
            "CREATE INDEX ON %1$s (a)",
            "DELETE FROM %1$s WHERE a <= 30",
        )
    cluster.stop()


def vacuum_side(source: Cluster, cluster: Cluster, scale: float, command: Sequence[str]) -> Side:
    def side() -> Sample:
        cluster.copy_from(source.data).configure({"fsync": "on"})
        os.sync()
        cluster.start()
        started = time.perf_counter()
        cluster.run(*command)
        seconds = time.perf_counter() - started
        with cluster.connect() as session:
            done = session.value(
                "SELECT count(*) FROM pg_stat_user_tables WHERE vacuum_count = 1 AND n_dead_tup = 0"
            )
        cluster.stop("immediate")
        if done != LARGE_TABLES + round(SMALL_TABLES * scale):
            raise RuntimeError(f"{' '.join(command)} cleaned {done} tables")
        return {"seconds": seconds}

    return side


def compare_vacuum(run: Run) -> None:
    commands = {
        "vacuumdb": ["vacuumdb", "-j2"],
        "vacuumdb, 16 MB ring": ["vacuumdb", "-j2", "--buffer-usage-limit=16MB"],
        "vacuumdb, no ring": ["vacuumdb", "-j2", "--buffer-usage-limit=0"],
        "without the engine": ["pg_upkeep", "vacuum", "-j2", "--engine=off"],
        "with the engine": ["pg_upkeep", "vacuum", "-j2", "--engine=on"],
    }
    if not run.wants("vacuum"):
        return
    with Cluster(run.installation) as source, Cluster(run.installation) as cluster:
        build_churned(source.initdb().configure({"autovacuum": "off", "fsync": "off"}), run.scale)
        sides = {
            name: vacuum_side(source, cluster, run.scale, each) for name, each in commands.items()
        }
        machine.set_flush_latency(cluster, FLUSH_MILLISECONDS)
        run.compare("vacuum", sides)


def time_status(run: Run) -> None:
    """There is no other side: the figure is judged against a limit."""
    if not run.wants("status"):
        return
    tables = round(STATUS_TABLES * run.scale)
    with Cluster(run.installation) as cluster:
        cluster.initdb().configure({"autovacuum": "off", "fsync": "off"}).start()
        with cluster.connect() as session:
            create_small_tables(session, tables, "CREATE TABLE %1$s AS SELECT 1 a")
        cluster.restart()
        for case, flags in {"status": [], "status, no sample": ["--sample=0"]}.items():
            seconds = []
            for _ in range(run.repeats):
                started = time.perf_counter()
                output = cluster.run("pg_upkeep", "status", "--format=json", *flags).stdout
                seconds.append(time.perf_counter() - started)
                if json.loads(output)["not_seen"]:
                    raise RuntimeError(f"status did not see everything: {output}")
            run.cases[case] = {"runs": run.repeats, "tables": tables, "seconds": spread(seconds)}
            print(f"  {case}: {spread(seconds)['median']} s", flush=True)


def run(run: Run) -> None:
    compare_vacuum(run)
    time_status(run)
