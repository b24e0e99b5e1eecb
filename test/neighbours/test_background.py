"""The scheduler and early passes keep shards and chunks, and each server only its own."""

import pytest
from early.kit import MANY_PAGES, ROWS_PER_PAGE, Early
from early.kit import SETTINGS as EARLY_SETTINGS
from neighbours.kit import TIMESCALEDB_QUIET, arrangement, citus_cluster, compresses, require
from scheduler.kit import FLUSH, SCHEDULER_SETTINGS, Scheduled

CITUS = arrangement("citus", "pg_upkeep")[0] | {
    "citus.show_shards_for_app_name_prefixes": "test",
    "citus.distributed_deadlock_detection_factor": -1,
    "citus.recover_2pc_interval": -1,
    "citus.defer_shard_delete_interval": -1,
    "log_connections": "on",
}
TIMESCALEDB = arrangement("timescaledb", "pg_upkeep")[0] | TIMESCALEDB_QUIET
ANY_SIZE = {"pg_upkeep.scheduler_min_table_size": 0}
SHARDS = "SELECT relname::text FROM pg_class WHERE relname ~ '^t_[0-9]+$'"
CHUNKS = "SELECT chunk_name::text FROM timescaledb_information.chunks"
DISTRIBUTED = (
    "CREATE TABLE t (id int, v int, pad text) WITH (fillfactor = 100)",
    "SELECT create_distributed_table('t', 'id', shard_count => 4)",
)
HYPERTABLE = (
    "CREATE TABLE t (id int NOT NULL, v int, pad text)",
    "SELECT create_hypertable('t', by_range('id', 4000))",
)
EXTENSIONS = ("CREATE EXTENSION pg_upkeep", "CREATE EXTENSION pg_visibility")


def fill(rows):
    return f"INSERT INTO t SELECT g, 0, repeat('x', 268) FROM generate_series(0, {rows - 1}) g"


def names(db, query):
    return [name for (name,) in db.rows(query)]


def shards_of(db):
    db.run("SET application_name = test")
    found = names(db, SHARDS)
    assert len(found) == 2
    return found


@pytest.mark.parametrize("mode", ["on", "all"])
def test_each_node_of_citus_keeps_its_own_shards(new_cluster, installation, mode):
    require(installation, "citus")
    nodes = citus_cluster(new_cluster, CITUS | SCHEDULER_SETTINGS | ANY_SIZE)
    with nodes[0].connect() as session:
        session.run(*EXTENSIONS, *DISTRIBUTED, fill(4000), "VACUUM (ANALYZE) t")
        session.run("DELETE FROM t WHERE id % 2 = 0")

        # Old enough for a job, so that the empty distributed table gets one too.
        session.run("ALTER TABLE t SET (autovacuum_freeze_max_age = 100000)")
    dbs = [Scheduled(node).aged(200_000) for node in nodes]
    logged = [len(node.log()) for node in nodes]

    for db in dbs:
        db.configure(**{"pg_upkeep.scheduler": mode})
    for db in dbs[1:]:
        for shard in shards_of(db):
            assert db.done(shard, vacuumed=True, is_toast=False).rows_removed > 400
    for db in dbs:
        if mode == "all":
            db.done("t", vacuumed=True)
        assert db.view("history", outcome="failed") == []
    for node, start in zip(nodes, logged, strict=True):
        assert "citus_internal" in node.log()[:start] or node is nodes[0]
        assert "citus_internal" not in node.log()[start:]


def test_early_passes_freeze_shards(new_cluster, installation):
    require(installation, "citus")
    nodes = citus_cluster(new_cluster, CITUS | EARLY_SETTINGS | {"max_prepared_transactions": 20})
    session = nodes[0].connect()
    session.run(*EXTENSIONS, *DISTRIBUTED)
    session.run(fill(4 * 2 * MANY_PAGES * ROWS_PER_PAGE))
    session.close()
    for node in nodes[1:]:
        db = Early(node)
        for shard in shards_of(db):
            db.wait_until_frozen(MANY_PAGES, shard)
            assert db.statistic("vacuum_count", shard) == 0
    assert nodes[0].connect().value("SELECT count(*) FROM t") == 8 * MANY_PAGES * ROWS_PER_PAGE


def test_the_scheduler_keeps_chunks_and_analyzes_their_hypertable(new_cluster, installation):
    require(installation, "timescaledb")
    db = Scheduled(new_cluster(TIMESCALEDB | SCHEDULER_SETTINGS | ANY_SIZE))
    db.run("CREATE EXTENSION timescaledb", *EXTENSIONS, *HYPERTABLE, fill(12_000), FLUSH)
    db.start_all()
    common = (
        "SELECT most_common_vals::text = %s FROM pg_stats WHERE (tablename, attname) = ('t', 'v')"
    )
    db.session.wait_for(common, "{0}")
    assert db.done("t").reason == "changed partitions"

    db.run("UPDATE t SET v = 1", FLUSH)
    db.session.wait_for(common, "{1}")
    for chunk in names(db, CHUNKS):
        assert db.done(chunk, reason="dead rows").rows_removed == 4000
    assert db.view("history", "t", vacuumed=True) == []

    if compresses(db.session):
        db.run("ALTER TABLE t SET (timescaledb.compress, timescaledb.compress_segmentby = 'id')")
        db.rows("SELECT compress_chunk(chunk) FROM show_chunks('t') chunk LIMIT 1")
        compressed = db.value(
            """SELECT relname::text FROM _timescaledb_catalog.compression_settings
               JOIN pg_class ON oid = compress_relid"""
        )
        db.run("DELETE FROM t WHERE id < 3000", FLUSH)
        db.done(compressed, reason="dead rows")
        assert db.value("SELECT count(*) FROM t") == 9000
    assert db.view("history", outcome="failed") == []


def test_early_passes_freeze_chunks(new_cluster, installation):
    require(installation, "timescaledb")
    db = Early(new_cluster(TIMESCALEDB | EARLY_SETTINGS))
    db.run("CREATE EXTENSION timescaledb", *EXTENSIONS, *HYPERTABLE, fill(12_000))
    for chunk in names(db, "SELECT show_chunks('t')::text")[:2]:
        db.wait_until_frozen(MANY_PAGES, chunk)

    if compresses(db.session):
        db.run("ALTER TABLE t SET (timescaledb.compress, timescaledb.compress_segmentby = 'id')")
        db.rows("SELECT compress_chunk(chunk) FROM show_chunks('t') chunk")
        db.drain()
    assert db.rows("SELECT count(*), sum(id) FROM t") == [(12_000, sum(range(12_000)))]
    assert "ERROR" not in db.cluster.log()
