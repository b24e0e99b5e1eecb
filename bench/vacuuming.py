"""One timed VACUUM, by stock or by the engine, with its result checked."""

import time
from dataclasses import dataclass, field, replace

from bench import floor
from bench.measure import Sample, Side
from bench.template import Template
from harness import machine
from harness.cluster import Cluster, Settings
from harness.session import Session
from harness.verbose import figures
from harness.workloads import Workload

TUNED_SERVER = {"wal_buffers": "64MB", "wal_writer_delay": "10ms"}
SSD_FLUSH_MS = 1.3
KEPT_FIGURES = ("pages", "scanned", "deferred", "reads", "dirtied", "images", "rounds", "launched")

TOOLS = (
    "CREATE EXTENSION pg_buffercache",
    "CREATE TABLE warm_up AS SELECT 1 AS id",
    "CREATE INDEX ON warm_up (id)",
)


@dataclass(frozen=True)
class Contender:
    engine: bool
    options: str = ""
    statements: tuple[str, ...] = ()

    def having(self, options: str) -> "Contender":
        return replace(self, options=", ".join(filter(None, [self.options, options])))

    def connect(self, cluster: Cluster) -> Session:
        """A session whose catalog caches are filled."""
        session = cluster.connect()
        session.run(*(["LOAD 'pg_upkeep'"] if self.engine else []), *self.statements)
        session.run("VACUUM (VERBOSE) warm_up")
        return session

    def vacuum(self, session: Session, workload: Workload) -> Sample:
        statement = f"VACUUM ({self.having(workload.options).having('VERBOSE').options}) t"
        wal_before = session.value("SELECT pg_current_wal_insert_lsn()::text")
        read_before = machine.kilobytes_read_from_disk()
        started = time.perf_counter()
        report = figures(session.run(statement))
        seconds = time.perf_counter() - started
        from_disk = machine.kilobytes_read_from_disk() - read_before

        if ("planned" in report) != self.engine:
            raise RuntimeError("the wrong code vacuumed the table")
        if report["removed"] != workload.dead_rows:
            raise RuntimeError(f"{report['removed']} rows were removed, not {workload.dead_rows}")

        # From positions, because pg_stat_wal counts the WAL of parallel workers twice.
        wal = session.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", wal_before)
        kept = {name: float(report[name]) for name in KEPT_FIGURES if name in report}
        kept["disturbed"] = from_disk > 4096 + report["reads"] * 8 / 20
        return {"seconds": seconds, "wal_mb": float(wal) / 2**20} | kept


STOCK = Contender(engine=False)
TUNED_STOCK = STOCK.having("BUFFER_USAGE_LIMIT 0")
UPKEEP = Contender(engine=True)


def check_rows(session: Session, workload: Workload) -> None:
    rows = session.value("SELECT count(*) FROM t")
    if rows != workload.live_rows:
        raise RuntimeError(f"{rows} rows are left, not {workload.live_rows}")


def cache_share(session: Session) -> float:
    """The part of shared_buffers that the table and its indexes hold."""
    share = session.value(
        """SELECT avg((relfilenode IN (
               SELECT relfilenode FROM pg_class WHERE relname ~ '^t($|_id_idx)') IS TRUE)::int)
           FROM pg_buffercache"""
    )
    return float(share)


@dataclass(frozen=True)
class Conditions:
    template: Template
    workload: Workload
    wal_megabytes: float  # room to keep ready
    settings: Settings = field(default_factory=dict)
    flush_ms: float = SSD_FLUSH_MS
    cold: bool = False

    def tuned(self) -> "Conditions":
        return replace(self, settings={**self.settings, **TUNED_SERVER})

    def side(self, contender: Contender) -> Side:
        def run() -> Sample:
            wal_bytes = int(self.wal_megabytes * 2**20)
            with self.template.running(
                self.settings, wal_bytes, self.flush_ms, self.cold
            ) as server:
                session = contender.connect(server)
                with self.template.volume.limited() as traffic:
                    sample = contender.vacuum(session, self.workload)
                sample |= traffic
                sample["cache_share"] = cache_share(session)
                sample["disturbed"] = sample["disturbed"] and not self.cold
                check_rows(session, self.workload)
            if contender.engine and not self.cold:
                sample["floor_seconds"] = floor.seconds(sample, self.flush_ms)
            return sample

        return run
