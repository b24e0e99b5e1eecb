"""Aims the splits of a B-tree at a vacuum that is sweeping it.

Chance alone seldom moves a dead entry into a recycled block behind the sweep. So this has a table
of its own, which the model does not know, whose index always has free pages among its leaves.
"""

from harness.session import Session
from tools.torture.oracles import check_structure
from tools.torture.schema import Table
from tools.torture.vacuums import Vacuums

TARGET = Table("target", 0, "''", fillfactor=100, logged=True, keyed=False, indexes=())

# A leaf holds a dozen entries.
LEAVES, ROWS, SPACING = 120, 1400, 1000
PAD = "repeat('x', 480)"


def prepare(vacuums: Vacuums) -> None:
    """Two stretches of the index become free pages, and dead entries lie all over the rest."""
    chance, session = vacuums.chance, vacuums.control
    order = chance.choice(["g", "-g", "hashint4(g)"])
    session.run(
        f"DROP TABLE IF EXISTS {TARGET.name}",
        f"CREATE TABLE {TARGET.name} (id int, pad text) WITH (autovacuum_enabled = off)",
        f"CREATE INDEX ON {TARGET.name} (id) INCLUDE (pad)",
        f"""INSERT INTO {TARGET.name} SELECT g * {SPACING}, {PAD}
            FROM generate_series(1, {ROWS}) g ORDER BY {order}""",
    )
    for _ in range(2):
        delete_stretch(vacuums)
        vacuums.start(TARGET, INDEX_CLEANUP="on", TRUNCATE=False)
        vacuums.finish()
    delete_stretch(vacuums)
    delete(session, f"id % {2 * SPACING} = 0")


def delete(session: Session, condition: str) -> None:
    """An index scan would mark dead entries, which a split then removes by itself."""
    session.run(f"DELETE FROM {TARGET.name} WHERE ({condition}) IS TRUE")


def delete_stretch(vacuums: Vacuums) -> None:
    first = vacuums.chance.randrange(ROWS)
    delete(vacuums.control, f"id / {SPACING} BETWEEN {first} AND {first + ROWS // 4}")


def split_some_leaves(vacuums: Vacuums, serial: int) -> None:
    for _ in range(4):
        first = vacuums.chance.randrange(ROWS)
        vacuums.control.run(
            f"""INSERT INTO {TARGET.name} SELECT g * {SPACING} + {serial} + n, {PAD}
                FROM generate_series(1, 3) n, generate_series({first}, {first + 20}) g"""
        )


def aim_splits(vacuums: Vacuums) -> None:
    """One process is held at each of a few blocks in turn, while the others sweep on."""
    prepare(vacuums)
    control, chance = vacuums.control, vacuums.chance
    stops = sorted(chance.sample(range(1, LEAVES), 3))
    for stop in stops:
        control.run(f"SELECT pg_advisory_lock(hashtext('sweep'), {stop})")
    vacuums.start(TARGET, INDEX_CLEANUP="on", TRUNCATE=False, **{"pg_upkeep.share_indexes": "on"})

    for number, stop in enumerate(stops):
        if vacuums.await_arrival():
            split_some_leaves(vacuums, 10 * number)
            vacuums.tally["fault: aimed splits: sweep"] += 1
        control.run(f"SELECT pg_advisory_unlock(hashtext('sweep'), {stop})")
    vacuums.finish()

    control.run(f"BEGIN; LOCK {TARGET.name} IN SHARE MODE")
    vacuums.tally.update(check_structure(control, TARGET.name))
    control.run("COMMIT", f"DROP TABLE {TARGET.name}")
