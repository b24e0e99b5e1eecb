"""TimescaleDB gives its own list of tables straight to the server. The engine gets them anyway."""

import pytest
from neighbours.kit import arrangement, observed, require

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
    quiet = {"timescaledb.telemetry_level": "off", "timescaledb.max_background_workers": 0}
    cluster = new_cluster(settings | quiet)
    cluster.connect().run(*SCHEMA)
    session = cluster.connect()
    session.cluster = cluster
    session.run(*setup)
    return session


@pytest.mark.parametrize("tables", ["plain", "readings", ""])
def test_the_engine_takes_each_heap_table_once(session, tables):
    done, by_engine = observed(session, f"VACUUM (VERBOSE) {tables}")
    chunks = [
        name
        for (name,) in session.rows("SELECT chunk_name::text FROM timescaledb_information.chunks")
    ]
    wanted = {"plain": ["plain"], "readings": chunks, "": ["plain", *chunks]}[tables]
    print(done, by_engine)
    assert len(chunks) == 3
    assert [(done[name], by_engine[name]) for name in wanted] == [(1, 1)] * len(wanted)
