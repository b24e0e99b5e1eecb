"""The server under test, and what its logs say of a test."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from harness.cluster import Settings
from harness.installation import Installation

# At this level the log has a line for each library that is loaded, and for each of our vacuums.
COMMON = {"log_min_messages": "debug1", "pg_upkeep.min_parallel_size": 0}
BESIDE_ALL = {
    "pg_upkeep.scheduler": "all",
    "pg_upkeep.scheduler_naptime": "2s",
    "checkpoint_timeout": "30s",
    # The order of rows in `geometry` depends on this table's lack of statistics. It is below
    # autovacuum's threshold, but the scheduler analyzes each table whose counters know of nothing.
    "pg_upkeep.scheduler_exclude": "point_tbl",
}

TROUBLE = re.compile(r"TRAP:|PANIC:|was not closed|WARNING: .* leak|not advancing")
SIGNAL = re.compile(r"terminated by signal (\d+)")
VACUUMED = re.compile(r"pg_upkeep: vacuumed .* with (\d+) workers")
LOADED = re.compile(r'\[(\d+)\] DEBUG:  loaded library "[^"]*pg_upkeep')
STARTED = re.compile(r"\[(\d+)\] LOG:  starting PostgreSQL")


@dataclass(frozen=True)
class Server:
    installation: Installation
    source: Path
    build: Path
    preload: str
    beside_all: bool

    @property
    def settings(self) -> Settings:
        scheduler = BESIDE_ALL if self.beside_all else {}
        return COMMON | {"shared_preload_libraries": self.preload} | scheduler


@dataclass
class Outcome:
    """Of one TAP test, or of one run of a schedule."""

    checks: int = 0
    vacuums: int = 0
    with_workers: int = 0
    skipped: str = ""  # the reason
    unasked: dict[str, int] = field(default_factory=dict)  # tables, by the source of the work
    problems: list[str] = field(default_factory=list)

    def read_log(self, log: str, expected_signals: tuple[int, ...] = ()) -> None:
        """A test can pass without us, so every start of a server must show the library."""
        workers = [int(count) for count in VACUUMED.findall(log)]
        self.vacuums += len(workers)
        self.with_workers += sum(map(bool, workers))
        for line in log.splitlines():
            signal = SIGNAL.search(line)
            if TROUBLE.search(line) or (signal and int(signal[1]) not in expected_signals):
                self.problems.append(f"the log says: {line}")
        if without := set(STARTED.findall(log)) - set(LOADED.findall(log)):
            self.problems.append(f"{len(without)} starts of a server do not show the library")

    def __str__(self) -> str:
        vacuums = f"{self.vacuums} vacuums by the engine, {self.with_workers} with workers"
        unasked = "".join(f", {count} tables by {source}" for source, count in self.unasked.items())
        return self.skipped or f"{self.checks} checks, {vacuums}{unasked}"
