"""Indexes that need care, and the store of dead items that they consult."""

import psycopg
import pytest
from engine.kit import ANY_WORKER, Gate, Paused, assert_sound, count_by, proof, statement, vacuum
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.libraries import probe_library

MAX_BLOCK = 2**32 - 2
MAX_OFFSET = 291


def test_gin_pending_list_is_flushed_in_every_round(db):
    db.run(
        "CREATE TABLE t (id int, tags int[]) WITH (fillfactor = 10)",
        "INSERT INTO t SELECT g, '{1}' FROM generate_series(1, 60000) g",
        "CREATE INDEX ON t USING gin (tags)",
        "DELETE FROM t WHERE id % 2 = 0",
    )
    session = db.engine(0, maintenance_work_mem="64kB")
    with Paused(db, session, "finish") as paused:
        db.run("BEGIN", "UPDATE t SET tags = '{666}' WHERE id > 59000", "ROLLBACK")
    assert paused.report["rounds"] == 2

    db.run("UPDATE t SET tags = '{2}' WHERE id > 59000")
    assert count_by(db.session, "bitmapscan", "SELECT count(*) FROM t WHERE tags @> '{666}'") == 0


def test_brin_expression_is_evaluated_outside_parallel_mode(db):
    db.run(
        "CREATE SEQUENCE calls",
        """CREATE FUNCTION counted(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql
           AS $$ BEGIN PERFORM nextval('public.calls'); RETURN id; END $$""",
        "CREATE TABLE t (id int PRIMARY KEY)",
        "CREATE INDEX ON t USING brin (counted(id)) WITH (pages_per_range = 1)",
        "INSERT INTO t SELECT generate_series(1, 5000)",
        "DELETE FROM t WHERE id % 2 = 0",
    )
    before = db.value("SELECT last_value FROM calls")
    assert vacuum(db.engine(2))["workers_finished"] > 0
    assert db.value("SELECT last_value FROM calls") > before + 2000


def test_index_that_forbids_parallel_vacuum(db):
    library = probe_library(db.cluster.installation)
    db.wide_table(
        3000,
        f"""CREATE FUNCTION solo_handler(internal) RETURNS index_am_handler
            LANGUAGE c AS '{library}'""",
        "CREATE ACCESS METHOD solo TYPE INDEX HANDLER solo_handler",
        """CREATE OPERATOR CLASS keys DEFAULT FOR TYPE int[] USING solo AS STORAGE int,
           FUNCTION 2 ginarrayextract(anyarray, internal, internal),
           FUNCTION 3 ginqueryarrayextract, FUNCTION 4 ginarrayconsistent""",
        "CREATE INDEX alone ON t USING solo ((ARRAY[id]))",
        "CREATE INDEX ON t (id)",
        "DELETE FROM t WHERE id % 2 = 0",
    )
    assert vacuum(db.engine(2))["workers_finished"] > 0
    assert db.value("SELECT reltuples FROM pg_class WHERE relname = 'alone'") == 1500


def test_invalid_index_is_vacuumed_too(db):
    db.wide_table(2000, "CREATE INDEX half_built ON t (id)", "DELETE FROM t WHERE id % 2 = 0")
    db.run("UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'half_built'::regclass")
    vacuum(db.engine(1))
    db.run("UPDATE pg_index SET indisvalid = true WHERE indexrelid = 'half_built'::regclass")
    assert_sound(db)


def test_largest_index_goes_first(db):
    db.wide_table(5000, "CREATE INDEX small ON t (v)", "CREATE INDEX large ON t (id, pad)")
    db.run("DELETE FROM t WHERE id % 2 = 0")
    session = db.engine(1)
    gate = Gate(db, "index", ANY_WORKER)
    running = session.start(statement(session))
    db.run(f"SELECT pg_terminate_backend({gate.wait()})")
    with pytest.raises(psycopg.errors.AdminShutdown) as raised:
        running.result()
    assert 'while vacuuming index "large" of relation "public.t"' in raised.value.diag.context


def test_indexes_get_workers_when_the_heap_needs_none(db):
    db.wide_table(30000, "CREATE INDEX ON t (id)", "CREATE INDEX ON t (id DESC)", "VACUUM t")
    db.run("DELETE FROM t WHERE id % 400 = 0")
    session = db.engine()
    report = proof(session, session.run(statement(session)))
    assert (report["launched"], report["workers_scanned"]) == (1, 0)
    assert "launched 1 parallel vacuum worker for index vacuuming (planned: 1)" in [
        notice.text for notice in session.notices
    ]


def found(session, limit, stored, asked):
    def tids(pairs):
        return [f"({block},{offset})" for block, offset in pairs]

    query = "SELECT pg_temp.found(%s, %s::tid[], %s::tid[])::text[]"
    return {
        tuple(map(int, tid[1:-1].split(",")))
        for tid in session.value(query, limit, tids(stored), tids(asked))
    }


@pytest.fixture
def store(db):
    library = probe_library(db.cluster.installation)
    db.run(
        f"""CREATE FUNCTION pg_temp.found(int, tid[], tid[]) RETURNS tid[]
            LANGUAGE c AS '{library}', 'dead_items_found'"""
    )
    return db.session


BLOCKS = st.one_of(st.integers(0, 70), st.integers(0, MAX_BLOCK), st.just(MAX_BLOCK))
PAGES = st.dictionaries(
    BLOCKS, st.sets(st.integers(1, MAX_OFFSET), min_size=1, max_size=9), min_size=1
)


@settings(
    max_examples=150,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(PAGES)
def test_store_finds_exactly_what_it_was_given(store, pages):
    stored = [(block, offset) for block, offsets in pages.items() for offset in sorted(offsets)]
    neighbours = {block + step for block in pages for step in (-1, 0, 1)} | {0, 2**32 - 1}
    offsets = {offset for _, offset in stored[:12]}
    offsets |= {offset + 1024 for offset in offsets} | {0, 1, MAX_OFFSET + 1, 2048, 65535}
    asked = [(block, offset) for block in neighbours if block >= 0 for offset in offsets]
    assert found(store, 65536, stored, asked + stored) == set(stored)


def test_store_holds_as_many_pages_of_a_huge_table_as_of_a_small_one(store):
    for stride in (1, 500_000):
        stored = [(page * stride, 7) for page in range(8500)]
        assert 8000 < len(found(store, 65536, stored, stored)) < 8192
