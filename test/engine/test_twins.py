"""The engine leaves a table as stock does."""

import pytest
from engine.kit import Database, count_by
from engine.twins import Twins
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

TABLE = """
    CREATE TABLE t (id int, v int, pad text) WITH (fillfactor = 70);
    CREATE INDEX ON t (id);
    INSERT INTO t SELECT g, 0, repeat('x', g % 200) FROM generate_series(1, 4000) g
"""


def mixed_work(db):
    """Plain deaths, HOT chains, aborted work, finished lockers, and an empty tail."""
    db.run(
        TABLE,
        "CREATE INDEX ON t (length(pad))",
        "BEGIN",
        "UPDATE t SET v = 1 WHERE id % 7 = 0 AND id < 2000",
        "UPDATE t SET v = 2 WHERE id % 14 = 0 AND id < 2000",
        "DELETE FROM t WHERE id % 3 = 0 OR id > 3400",
        "SAVEPOINT s",
        "UPDATE t SET v = 3 WHERE id % 11 = 0 AND id < 1500",
        "DELETE FROM t WHERE id % 13 = 0 AND id < 1000",
        "INSERT INTO t SELECT g, 0, '' FROM generate_series(5000, 5300) g",
        "UPDATE t SET v = 4 WHERE id > 5200",
        "ROLLBACK TO s",
        "SELECT FROM t WHERE id % 17 = 0 AND id < 1000 FOR UPDATE",
        "COMMIT",
    )


@pytest.mark.parametrize(
    ("options", "workers", "write_once"),
    [
        ("", 0, True),
        ("", 1, False),
        ("", 2, True),
        ("FREEZE", 0, False),
        ("FREEZE", 3, True),
        ("INDEX_CLEANUP OFF", 2, True),
        ("DISABLE_PAGE_SKIPPING, TRUNCATE OFF", 1, True),
    ],
)
def test_mixed_work(db, options, workers, write_once):
    mixed_work(db)
    with Twins(db) as twins:
        twins.vacuum(options, workers, write_once=write_once).assert_alike()
        assert (twins.report["deferred"] > 0) == (write_once and "CLEANUP" not in options)
        if workers and "CLEANUP" not in options:
            assert twins.report["workers_indexes"] > 0
            assert twins.report["workers_finished"] > 0


@pytest.mark.parametrize("kind", ["TABLE", "UNLOGGED TABLE"])
@pytest.mark.parametrize("indexed", [False, True])
def test_narrow_rows(db, kind, indexed):
    db.run(
        f"CREATE {kind} t AS SELECT g::bigint id FROM generate_series(1, 30000) g",
        "CREATE INDEX ON t (id)" if indexed else "SELECT",
        "DELETE FROM t WHERE id % 100 = 0 OR id BETWEEN 9000 AND 11000",
    )
    with Twins(db) as twins:
        twins.vacuum("", 2).assert_alike()


@pytest.mark.parametrize("work", ["SELECT", "SELECT count(*) FROM t", "SELECT FROM t FOR SHARE"])
@pytest.mark.parametrize("checksums", [False, True])
def test_opportunistic_freezing(own_db, work, checksums):
    db = Database.copy_of(own_db(checksums=checksums).cluster, "template0")
    Database.prepared(db.cluster, db.name).disconnect()
    db.run(TABLE, "DELETE FROM t WHERE ctid < '(9,0)' AND ctid::text LIKE '%,5)'", work)
    with Twins(db) as twins:
        twins.vacuum("", 1).assert_alike()
        assert twins.report["frozen"] > 0


@pytest.mark.parametrize("options", ["", "FREEZE"])
def test_multixacts(db, options):
    db.run(TABLE)
    first = db.connect("BEGIN", "SELECT FROM t WHERE id < 1500 FOR KEY SHARE")
    db.run("BEGIN", "SELECT FROM t WHERE id % 2 = 0 AND id < 1500 FOR KEY SHARE", "COMMIT")
    db.run(
        "UPDATE t SET v = 1 WHERE id % 3 = 0",
        "UPDATE t SET pad = pad || repeat('y', 900) WHERE id % 50 = 1",
    )
    db.run("BEGIN", "UPDATE t SET v = 2 WHERE id % 5 = 0", "ROLLBACK")
    first.run("COMMIT")
    with Twins(db) as twins:
        twins.vacuum(options, 2).assert_alike()


