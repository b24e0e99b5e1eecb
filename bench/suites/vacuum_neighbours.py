"""What a vacuum does to pgbench and to a standby while it runs."""

import contextlib
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench import outcome
from bench.measure import Run, Sample, Side
from bench.template import TOOLS, Template
from bench.vacuuming import (
    SSD_FLUSH_MS,
    STOCK,
    TUNED_SERVER,
    TUNED_STOCK,
    UPKEEP,
    Contender,
)
from harness import workloads
from harness.cluster import Cluster, as_server_user
from harness.session import Session, wait_for

MEGABYTES = 300
PGBENCH_SCALE = 4  # 60 MB, which stay in shared_buffers unless something evicts them
CLIENTS = 4
RATE = 400
BRAKED = Contender(engine=True, statements=("SET pg_upkeep.max_replica_lag = '32MB'",))


@contextlib.contextmanager
def pgbench(server: Cluster, *options: str) -> Iterator[Path]:
    """Yields the file in which each transaction is logged."""
    program = str(server.installation.bindir / "pgbench")
    process = subprocess.Popen(
        [program, "-n", f"-c{CLIENTS}", "-T600", "-Mprepared", "--log", *options],
        cwd=server.directory,
        env=server.environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **as_server_user(),
    )
    log = server.directory / f"pgbench_log.{process.pid}"
    try:
        yield log
    finally:
        process.kill()
        process.wait()
        log.unlink(missing_ok=True)


def transactions(log: Path) -> list[tuple[float, float]]:
    """When each ended, and how many milliseconds it took."""
    lines = (line.split() for line in log.read_text().splitlines()[:-1]) if log.exists() else ()
    return [(int(f[4]) + int(f[5]) / 1e6, int(f[2]) / 1000) for f in lines]


def wait_until_logged(log: Path, moment: float) -> list[tuple[float, float]]:
    def logged() -> list[tuple[float, float]] | None:
        found = transactions(log)
        return found if found and found[-1][0] > moment else None

    return wait_for(logged, "pgbench's log")


def client_reads(session: Session) -> tuple[int, int]:
    [(hits, reads)] = session.rows(
        """SELECT sum(heap_blks_hit + coalesce(idx_blks_hit, 0))::int8,
                  sum(heap_blks_read + coalesce(idx_blks_read, 0))::int8
           FROM pg_statio_user_tables WHERE relname LIKE 'pgbench%'"""
    )
    return hits, reads


def check_ring(session: Session, report: Counter[str], megabytes: float) -> None:
    """The template holds pgbench's tables too, so it has no reference from stock."""
    tenth = workloads.ring_rows(megabytes) // 10
    found = (session.value("SELECT count(*) FROM t"), report["removed"])
    if found != (7 * tenth, 4 * tenth):
        raise RuntimeError(f"the rows left and removed are {found}, not {7 * tenth, 4 * tenth}")


def beside_pgbench(
    template: Template, megabytes: float, contender: Contender, *options: str
) -> Side:
    workload = workloads.ring(megabytes)

    def run() -> Sample:
        with template.running(TUNED_SERVER, int(1.9 * megabytes * 2**20), SSD_FLUSH_MS) as server:
            session = contender.connect(server)
            for _ in range(5):  # As often used as a buffer can be.
                session.run("SELECT pg_prewarm(oid) FROM pg_class WHERE relname LIKE 'pgbench%'")
            session.run("SELECT pg_stat_force_next_flush()")

            with pgbench(server, *options) as log:
                wait_until_logged(log, time.time() + 0.5)
                before, started = client_reads(session), time.time()
                sample, report = contender.vacuum(server, session, workload)
                ended = time.time()
                # Sessions report their statistics once a second.
                logged = wait_until_logged(log, ended + 1)
                hits, reads = (a - b for a, b in zip(client_reads(session), before, strict=True))
            check_ring(session, report, megabytes)

        latencies = [took for end, took in logged if end >= started and end - took / 1000 <= ended]
        return sample | {
            "tps": len(latencies) / (ended - started),
            "p99_ms": statistics.quantiles(latencies, n=100)[-1],
            "over_20_ms": sum(took > 20 for took in latencies),
            "hit_percent": 100 * hits / (hits + reads),
        }

    return run


def beside_standby(template: Template, megabytes: float, contender: Contender) -> Side:
    workload = workloads.ring(megabytes)
    lag = "SELECT coalesce(max(pg_current_wal_lsn() - replay_lsn), 0) FROM pg_stat_replication"

    def run() -> Sample:
        with (
            Cluster(template.source.installation).copy_from(template.source.data) as standby,
            template.running(TUNED_SERVER, int(1.7 * megabytes * 2**20), SSD_FLUSH_MS) as server,
        ):
            (standby.data / "standby.signal").touch()
            standby.configure(
                {"primary_conninfo": f"host={server.directory} user=postgres"}
            ).start()
            session, watcher = contender.connect(server), server.connect()
            standby.wait_for_replay(server)

            started, most = time.perf_counter(), 0
            running = session.start(workload.statement(contender.options))
            while not running.done():
                most = max(most, watcher.value(lag))
                time.sleep(0.02)
            report = outcome.report(running.result(), contender.engine)
            seconds = time.perf_counter() - started
            standby.wait_for_replay(server)
            replayed = time.perf_counter() - started
            check_ring(standby.connect(), report, megabytes)
        return {
            "seconds": seconds,
            "disturbed": False,  # Both servers have just been given fresh copies.
            "replayed_seconds": replayed,
            "most_lag_mb": float(most) / 2**20,
        }

    return run


def run(run: Run) -> None:
    megabytes = MEGABYTES * run.scale
    contenders = {"ring of 2 MB": STOCK, "tuned": TUNED_STOCK, "pg_upkeep": UPKEEP}

    with Template(run.installation) as template:
        template.source.start().run("pgbench", "--initialize", f"--scale={PGBENCH_SCALE}")
        template.source.stop()
        template.load((*TOOLS, "CREATE EXTENSION pg_prewarm", *workloads.ring(megabytes).setup))

        for case, options in {
            f"pgbench at {RATE}/s": [f"-R{RATE}"],
            "pgbench at full speed": [],
        }.items():
            run.compare(
                case,
                {
                    name: beside_pgbench(template, megabytes, contender, *options)
                    for name, contender in contenders.items()
                },
            )

        contenders = {"tuned": TUNED_STOCK, "max_replica_lag 32MB": BRAKED, "pg_upkeep": UPKEEP}
        run.compare(
            "standby",
            {
                name: beside_standby(template, megabytes, contender)
                for name, contender in contenders.items()
            },
        )
