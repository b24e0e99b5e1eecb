"""What a run, or several on the same sources, has done: its verdict, and its file of results."""

import os
from collections import Counter
from dataclasses import dataclass, field

from tools import results
from tools.torture.report import never_happened
from tools.torture.trial import Outcome


@dataclass
class Record:
    servers: list[str] = field(default_factory=list)
    trials: int = 0
    seconds: float = 0
    failed_seeds: list[int] = field(default_factory=list)
    tally: Counter[str] = field(default_factory=Counter)
    false_alarms: list[str] = field(default_factory=list)
    server_bugs: list[str] = field(default_factory=list)

    @classmethod
    def resume(cls, name: str) -> "Record":
        """Raises a ValueError rather than mix two products' results, or discard one's."""
        earlier = results.read(name)
        if earlier is None:
            return cls()
        file, sources = results.file_of(name), results.AT_START["sources"]
        if earlier.get("sources") != sources:
            raise ValueError(
                f"{file} is about the sources {earlier.get('sources')}, and these are {sources}:"
                " remove it, or name another"
            )
        try:
            figures = earlier["figures"]
            return cls(earlier["servers"], **figures | {"tally": Counter(figures["tally"])})
        except (KeyError, TypeError) as error:
            raise ValueError(f"{file} is not a result of the torture") from error

    def add(self, outcome: Outcome, seconds: float) -> None:
        server = results.describe(outcome.server)
        if os.environ.get("UPKEEP_FLAVOUR") == "sanitized":
            server += " with sanitizers"
        self.servers = sorted({*self.servers, server})
        self.trials += 1
        self.seconds += seconds
        self.failed_seeds += [outcome.plan.seed] if outcome.failure else []
        self.tally.update(outcome.tally)

    def explain(self, seed: int, cause: str, is_server_bug: bool) -> None:
        """The trial no longer counts as failed, but the summary will always tell of it."""
        if seed not in self.failed_seeds:
            raise ValueError(f"seed {seed} is not among the failed ones, {self.failed_seeds}")
        self.failed_seeds.remove(seed)
        if is_server_bug:
            self.server_bugs.append(f"Seed {seed} met a bug of PostgreSQL: {cause.rstrip('.')}.")
        else:
            self.false_alarms.append(f"Seed {seed} was a false alarm: {cause.rstrip('.')}.")

    def complaint(self) -> str | None:
        if self.failed_seeds:
            return f"Failed seeds: {self.failed_seeds}"
        if missing := never_happened(self.tally):
            return f"These never happened: {'; '.join(missing)}"
        return None

    def count(self, prefix: str) -> str:
        return f"{sum(n for key, n in self.tally.items() if key.startswith(prefix)):,}"

    def summary(self) -> str:
        tally, explanations = self.tally, self.server_bugs + self.false_alarms
        verdict = "No fault of ours was found" if explanations else "No check failed"
        return (
            f"{self.complaint() or verdict}."
            f" The {self.trials:,} trials had {tally['vacuums: engine, by statement']:,} vacuums by"
            f" statement and {tally['vacuums: engine, by scheduler']:,} by the scheduler,"
            f" {tally['trials: crashes']:,} crashes of the primary and {self.count('recovery: ')}"
            f" more in recovery, {self.count('fault: failover: ')} failovers, and"
            f" {self.count('failsafe: for ')} firings of the failsafe."
        ) + "".join(f" {each}" for each in explanations)

    def write(self, name: str) -> None:
        figures = {
            "trials": self.trials,
            "seconds": round(self.seconds),
            "failed_seeds": self.failed_seeds,
            "false_alarms": self.false_alarms,
            "server_bugs": self.server_bugs,
            "tally": dict(sorted(self.tally.items())),
        }
        results.write(name, self.servers, self.complaint() is None, self.summary(), figures)