def test_recent_and_running_work(db):
    db.run(TABLE, "DELETE FROM t WHERE id % 4 = 0")
    with db.cluster.connect() as older:
        older.run("BEGIN", "SELECT pg_current_xact_id()")
        db.run(
            "DELETE FROM t WHERE id % 4 = 1 AND id < 2000", "UPDATE t SET v = 1 WHERE id % 40 = 2"
        )
        with Twins(db) as twins:
            twins.hold_snapshots()
            twins.vacuum("FREEZE", 2).assert_alike()
            assert twins.report["not_removable"] == 600


def test_toast(db):
    db.run(
        "CREATE TABLE t (id int PRIMARY KEY, body text)",
        "ALTER TABLE t ALTER body SET STORAGE EXTERNAL",
        "INSERT INTO t SELECT g, repeat(md5(g::text), 300) FROM generate_series(1, 300) g",
        "DELETE FROM t WHERE id % 3 = 0 OR id > 250",
    )
    with Twins(db) as twins:
        twins.vacuum("", 2).assert_alike()


def test_materialized_view(db):
    db.run(
        "CREATE TABLE source AS SELECT g id FROM generate_series(1, 5000) g",
        "CREATE MATERIALIZED VIEW t AS TABLE source",
        "CREATE UNIQUE INDEX ON t (id)",
        "DELETE FROM source WHERE id % 3 = 0",
        "REFRESH MATERIALIZED VIEW CONCURRENTLY t",
    )
    with Twins(db) as twins:
        twins.vacuum("", 1).assert_alike()
        assert twins.report["dead_items"] == 1666


