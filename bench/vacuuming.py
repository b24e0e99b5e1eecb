"""One timed VACUUM, by stock or by the engine, with its result checked."""

import contextlib
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bench import cpu, floor, outcome, profile
from bench.measure import Run, Sample, Side, progress
from bench.template import Template
from harness import machine
from harness.cluster import Cluster, Settings
from harness.session import Session
from harness.workloads import Workload

TUNED_SERVER = {"wal_buffers": "64MB", "wal_writer_delay": "10ms"}
SSD_FLUSH_MS = 1.3
KEPT_FIGURES = ("pages", "scanned", "deferred", "reads", "dirtied", "images", "rounds", "launched")

# The WAL to keep ready, against the reference's. After a checkpoint, pages are imaged again.
WAL_ROOM = 1.1
WAL_ROOM_WITH_CHECKPOINTS = 1.7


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
        loads_its_own = any(re.match(r"(?i)\s*LOAD\b", each) for each in self.statements)
        if self.engine and not loads_its_own:
            session.run("LOAD 'pg_upkeep'")
        session.run(*self.statements)
        session.run("VACUUM (VERBOSE) warm_up")
        return session

    def vacuum(
        self, server: Cluster, session: Session, workload: Workload
    ) -> tuple[Sample, Counter[str]]:
        """The measurements, and the figures of VERBOSE for checking the outcome."""
        wal_before = session.value("SELECT pg_current_wal_insert_lsn()::text")
        read_before = machine.kilobytes_read_from_disk()
        cpu_before = cpu.of_server(server)
        started = time.perf_counter()
        notices = session.run(workload.statement(self.options))
        sample = {"seconds": time.perf_counter() - started}
        sample["cpu_seconds"] = cpu.of_server(server) - cpu_before
        from_disk = machine.kilobytes_read_from_disk() - read_before

        # From positions, because pg_stat_wal counts the WAL of parallel workers twice.
        wal = session.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", wal_before)
        sample["wal_mb"] = float(wal) / 2**20
        report = outcome.report(notices, self.engine)
        sample |= {name: float(report[name]) for name in KEPT_FIGURES if name in report}
        sample["disturbed"] = from_disk > 4096 + report["reads"] * 8 / 20
        return sample, report


STOCK = Contender(engine=False)
TUNED_STOCK = STOCK.having("BUFFER_USAGE_LIMIT 0")
UPKEEP = Contender(engine=True)


def upkeep_with(setting: str) -> Contender:
    return Contender(engine=True, statements=(f"SET pg_upkeep.{setting}",))


def cache_share(session: Session) -> float:
    """The part of shared_buffers that the tables and their indexes hold."""
    share = session.value(
        """SELECT avg((relfilenode IN (
               SELECT relfilenode FROM pg_class WHERE relnamespace = 'public'::regnamespace)
               IS TRUE)::int)
           FROM pg_buffercache"""
    )
    return float(share)


@dataclass(frozen=True)
class Conditions:
    template: Template
    workload: Workload
    settings: Settings = field(default_factory=dict)
    flush_ms: float = SSD_FLUSH_MS
    cold: bool = False
    others_wal_bytes: int = 0  # to keep ready besides the vacuum's

    def having(self, settings: Settings) -> "Conditions":
        return replace(self, settings={**self.settings, **settings})

    def tuned(self) -> "Conditions":
        return self.having(TUNED_SERVER)

    @contextlib.contextmanager
    def running(self) -> Iterator[tuple[Cluster, outcome.Outcome]]:
        """A server on a fresh copy, and how its vacuum must end."""
        reference = self.template.prepare(self.workload)
        room = WAL_ROOM if "max_wal_size" in self.settings else WAL_ROOM_WITH_CHECKPOINTS
        wal_bytes = int(reference.wal_bytes * room) + self.others_wal_bytes
        with self.template.running(self.settings, wal_bytes, self.flush_ms, self.cold) as server:
            yield server, reference.outcome

    def side(self, contender: Contender) -> Side:
        def run() -> Sample:
            with self.running() as (server, expected):
                session = contender.connect(server)
                with self.template.volume.limited() as traffic:
                    sample, report = contender.vacuum(server, session, self.workload)
                sample |= traffic
                sample["cache_share"] = cache_share(session)
                sample["disturbed"] = sample["disturbed"] and not self.cold
                outcome.check(session, report, expected)
            if contender.engine and not self.cold and not traffic:
                sample["floor_seconds"] = floor.seconds(sample, self.flush_ms)
            return sample

        return run

    def profiled(self, contender: Contender) -> dict[str, Any]:
        with self.running() as (server, expected):
            session, watcher = contender.connect(server), server.connect()
            statement = self.workload.statement(contender.options)
            with self.template.volume.limited():
                phases, notices = profile.sample(session, watcher, statement)
            outcome.check(session, outcome.report(notices, contender.engine), expected)

        # The estimate knows nothing of waiting for reads, nor of stock's process for each index.
        if self.cold or not contender.engine:
            return profile.summary(phases, None)
        if limits := self.template.volume.limits:
            return profile.summary(phases, 2**20 / 1e6 / limits.megabytes)
        return profile.summary(phases, floor.seconds_per_wal_megabyte(self.flush_ms))

    def compare(self, run: Run, case: str, contenders: Mapping[str, Contender]) -> None:
        """The user's own sides come before the last one, and get its options."""
        if not run.wants(case):
            return
        *others, (last, ours) = contenders.items()
        added = {name: replace(ours, statements=(sql,)) for name, sql in run.added_sides.items()}
        everyone = dict(others) | added | {last: ours}
        chosen = {
            name: who
            for name, who in everyone.items()
            if name in added or re.search(run.sides, name)
        }

        progress(f"{case}: preparing the data")
        self.template.prepare(self.workload)
        if chosen and run.repeats:
            run.compare(case, {name: self.side(who) for name, who in chosen.items()})
        for name, who in chosen.items() if run.profile else ():
            profiles = run.cases.setdefault(case, {}).setdefault("profiles", {})
            profiles[name] = self.profiled(who)
            profile.show(f"{case}: {name}", profiles[name])


Comparison = tuple[str, Conditions, dict[str, Contender]]
