"""The settings that a seed chooses for its primary and its standby."""

from dataclasses import dataclass
from random import Random

from harness.cluster import Settings

# The least that the server allows. The failsafe cannot fire before 105% of these.
MAX_XID_AGE, MAX_MULTIXACT_AGE = 100_000, 10_000
FAILSAFE_AGES = ("vacuum_failsafe_age", "vacuum_multixact_failsafe_age")
USUAL_FAILSAFE_AGE = 1_600_000_000

# All but those of hash indexes, which only the server's own code writes. They name a bucket's page
# without an image. If the index is dropped later, replay after a crash finds that page zeroed: no
# harm, but stock's consistency check objects.
CHECKED_RECORDS = "heap, heap2, btree, gin, gist, spgist, brin, sequence, generic"

FIXED = {
    "fsync": "on",
    "deadlock_timeout": "20ms",
    "max_wal_size": "256MB",
    "wal_init_zero": "off",  # It would only spend time, since nothing is really flushed.
    "max_parallel_maintenance_workers": 3,
    "log_autovacuum_min_duration": 0,
    "autovacuum": "on",
    "autovacuum_naptime": "1s",
    "autovacuum_vacuum_scale_factor": 0.02,
    "autovacuum_analyze_threshold": 2000,
    "autovacuum_freeze_max_age": MAX_XID_AGE,
    "autovacuum_multixact_freeze_max_age": MAX_MULTIXACT_AGE,
    "pg_upkeep.scheduler_min_table_size": 0,
    "pg_upkeep.scheduler_exclude": "ledger",  # Autovacuum gets at least this one.
}

CHOICES: dict[str, list[object]] = {
    # Few buffers and an eager writer leave many unflushed pages for a power cut.
    "shared_buffers": ["2MB", "4MB", "16MB"],
    "bgwriter_delay": ["10ms", "200ms"],
    "wal_buffers": ["64kB", "1MB"],
    "wal_writer_delay": ["10ms", "200ms", "10s"],
    "wal_log_hints": ["off", "off", "on"],
    "vacuum_freeze_min_age": [0, 100, 50_000_000],
    "vacuum_multixact_freeze_min_age": [0, 20, 5_000_000],
    "vacuum_freeze_table_age": [300, 150_000_000],
    "autovacuum_work_mem": ["64kB", -1],
    "autovacuum_vacuum_cost_delay": [0, "1ms"],
    "pg_upkeep.min_parallel_size": [0, 0, "8MB"],
    "pg_upkeep.prefetch": ["on", "off"],
    "pg_upkeep.scheduler_naptime": ["150ms", "400ms"],
    "pg_upkeep.scheduler_max_workers": [1, 2],
    "pg_upkeep.scheduler_truncate": ["on", "off"],
}


@dataclass(frozen=True)
class Conditions:
    checksums: bool
    checks_wal: bool
    standby_feedback: bool
    beside_a_hook: bool  # The server then runs the statement, and hands its tables to the engine.
    has_early_passes: bool
    settings: Settings

    @property
    def can_rewind(self) -> bool:
        return self.checksums or self.settings["wal_log_hints"] == "on"


def choose_conditions(seed: int, chance: Random) -> Conditions:
    """Any four seeds in a row have each combination of checksums and WAL checking.

    Of any three, two have early passes, and in one of those the scheduler takes all tables.
    """
    checksums, checks_wal = seed % 2 == 1, seed % 4 < 2
    settings = FIXED | {name: chance.choice(values) for name, values in CHOICES.items()}
    early = seed % 3 != 2
    settings["pg_upkeep.early_vacuum"] = "on" if early else "off"
    settings["pg_upkeep.scheduler"] = "all" if seed % 3 == 1 else "on"
    # These are for background vacuums. Each statement has its own.
    settings |= dict.fromkeys(FAILSAFE_AGES, 0 if seed % 8 < 4 else USUAL_FAILSAFE_AGE)
    settings["wal_consistency_checking"] = CHECKED_RECORDS if checks_wal else ""
    if checks_wal and not checksums:
        # Otherwise a page is marked all-visible without an image. Crash recovery may then find
        # it torn, or zeroed by a later drop: no harm, but stock's consistency check objects.
        settings["wal_log_hints"] = "on"
    return Conditions(
        checksums, checks_wal, chance.random() < 0.15, chance.random() < 0.5, early, settings
    )