@pytest.mark.parametrize("write_once", [False, True])
def test_index_bypass(db, write_once):
    db.wide_table(8000, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id IN (5, 4000)")
    with Twins(db) as twins:
        twins.vacuum("FREEZE", 2, write_once=write_once).assert_alike()
        assert (twins.report["rounds"], twins.report["dead_items"]) == (0, 2)


INDEX_KINDS = {
    "hash": ("hash (id)", "id = 1001"),
    "gist": ("gist (point(id, v))", "point(id, v) <@ box '(0,-1),(9000,1)'"),
    "spgist": ("spgist (point(id, v))", "point(id, v) <@ box '(0,-1),(9000,1)'"),
    "gin": ("gin ((ARRAY[id % 10, id]))", "ARRAY[id % 10, id] @> ARRAY[3]"),
    "brin": ("brin (id) WITH (pages_per_range = 2)", "id > 100"),
    "bloom": ("bloom (id, v)", "v = 0"),
    "partial": ("btree (id) WHERE id > 2000", "id > 2500"),
}


@pytest.mark.parametrize("workers", [0, 3])
def test_every_index_kind(db, workers):
    db.run("CREATE EXTENSION bloom", TABLE.replace("CREATE INDEX ON t (id);", ""))
    db.run(*(f"CREATE INDEX ON t USING {definition}" for definition, _ in INDEX_KINDS.values()))
    refill = "INSERT INTO t SELECT g, 0, '' FROM generate_series(4001, 6000) g"
    db.run(refill, "DELETE FROM t WHERE id % 3 = 0")
    with Twins(db) as twins:
        twins.vacuum("", workers).assert_alike()
        twins.ours.run(refill.replace("g, 0", "-g, 9"))  # An entry left behind would now mislead.
        for _, condition in INDEX_KINDS.values():
            query = f"SELECT count(*) FROM t WHERE {condition}"
            expected = count_by(twins.ours.session, "seqscan", query)
            assert count_by(twins.ours.session, "bitmapscan", query) == expected > 0


def test_pgvector_indexes(db):
    if not db.cluster.installation.has_extension("vector"):
        pytest.skip("this server has no pgvector")
    db.run(
        "CREATE EXTENSION vector",
        "CREATE TABLE t AS SELECT g id, ARRAY[g, g%7]::vector(2) v FROM generate_series(1, 900) g",
        "CREATE INDEX ON t USING hnsw (v vector_l2_ops)",
        "DELETE FROM t WHERE id % 2 = 0",
    )
    with Twins(db) as twins:
        twins.vacuum("", 2).assert_alike()
        assert twins.report["workers_indexes"] > 0
        twins.ours.run("INSERT INTO t SELECT -g, '[9999,0]' FROM generate_series(1, 450) g")
        nearest = "SELECT array_agg(id) FROM (SELECT id FROM t ORDER BY v <-> '[0,0]' LIMIT 5) n"
        expected = count_by(twins.ours.session, "seqscan", nearest)
        assert count_by(twins.ours.session, "indexscan", nearest) == expected


@pytest.mark.parametrize(
    ("memory", "workers", "every"),
    [("64kB", 0, 2), ("64kB", 3, 2), ("64kB", 2, 9), ("96kB", 1, 3), ("64MB", 2, 2)],
)
def test_memory(db, memory, workers, every):
    db.run(
        "CREATE TABLE t (id int) WITH (fillfactor = 10)",
        f"INSERT INTO t SELECT generate_series(1, {22 * (9000 if every == 9 else 6500)})",
        "CREATE INDEX ON t (id)",
        f"DELETE FROM t WHERE id % {every} = 0",
    )
    with Twins(db) as twins:
        twins.vacuum("FREEZE", workers, maintenance_work_mem=memory)
        assert twins.report["rounds"] == (1 if memory == "64MB" else 2)
        twins.assert_alike()


ROWS = st.builds("id % {} = {}".format, st.integers(1, 9), st.integers(0, 3))
CHANGE = st.one_of(
    ROWS.map("DELETE FROM t WHERE {}".format),
    ROWS.map("UPDATE t SET v = v + 1 WHERE {}".format),
    ROWS.map("UPDATE t SET v = v + 1 WHERE {}".format),
    ROWS.map("UPDATE t SET id = id + 1000 WHERE {}".format),
    ROWS.map("SELECT FROM t WHERE {} FOR UPDATE".format),
    ROWS.map("SELECT FROM t WHERE {} FOR KEY SHARE".format),
    st.just("INSERT INTO t SELECT g, 0 FROM generate_series(1, 20) g"),
    st.just("SAVEPOINT s"),  # A lock and then a change in a subtransaction make a multixact.
    st.just("ROLLBACK TO s"),
)
TRANSACTION = st.tuples(
    st.lists(CHANGE, min_size=1, max_size=5), st.sampled_from(["COMMIT", "COMMIT", "ROLLBACK"])
)


@settings(
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    st.lists(TRANSACTION, min_size=2, max_size=7),
    st.integers(0, 8),
    st.sampled_from(["", "FREEZE"]),
)
def test_survey_agrees_with_the_servers_pruning(shared_cluster, history, horizon, options):
    """The indexes lose exactly the entries that stock removes, with the horizon anywhere."""
    db = Database.copy_of(shared_cluster, "template1")
    db.run(
        "CREATE TABLE t (id int, v int) WITH (fillfactor = 25)",
        "CREATE INDEX ON t (id)",
        "INSERT INTO t SELECT g, 0 FROM generate_series(1, 150) g",
    )
    with shared_cluster.connect() as older:
        for position, (changes, ending) in enumerate(history):
            if position == horizon:
                older.run("BEGIN", "SELECT pg_current_xact_id()")
            db.run("BEGIN", "SAVEPOINT s", *changes, ending)
        with Twins(db) as twins:
            twins.hold_snapshots()
            twins.vacuum(options, 0).assert_alike()
    db.drop()
