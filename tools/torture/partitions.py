"""Detaches a partition and attaches it again, each time under a vacuum of its parent."""

import dataclasses
from concurrent.futures import wait

import psycopg

from harness.session import Session
from tools.torture.actor import PATIENCE
from tools.torture.replicas import Standby
from tools.torture.schema import Table
from tools.torture.storm import Storm
from tools.torture.vacuums import Vacuums

# A vacuum passes most of these even if it finds nothing to remove.
POINTS = ("cutoffs", "scan", "finish", "cleanup", "statistics")

# By then the statement has ended, or waits for the partition that the vacuum holds.
HEAD_START_SECONDS = 0.02

JOBS = """SELECT count(*) FROM upkeep.scheduler_history
    WHERE vacuumed AND table_name = ANY (%s) AND current_setting('pg_upkeep.scheduler') = 'all'"""


def count_jobs(storm: Storm) -> None:
    """Once in each life of the server, whose crash empties the history."""
    table, vacuums = storm.model.partitioned_table, storm.vacuums
    names = [partition.name for partition in table.partitions]
    vacuums.tally["partitions: vacuumed by scheduler = all"] += vacuums.control.value(JOBS, names)


def alter_under_a_vacuum(vacuums: Vacuums, table: Table, session: Session, statement: str) -> bool:
    """Returns whether a vacuum stood at a gate when the statement was sent."""
    vacuums.close_gate(table, vacuums.chance.choice(POINTS), only_workers=False)
    vacuums.start(table)
    if vacuums.await_arrival() is None:
        vacuums.open_gate()
        vacuums.finish()
        return False
    altering = session.start(statement)
    wait([altering], HEAD_START_SECONDS)
    vacuums.open_gate()
    vacuums.finish()
    try:
        altering.result()
    except psycopg.errors.DeadlockDetected:
        return False
    return True


def detach_and_attach(storm: Storm, standby: Standby) -> None:
    """The model knows nothing of this, so nobody else may look until the standby has seen both."""
    storm.await_actors()
    if not all(writer.is_at_work() for writer in storm.writers):
        return  # It may have left a prepared transaction, with its locks.
    table, vacuums = storm.model.partitioned_table, storm.vacuums
    partition = storm.chance.choice(table.partitions)
    # A vacuum of the parent has to reach the others, whenever it makes its list.
    others = tuple(each for each in table.partitions if each != partition)
    rest = dataclasses.replace(table, partitions=others)
    with storm.primary.cluster.connect() as session:
        session.run(PATIENCE)
        for verb, bounds in (("DETACH", ""), ("ATTACH", partition.bounds())):
            statement = f"ALTER TABLE {table.name} {verb} PARTITION {partition.name} {bounds}"
            while not alter_under_a_vacuum(vacuums, rest, session, statement):
                pass
            vacuums.tally[f"partitions: {verb} under a vacuum"] += 1
    standby.catch_up(vacuums.control)
