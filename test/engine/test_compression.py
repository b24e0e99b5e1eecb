"""A vacuum compresses its page images while WAL holds it up, and at no other time."""

from collections import Counter

import psycopg
import pytest
from engine.kit import ENGINE_SETTINGS, Database, assert_scans_agree, assert_sound, vacuum

from harness import machine

PAGES = 300
ROWS_LEFT = 26 * PAGES * 9 // 10
BRAKE = {"max_wal_rate": "2MB"}

# Nobody but the vacuum flushes WAL.
QUIET = {"wal_writer_delay": "10s", "wal_writer_flush_after": "1GB", "wal_buffers": "16MB"}


def fill(db, index="(id)"):
    db.run("CREATE EXTENSION pg_walinspect")
    db.wide_table(
        26 * PAGES, f"CREATE INDEX t_id_idx ON t {index}", "DELETE FROM t WHERE id % 10 = 0"
    )
    db.run("SELECT pg_switch_wal()", "CHECKPOINT")
    return db


def images_by_method(db, session, options=""):
    """Vacuums, and counts the images in the WAL of the table and of its index."""
    start = db.value("SELECT pg_current_wal_insert_lsn()::text")
    report = vacuum(session, options)
    db.run("SELECT pg_logical_emit_message(true, 'flush', '')")
    rows = db.rows(
        """SELECT relfilenode = pg_relation_filenode('t'),
                  coalesce(substring(block_fpi_info::text, 'COMPRESS_([A-Z4]+)'), 'none')
           FROM pg_get_wal_block_info(%s, pg_current_wal_flush_lsn(), false)
           WHERE block_fpi_length > 0 AND relforknumber = 0
             AND relfilenode IN (pg_relation_filenode('t'), pg_relation_filenode('t_id_idx'))""",
        start,
    )
    heap = Counter(method.lower() for in_heap, method in rows if in_heap)
    index = Counter(method.lower() for in_heap, method in rows if not in_heap)
    assert heap.total() >= PAGES
    return heap, index, report


def require(db, *methods):
    built = db.value("SELECT enumvals FROM pg_settings WHERE name = 'wal_compression'")
    if not set(methods) <= set(built):
        pytest.skip(f"this server was built without one of {methods}")


@pytest.mark.parametrize(("method", "workers"), [("pglz", 0), ("lz4", 2), ("zstd", 0)])
def test_images_are_compressed_under_the_brake_and_replayed(own_db, method, workers):
    """The index is large beside the few pages that each process writes before its first pause."""
    db = fill(own_db(), "(id) INCLUDE (pad)")
    require(db, method)
    session = db.engine(workers, wal_compression=method.upper(), max_wal_rate="500kB")
    heap, index, report = images_by_method(db, session)

    assert heap[method] > PAGES * 0.8 and index[method] > index.total() * 0.8
    assert heap[method] + index[method] <= report["compressed"] <= report["images"]
    assert session.value("SHOW wal_compression") == "off"

    db.cluster.restart("immediate")
    db = Database(db.cluster)
    assert_scans_agree(db, ROWS_LEFT)
    assert_sound(db)


def test_images_are_compressed_while_flushes_are_slow(new_cluster):
    cluster = new_cluster(ENGINE_SETTINGS | QUIET, start=False)
    machine.set_flush_latency(cluster, 50)
    fill(Database.prepared(cluster.start()))
    cluster.restart()
    cluster.reload({"fsync": "on"})
    db = Database(cluster)

    # Such a small ring makes the vacuum flush WAL after every 16 pages.
    session = db.engine(0, wal_compression="pglz")
    heap, _, _ = images_by_method(db, session, "BUFFER_USAGE_LIMIT '128kB'")
    assert heap["pglz"] > PAGES * 0.8


@pytest.mark.parametrize(
    "settings",
    [
        {"wal_compression": "pglz"},
        {"wal_compression": "pglz", "vacuum_cost_delay": 2, "vacuum_cost_limit": 100},
        BRAKE,
    ],
    ids=["nothing to wait for", "only the cost delay", "not asked for"],
)
def test_nothing_is_compressed_without_need(own_db, settings):
    db = fill(own_db(QUIET))
    heap, index, report = images_by_method(db, db.engine(0, **settings), "BUFFER_USAGE_LIMIT 0")
    assert set(heap + index) == {"none"} and "compressed" not in report


@pytest.mark.parametrize(
    ("server", "ours", "expected"),
    [
        ("pglz", "off", {"pglz"}),
        ("zstd", "lz4", {"zstd"}),
        ("pglz", "lz4", {"pglz"}),
        ("lz4", "zstd", {"lz4", "zstd"}),
    ],
)
def test_the_servers_own_compression_is_never_weakened(db, server, ours, expected):
    require(fill(db), server, ours)
    session = db.engine(1, wal_compression=ours, max_wal_rate="200kB")
    session.run(f"SET wal_compression = {server}")
    heap, index, _ = images_by_method(db, session)
    assert set(heap + index) == expected
    assert session.value("SHOW wal_compression") == server


def test_a_cancelled_vacuum_leaves_the_sessions_setting_as_it_was(db):
    session = fill(db).engine(0, wal_compression="pglz", max_wal_rate="16kB", write_once=False)
    running = session.start("VACUUM t")
    db.wait_for_event("UpkeepWalRate", session.pid)
    scanned = "SELECT heap_blks_scanned FROM pg_stat_progress_vacuum WHERE pid = %s"
    db.session.wait_for(scanned + " AND heap_blks_scanned > %s", session.pid, 8)
    db.run(f"SELECT pg_cancel_backend({session.pid})")
    with pytest.raises(psycopg.errors.QueryCanceled):
        running.result()
    assert session.value("SHOW wal_compression") == "off"


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize(
    ("setting", "usual"),
    [("wal_compression", "off"), ("vacuum_cost_page_hit", "5"), ("vacuum_cost_page_miss", "5")],
)
def test_a_function_that_changes_a_borrowed_setting_leaves_it_as_it_was(db, setting, usual, fails):
    """The server saves the value that it finds, which is ours, and puts it back after a vacuum."""
    db.wide_table(26)
    db.run(
        f"""CREATE FUNCTION meddle(id int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
                IF current_setting('{setting}') <> '{usual}' AND current_query() ~ '^VACUUM' THEN
                    PERFORM set_config('{setting}', '{usual}', false);
                    RAISE {"EXCEPTION" if fails else "NOTICE"} 'it was borrowed';
                END IF;
                RETURN string_agg(md5(id::text || g), '') FROM generate_series(1, 20) g;
            END $$""",
        *["CREATE INDEX ON t USING brin (meddle(id)) WITH (pages_per_range = 1)"] * 3,
        "INSERT INTO t SELECT t.* FROM t, generate_series(1, 40)",
        "VACUUM (FREEZE, INDEX_CLEANUP off) t",
    )
    session = db.engine(0, wal_compression="pglz", max_wal_rate="100kB")
    session.run(f"SET {setting} = {usual}")
    if fails:
        with pytest.raises(psycopg.errors.RaiseException, match="it was borrowed"):
            session.run("VACUUM t")
    else:
        assert "it was borrowed" in [notice.text for notice in session.run("VACUUM t")]
    assert session.value(f"SHOW {setting}") == usual


def test_only_a_superuser_may_choose_a_method_and_must_name_it(db):
    session = db.engine()
    assert session.value("SHOW pg_upkeep.wal_compression") == "off"
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="Available values: off, pglz"):
        session.run("SET pg_upkeep.wal_compression = on")
    session.run("SET ROLE pg_maintain")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        session.run("SET pg_upkeep.wal_compression = pglz")
