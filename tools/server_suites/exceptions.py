"""What some of PostgreSQL's TAP tests need, and which of them must reach the engine.

Tests go by their names without the number, which may differ between major versions.
"""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Edit:
    """A change to a scratch copy of a test. `{preload}` stands for the libraries under test."""

    pattern: str
    replacement: str
    why: str


KEEP_LOG_LEVEL = Edit(
    r"(log_min_messages = )(?:INFO|'warning')",
    r"\1debug1",
    "it would hide the engine's lines from the log",
)
EDITS = {
    # With one empty leaf in place of two, the interrupted deletion is that of the leftmost.
    "amcheck/pitr": [
        Edit(r"\[1-4\]", "[1-2]", "it relies on stock's order of deleting two empty leaves")
    ],
    "recovery/stream_regress": [
        Edit(
            r"(shared_preload_libraries = '[^']*)",
            r"\1,{preload}",
            "it sets shared_preload_libraries itself",
        )
    ],
    "recovery/standby_failover_slots_sync": [KEEP_LOG_LEVEL],
    "recovery/vacuum_horizon_floor": [
        Edit(
            r"(\$nrows = )\d+",
            r"\g<1>200000",
            "it needs more rows to fill the engine's store of dead items",
        ),
        KEEP_LOG_LEVEL,
    ],
}

# These pass, but what they examine is done by PostgreSQL's own code.
ABOUT_STOCK = {
    "wraparound/emergency_vacuum": "it examines autovacuum's failsafe",
    "wraparound/wraparounds": "it leaves the freezing to autovacuum",
}

# These run first, and fail if no vacuum goes through the engine.
MUST_VACUUM = {
    "recovery/stream_rep",
    "recovery/fsm_truncation",
    "recovery/promotion_pages",
    "recovery/stream_regress",
    "recovery/recovery_conflict",
    "recovery/standby_logical_decoding",
    "recovery/truncated_dropped",
    "recovery/invalid_database",
    "recovery/vacuum_horizon_floor",
    "wraparound/limits",
    "wraparound/notify_freeze",
    "amcheck/verify_heapam",
    "amcheck/pitr",
    "pg_amcheck/verify_heapam",
    "pg_visibility/concurrent_transaction",
    "pg_visibility/corrupt_vm",
}


def key(suite: str, test: str) -> str:
    return f"{suite}/{test.partition('_')[2]}"


def edited(text: str, edits: list[Edit], preload: str) -> str:
    """An edit that finds nothing raises an error, so that a changed test is looked at again."""
    for edit in edits:
        replacement = edit.replacement.replace("{preload}", preload.replace("\\", r"\\"))
        text, count = re.subn(edit.pattern, replacement, text)
        if count == 0:
            raise LookupError(f"the test has nothing that matches {edit.pattern}")
    return text


def remarks(suite: str, test: str) -> list[str]:
    """What a reader must know before taking a pass of this test for evidence."""
    name = key(suite, test)
    found = [f"was adjusted, since {edit.why}" for edit in EDITS.get(name, [])]
    return found + ([f"shows little, since {ABOUT_STOCK[name]}"] if name in ABOUT_STOCK else [])
