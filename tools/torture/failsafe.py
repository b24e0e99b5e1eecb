"""Uses up IDs until the failsafe fires: in one vacuum at its start, and in another in its middle.

The IDs are really used, since a standby that serves queries cannot follow a jump. Autovacuum and
the scheduler then rush at every table, but the two statements already have their places.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.session import Session
from tools.torture.conditions import MAX_MULTIXACT_AGE, MAX_XID_AGE
from tools.torture.model import Violation
from tools.torture.schema import Table
from tools.torture.storm import Storm
from tools.torture.template import USE_A_MULTIXACT, USE_AN_XID
from tools.torture.vacuums import POINTS, Vacuums

# A vacuum has its cutoffs at these, and will look at the failsafe again.
MIDDLE = POINTS[POINTS.index("scanned") : POINTS.index("truncate")]

# The server's arithmetic rounds, and skips the IDs that have a special meaning.
MARGIN = 10


@dataclass(frozen=True)
class Identifiers:
    name: str
    setting: str  # Only this one is lowered, so the other kind of ID cannot be the cause.
    age: str  # of a row of pg_class
    limit: int
    use_one: str


XIDS = Identifiers(
    "XIDs", "vacuum_failsafe_age", "age(relfrozenxid)", MAX_XID_AGE * 105 // 100, USE_AN_XID
)
MULTIXACTS = Identifiers(
    "multixacts",
    "vacuum_multixact_failsafe_age",
    "mxid_age(relminmxid)",
    MAX_MULTIXACT_AGE * 105 // 100,
    USE_A_MULTIXACT,
)


def make_old(session: Session, kind: Identifiers, names: list[str]) -> None:
    youngest = session.value(
        f"SELECT min({kind.age}) FROM pg_class WHERE relname = ANY (%s)", names
    )
    session.run(
        f"""DO $$ BEGIN FOR i IN 1 .. {kind.limit + MARGIN - youngest} LOOP
            {kind.use_one} COMMIT;
        END LOOP; END $$""",
        "SELECT pg_log_standby_snapshot()",  # The subscriber's slot then lets go of the catalogs.
    )


def queue_behind_a_lock(late: Vacuums, watcher: Session, table: Table, kind: Identifiers) -> bool:
    """Returns whether it is first in the queue, so that nobody can freeze the table before it."""
    late.control.run(f"BEGIN; LOCK {table.name} IN SHARE UPDATE EXCLUSIVE MODE")
    late.start(table, SKIP_LOCKED=False, TRUNCATE=True, **{kind.setting: 0})
    blockers = watcher.wait_for("SELECT pg_blocking_pids(%s)", late.session.pid)
    return bool(blockers == [late.control.pid])


def hold_while_young(storm: Storm, tables: Sequence[Table], kind: Identifiers) -> tuple[str, str]:
    """Returns the point, and the name of the table, partition or TOAST table that is at it."""
    vacuums = storm.vacuums
    held = f"""SELECT relname FROM pg_stat_activity waiter, pg_stat_progress_vacuum leader, pg_class
        WHERE waiter.pid = %s AND leader.pid = coalesce(leader_pid, waiter.pid) AND leader.pid = %s
          AND oid = relid AND {kind.age} < {kind.limit - MARGIN}"""
    while True:
        point, pid = storm.faults.reach(MIDDLE, False, tables, TRUNCATE=True, **{kind.setting: 0})
        if name := vacuums.control.value(held, pid, vacuums.session.pid):
            return point, name
        storm.faults.release()


def check_firing(vacuums: Vacuums, name: str, at_start: bool) -> None:
    """By the server's warning, and by the engine's report."""
    if name not in vacuums.failsafes:
        raise Violation(f"the failsafe has not fired for {name}")
    report = vacuums.reports[name]
    if report["truncated"] or (at_start and report["rounds"]):
        raise Violation(f"the vacuum of {name} has disobeyed the failsafe: {report}")


def fire(storm: Storm, kind: Identifiers) -> None:
    vacuums, tables = storm.vacuums, storm.model.tables
    waiting = storm.chance.choice([table for table in tables if not table.partitions])
    late = Vacuums(storm.primary.cluster, storm.chance, vacuums.tally)
    storm.await_actors()
    is_first = queue_behind_a_lock(late, vacuums.control, waiting, kind)
    point, held = hold_while_young(storm, [table for table in tables if table != waiting], kind)
    storm.await_actors()
    make_old(vacuums.control, kind, [waiting.name, held])

    storm.cue()
    vacuums.open_gate()
    late.control.run("COMMIT")
    if vacuums.finish() is None:
        check_firing(vacuums, held, at_start=False)
        vacuums.tally[f"failsafe: for {kind.name}, in the middle of a vacuum"] += 1
        vacuums.tally[f"fault: failsafe: {point}"] += 1
    if late.finish() is None and is_first:
        check_firing(late, waiting.name, at_start=True)
        vacuums.tally[f"failsafe: for {kind.name}, at the start of a vacuum"] += 1
    late.close()
