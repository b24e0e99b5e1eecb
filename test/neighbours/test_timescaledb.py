"""TimescaleDB gives its own list of tables straight to the server. The engine gets them anyway."""

import pytest
from neighbours.kit import (
    TIMESCALEDB_QUIET,
    arrangement,
    compresses,
    observed,
    require,
    vacuum_counts,
)

SCHEMA = (
    "CREATE EXTENSION timescaledb",
    "CREATE TABLE plain AS SELECT 1 id",
    "CREATE TABLE readings (at int NOT NULL, value int)",
    "SELECT create_hypertable('readings', by_range('at', 1000))",
    "INSERT INTO readings SELECT g, g FROM generate_series(0, 2999) g",
)
ORDERS = {
    "ours_first": (["pg_upkeep", "timescaledb"], False),
    "ours_last": (["timescaledb", "pg_upkeep"], False),
    "ours_loaded": (["timescaledb", "pg_upkeep"], True),
}


@pytest.fixture(params=ORDERS)
def session(request, new_cluster, installation):
    require(installation, "timescaledb")
    libraries, loaded = ORDERS[request.param]
    settings, setup = arrangement(*libraries, loaded=loaded)
    cluster = new_cluster(settings | TIMESCALEDB_QUIET | {"pg_upkeep.min_parallel_size": 0})
    cluster.connect().run(*SCHEMA)
    session = cluster.connect()
    session.cluster = cluster
    session.run(*setup)
    return session


@pytest.mark.parametrize("tables", ["plain", "readings", "plain, readings", ""])
def test_the_engine_takes_each_heap_table_once(session, tables):
    done, by_engine = observed(session, f"VACUUM (VERBOSE, PARALLEL 2) {tables}")
    chunks = [
        name
        for (name,) in session.rows("SELECT chunk_name::text FROM timescaledb_information.chunks")
    ]
    wanted = {"plain": ["plain"], "readings": chunks}.get(tables, ["plain", *chunks])
    assert len(chunks) == 3
    assert any("2 launched" in notice.text for notice in session.notices)
    assert [(done[name], by_engine[name]) for name in wanted] == [(1, 1)] * len(wanted)


def test_compressed_chunks_are_vacuumed_too(session):
    """Their tables are known to TimescaleDB alone."""
    if not compresses(session):
        pytest.skip("this edition of TimescaleDB does not compress")
    session.run("ALTER TABLE readings SET (timescaledb.compress)")
    session.rows("SELECT compress_chunk(chunk) FROM show_chunks('readings') chunk")
    query = """SELECT relname::text FROM pg_class
               WHERE relkind = 'r' AND relname ~ '^(compress)?_hyper_'"""
    tables = [name for (name,) in session.rows(query)]
    done, by_engine = observed(session, "VACUUM (VERBOSE) readings")
    assert [(done[name], by_engine[name]) for name in tables] == [(1, 1)] * 6


@pytest.mark.parametrize("arguments", [["-t", "readings"], ["-j2"]], ids=["named", "all"])
def test_the_program_has_each_chunk_vacuumed_once(session, arguments):
    before = vacuum_counts(session)
    result = session.cluster.run("pg_upkeep", "vacuum", "--verbose", *arguments)
    done = vacuum_counts(session) - before
    assert [n for name, n in done.items() if name.endswith("_chunk") and "_hyper_" in name] == [
        1
    ] * 3
    assert done["readings"] == 1
    assert result.stderr.count("pg_upkeep: workers") >= 4
    assert "with the pg_upkeep engine" in result.stdout
