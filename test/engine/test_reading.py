"""Which pages are read, by how many processes, and through how much of the cache."""

import os
from pathlib import Path

import pytest
from engine.kit import Database, assert_sound, vacuum

RELTUPLES = "SELECT reltuples FROM pg_class WHERE relname = 't'"


@pytest.mark.parametrize("workers", [0, 2])
def test_only_changed_pages_are_scanned(db, workers):
    """Stock's figure rests on the gaps too, so the rows there are counted while that is cheap."""
    db.wide_table(26 * 1000, "VACUUM t", "DELETE FROM t WHERE id % 130 = 0")
    report = vacuum(db.engine(workers))
    assert (report["scanned"], report["skipped"], report["bridged"]) == (200, 800, 0)
    assert report["hits"] + report["reads"] - report["sampled"] < 3 * 200
    assert db.value(RELTUPLES) == 26 * 1000 - 200


def test_changes_are_found_anywhere_in_a_long_map(db):
    """One page of the map covers 32,672 blocks, and one byte four."""
    db.run("CREATE UNLOGGED TABLE t (id int, pad text) WITH (fillfactor = 10)")
    db.run("INSERT INTO t SELECT g, repeat('x', 500) FROM generate_series(0, 32999) g")
    db.run("VACUUM FREEZE t")
    for blocks in ((3, 4, 255, 256, 1001, 32671), (1, 258, 32672), (32670, 32677, 32998)):
        db.run(f"DELETE FROM t WHERE id IN {blocks}")
        report = vacuum(db.engine(0))
        assert (report["removed"], report["scanned"]) == (len(blocks), len(blocks) + 1)


def restart_cold(db):
    """Restarts the server, and takes the table out of the kernel's cache."""
    file = db.cluster.data / db.value("SELECT pg_relation_filepath('t')")
    db.cluster.restart()
    with file.open("rb") as opened:
        os.fsync(opened.fileno())
        os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        try:
            os.preadv(opened.fileno(), [bytearray(1)], file.stat().st_size - 1, os.RWF_NOWAIT)
            pytest.skip("this file system keeps files in memory")
        except BlockingIOError:
            pass
        except OSError:
            pytest.skip("this file system cannot tell what is cached")
    return Database(db.cluster)


@pytest.mark.parametrize("cold", [False, True])
def test_only_cold_data_is_left_to_the_servers_io_workers(own_db, cold):
    db = own_db()
    if db.value("SELECT current_setting('io_method', true)") != "worker":
        pytest.skip("this server has no I/O workers")
    db.wide_table(26 * 2000, "VACUUM t")
    if cold:
        restart_cold(db)
    else:
        db.cluster.restart()
    db = Database(db.cluster)
    session = db.engine(0)

    def pages_read_by_workers():
        pids = db.rows("SELECT pid FROM pg_stat_activity WHERE backend_type = 'io worker'")
        try:
            counts = [Path(f"/proc/{pid}/io").read_text().split()[1] for (pid,) in pids]
        except OSError:
            pytest.skip("this system does not show what a process has read")
        return sum(map(int, counts)) // 8192

    before = pages_read_by_workers()
    report = vacuum(session, "DISABLE_PAGE_SKIPPING")
    assert report["scanned"] == 2000 <= report["reads"]
    handed_over = pages_read_by_workers() - before
    assert handed_over > 1000 if cold else handed_over < 100
    assert session.value(
        "SELECT setting = boot_val FROM pg_settings WHERE name = 'maintenance_io_concurrency'"
    )


def test_short_gaps_are_bridged_on_cold_data(own_db):
    db = own_db()
    db.run("CREATE UNLOGGED TABLE t (id int, pad text) WITH (fillfactor = 10)")
    db.run("INSERT INTO t SELECT g, repeat('x', 500) FROM generate_series(1, 12000) g")
    db.run("VACUUM t", "DELETE FROM t WHERE id % 4 = 0")
    report = vacuum(restart_cold(db).engine(0, random_page_cost=1))
    assert report["scanned"] == 3000
    assert report["bridged"] > 5000
    assert report["reads"] - report["sampled"] < 3100


@pytest.mark.parametrize(
    ("settings", "options", "planned"),
    [
        ({}, "", 0),
        ({}, "PARALLEL 2", 0),
        ({"min_parallel_size": "1MB"}, "", 1),
        ({"min_parallel_size": "1MB"}, "PARALLEL 0", 0),
        ({"min_parallel_size": "1MB"}, "PARALLEL 3", 3),
        ({"min_parallel_size": "1MB"}, "PARALLEL 9", 3),
        ({"min_parallel_size": "1MB", "max_parallel_maintenance_workers": 0}, "PARALLEL 3", 0),
    ],
)
def test_number_of_workers(db, settings, options, planned):
    db.wide_table(26 * 200)
    session = db.engine(**settings)
    assert vacuum(session, options)["planned"] == planned
    assert vacuum(session, options)["planned"] == 0  # It is the work that counts, not the size.


def test_ring_is_bounded_for_all_processes_together(own_db):
    db = own_db({"shared_buffers": "16MB"})
    cases = [
        ({}, "", 256),
        ({}, "BUFFER_USAGE_LIMIT '600kB'", 75),
        ({"vacuum_buffer_usage_limit": "768kB"}, "", 96),
        ({"vacuum_buffer_usage_limit": "768kB"}, "BUFFER_USAGE_LIMIT 0", None),
        ({"vacuum_buffer_usage_limit": 0}, "", None),
    ]
    for number in range(len(cases)):
        db.wide_table(
            26 * 900,
            "CREATE INDEX ON t (id)",
            "DELETE FROM t WHERE id % 2 = 0",
            f"ALTER TABLE t RENAME TO t{number}",
        )
    db.cluster.restart()
    db = Database(db.cluster)

    cached = """SELECT count(*) FROM pg_buffercache
                WHERE relfilenode = pg_relation_filenode(%s) AND relforknumber = 0"""
    for number, (settings, options, buffers) in enumerate(cases):
        report = vacuum(db.engine(2, **settings), options, f"t{number}")
        if buffers is None:
            assert db.value(cached, f"t{number}") > 800
        else:
            assert report["ring_kb"] == buffers // 3 * 8
            assert db.value(cached, f"t{number}") <= buffers + 8


def test_the_smallest_ring_is_enough_for_many_workers(own_db):
    db = own_db({"max_worker_processes": 12, "max_parallel_workers": 8})
    db.wide_table(26 * 400, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id % 5 = 0")
    report = vacuum(db.engine(8), "BUFFER_USAGE_LIMIT '128kB'")
    assert (report["removed"], report["ring_kb"]) == (2080, 16)
    assert_sound(db)


def test_small_tables_of_one_statement_share_a_ring(own_db):
    db = own_db({"shared_buffers": "16MB"})
    for number in range(8):
        db.wide_table(26 * 200, f"ALTER TABLE t RENAME TO t{number}")
    db.cluster.restart()
    db = Database(db.cluster)
    db.engine(0).run("VACUUM " + ", ".join(f"t{number}" for number in range(8)))
    cached = """SELECT count(*) FROM pg_buffercache JOIN pg_class USING (relfilenode)
                WHERE relname ~ '^t[0-9]' AND relforknumber = 0"""
    assert 200 <= db.value(cached) <= 256 + 8
