"""Where a vacuum's time goes, phase by phase, and what more cores would make of it.

Another session samples the progress view, the wait events and the processes' CPU clocks. That
costs CPU itself, so a profiled run is never a timed one.
"""

import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bench import cpu
from harness.session import Notice, Session

SAMPLE_SECONDS = 0.004
ESTIMATED_CORES = (8, 32)
NO_PHASE = "outside the phases"

# The first pattern that matches "type:event" gives the kind.
KINDS = {
    "CPU": r"^$",
    "WAL write": r"^IO:Wal\w*Write",
    "WAL flush": r"^IO:Wal\w*Sync",
    "WAL locks": r"^LWLock:WAL",
    "AIO": r":Aio",
    "page reads": r"^IO:DataFile(Read|Prefetch)|^IPC:BufferIo",
    "page writes": r"^IO:DataFile",
    "other locks": r"^(LWLock|Lock|BufferPin):|:SpinDelay",
    "throttled": r":(VacuumDelay|UpkeepWalRate|UpkeepReplicaLag)",
    "idle": r"^(Extension|IPC|Client):",
    "other": r"",
}

PREPARE = """
    PREPARE look(int) AS
    SELECT (SELECT phase FROM pg_stat_progress_vacuum WHERE pid = $1),
           (pg_current_wal_insert_lsn() - '0/0')::float8 / 2^20,
           array_agg(pid),
           array_agg(concat_ws(':', wait_event_type, wait_event))
               FILTER (WHERE $1 IN (pid, leader_pid))
    FROM pg_stat_get_activity(NULL) WHERE pid <> pg_backend_pid()
"""


def kind_of(event: str) -> str:
    return next(kind for kind, pattern in KINDS.items() if re.search(pattern, event))


@dataclass
class Phase:
    """Time is serial while at most one of the vacuum's processes has work, running or waiting."""

    seconds: float = 0
    serial_seconds: float = 0
    cpu_seconds: float = 0
    parallel_cpu_seconds: float = 0
    wal_mb: float = 0
    events: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, seconds: float, cpu_seconds: float, wal_mb: float, events: list[str]) -> None:
        self.seconds += seconds
        self.cpu_seconds += cpu_seconds
        self.wal_mb += wal_mb
        if sum(kind_of(event) != "idle" for event in events) <= 1:
            self.serial_seconds += seconds
        else:
            self.parallel_cpu_seconds += cpu_seconds
        for event in events:
            self.events[event] += seconds

    def estimate(self, cores: int, seconds_per_wal_mb: float) -> float:
        """Amdahl's law, but never faster than the disk takes the phase's WAL."""
        spread = self.serial_seconds + self.parallel_cpu_seconds / cores
        return max(spread, self.wal_mb * seconds_per_wal_mb)

    def figures(self) -> dict[str, Any]:
        total = sum(self.events.values())
        kinds: dict[str, float] = defaultdict(float)
        for event, seconds in self.events.items():
            kinds[kind_of(event)] += seconds

        def shares(times: Mapping[str, float]) -> dict[str, float]:
            return {name: round(part / total, 3) for name, part in Counter(times).most_common()}

        return {
            "seconds": round(self.seconds, 3),
            "cpu_seconds": round(self.cpu_seconds, 3),
            "serial_share": round(self.serial_seconds / self.seconds, 3),
            "wal_mb": round(self.wal_mb, 1),
            "waits": shares(kinds),
            "wait_events": shares({name: part for name, part in self.events.items() if name}),
        }


def sample(
    session: Session, watcher: Session, statement: str
) -> tuple[dict[str, Phase], list[Notice]]:
    """Run the statement. Its phases come with their sum, under "all"."""
    phases: dict[str, Phase] = defaultdict(Phase)
    whole = Phase()
    clocks: dict[int, float] = {}

    def look() -> tuple[float, float, float, str, list[str]]:
        [(phase, wal_mb, pids, events)] = watcher.rows(f"EXECUTE look({session.pid})")
        clocks.update({pid: used for pid in pids if (used := cpu.of_process(pid))})
        return time.perf_counter(), sum(clocks.values()), wal_mb, phase or NO_PHASE, events

    watcher.run("SET plan_cache_mode = force_generic_plan", PREPARE)
    before = look()
    running = session.start(statement)
    while not running.done():
        time.sleep(SAMPLE_SECONDS)
        now = look()
        for phase in (phases[now[3]], whole):
            phase.add(now[0] - before[0], now[1] - before[1], now[2] - before[2], now[4])
        before = now
    return phases | {"all": whole}, running.result()


def summary(phases: dict[str, Phase], seconds_per_wal_mb: float | None) -> dict[str, Any]:
    """Estimates need the disk's speed. That for this machine's cores shows the model's error."""
    result: dict[str, Any] = {"phases": {name: phase.figures() for name, phase in phases.items()}}
    if seconds_per_wal_mb is not None:
        parts = [phase for name, phase in phases.items() if name != "all"]
        result["estimated_seconds_by_cores"] = {
            str(cores): round(sum(part.estimate(cores, seconds_per_wal_mb) for part in parts), 3)
            for cores in sorted({os.cpu_count() or 1, *ESTIMATED_CORES})
        }
    return result


def show(name: str, profile: dict[str, Any]) -> None:
    def listed(shares: dict[str, float], least: float) -> str:
        return ", ".join(f"{name} {share:.0%}" for name, share in shares.items() if share >= least)

    print(f"  Profile of {name}\n{'':31}seconds   CPU  serial  WAL MB  the processes' time")
    for phase, of in profile["phases"].items():
        print(
            f"      {phase:25}{of['seconds']:7.2f}{of['cpu_seconds']:6.2f}"
            f"{of['serial_share']:8.0%}{of['wal_mb']:8.0f}  {listed(of['waits'], 0.01)}"
        )
    print(f"      commonest waits: {listed(profile['phases']['all']['wait_events'], 0.02)}")
    if estimates := profile.get("estimated_seconds_by_cores"):
        times = ", ".join(f"{seconds:.2f} s on {cores}" for cores, seconds in estimates.items())
        print(f"      estimated, not measured: {times} cores", flush=True)
