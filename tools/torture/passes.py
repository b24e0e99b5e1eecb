"""Makes an early pass due, and lets it race with a vacuum, a standby's reader or a power cut."""

import time

from tools.torture.readers import StandbyReader
from tools.torture.replicas import Standby
from tools.torture.schema import Table
from tools.torture.storm import Storm
from tools.torture.vacuums import ANY_PROCESS, WAITER

# No pass comes if the table has earned a rest, or a long transaction is in the way.
PATIENCE_SECONDS = 2

COUNTS = {
    "passes": "early passes",
    "pages_marked": "early passes, pages marked",
    "pages_pruned": "early passes, pages only pruned",
    "rows_removed": "early passes, rows removed",
}


def count_passes(storm: Storm) -> None:
    """Once in each life of the server, whose crash resets the counts."""
    vacuums = storm.vacuums
    (counts,) = vacuums.control.rows(f"SELECT {', '.join(COUNTS)} FROM upkeep.early_vacuum")
    for text, count in zip(COUNTS.values(), counts, strict=True):
        vacuums.tally[f"vacuums: {text}"] += count


def clean_up(storm: Storm, table: Table) -> None:
    """A pass cannot mark a page that has dead items."""
    storm.await_actors()
    storm.vacuums.start(table, INDEX_CLEANUP="on")
    storm.vacuums.finish()


def change_every_page(storm: Storm, table: Table) -> None:
    for writer in storm.writers:
        if writer.is_at_work():
            writer.touch_up(table)


def bring_to_gate(storm: Storm) -> bool:
    """With so little WAL allowed, a checkpoint is overdue from the next segment on."""
    control = storm.vacuums.control
    control.run(
        f"SELECT pg_advisory_lock(hashtext('early page'), {ANY_PROCESS})",
        "SELECT pg_switch_wal()",
        "ALTER SYSTEM SET max_wal_size = '8MB'",
    )
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (arrived := bool(control.value(WAITER))) and time.monotonic() < deadline:
        control.run("SELECT pg_reload_conf()")
        time.sleep(0.05)
    control.run("ALTER SYSTEM RESET max_wal_size", "SELECT pg_reload_conf()")
    return arrived


def release_beside_a_vacuum(storm: Storm, table: Table) -> None:
    storm.cue()
    storm.vacuums.start(table)
    time.sleep(storm.chance.random() * 0.004)
    storm.vacuums.open_gate()


def race(storm: Storm, standby: Standby) -> None:
    vacuums, table = storm.vacuums, storm.chance.choice(storm.model.logged_tables)
    clean_up(storm, table)
    standby.catch_up(vacuums.control)
    witness = StandbyReader(standby.cluster, storm.model, storm.chance)
    expected = witness.take_snapshot(table)
    change_every_page(storm, table)
    vacuums.tally["workload: early pass beside a vacuum"] += bring_to_gate(storm)
    release_beside_a_vacuum(storm, table)
    vacuums.finish()
    standby.catch_up(vacuums.control)
    witness.check_snapshot(table.scans(), expected)
    witness.disconnect()
    vacuums.tally.update(witness.tally)


def cut_power(storm: Storm) -> None:
    table = storm.chance.choice(storm.model.logged_tables)
    clean_up(storm, table)
    storm.vacuums.control.run("CHECKPOINT")
    change_every_page(storm, table)
    storm.vacuums.tally["disk: power cuts in an early pass"] += bring_to_gate(storm)
    release_beside_a_vacuum(storm, table)
    time.sleep(storm.chance.random() * 0.003)
    storm.faults.cut_power_now()
