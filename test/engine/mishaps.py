"""A table for things to go wrong with, and the check that it came to no harm."""

import psycopg
import pytest
from engine.kit import (
    Database,
    assert_scans_agree,
    assert_sound,
    line_pointers,
    stock_vacuum,
    vacuum,
)


def bloat(db):
    db.wide_table(4000, "CREATE INDEX ON t (id)", "CREATE INDEX ON t (v)")
    db.run(
        "UPDATE t SET v = 1 WHERE id % 10 = 1",
        "VACUUM t",
        "DELETE FROM t WHERE id % 2 = 0 OR ctid > '(140,0)'",
    )
    return db.value("SELECT count(*) FROM t")


def assert_recovers(db, rows, with_engine):
    assert_scans_agree(db, rows)
    assert_sound(db)
    vacuum(db.engine(2), "FREEZE, INDEX_CLEANUP ON") if with_engine else stock_vacuum(
        db, "FREEZE, INDEX_CLEANUP ON"
    )
    counts = line_pointers(db)
    assert (counts[1], counts[3]) == (rows, 0)
    db.run("INSERT INTO t SELECT -g, 0, repeat('y', 268) FROM generate_series(1, 3000) g")
    assert_scans_agree(db, rows)
    assert_sound(db)


def damage(db, position, content, relation="t"):
    file = db.cluster.data / db.value("SELECT pg_relation_filepath(%s)", relation)
    db.cluster.stop()
    with file.open("r+b") as opened:
        opened.seek(position)
        opened.write(content)
    return Database(db.cluster.start())


def error_of(session, statement):
    with pytest.raises(psycopg.Error) as raised:
        session.run(statement)
    return raised.value.diag
