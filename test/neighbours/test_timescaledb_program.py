"""vacuum, status and rescue take each chunk once, whatever TimescaleDB adds to a statement."""

import json

import pytest
from neighbours.kit import (
    TIMESCALEDB_QUIET,
    analyze_counts,
    arrangement,
    compresses,
    require,
    upkeep,
    vacuum_counts,
)

from harness import wraparound

FLUSH = "SELECT pg_stat_force_next_flush()"
SCHEMA = (
    "CREATE EXTENSION timescaledb",
    "CREATE ROLE plain LOGIN",
    "GRANT CREATE ON SCHEMA public TO plain",
    "SET ROLE plain",
    "CREATE TABLE readings (at int NOT NULL, value int)",
    "SELECT create_hypertable('readings', by_range('at', 1000))",
    "INSERT INTO readings SELECT g, g FROM generate_series(0, 2999) g",
)
COMPRESSION = (
    "ALTER TABLE readings SET (timescaledb.compress, timescaledb.compress_segmentby = 'at')",
    "SELECT compress_chunk(chunk) FROM show_chunks('readings', older_than => 1000) chunk",
)
CHUNKS = """SELECT relname::text FROM pg_class WHERE relkind = 'r' AND relname ~ '_hyper_'
            ORDER BY oid"""


def loaded(new_cluster, installation, settings=()):
    """Three chunks, and where TimescaleDB can, a fourth table with the first one's rows."""
    require(installation, "timescaledb")
    preloaded = arrangement("timescaledb", "pg_upkeep")[0]
    cluster = new_cluster(preloaded | TIMESCALEDB_QUIET | dict(settings))
    with cluster.connect() as session:
        session.run(*SCHEMA)
        if compresses(session):
            session.run(*COMPRESSION)
    return cluster


def hides_compressed_tables(cluster):
    """Before 2.19, the program takes the table with a chunk's compressed rows for any other."""
    query = """SELECT string_to_array(split_part(extversion, '-', 1), '.')::int[] < '{2,19}'
               FROM pg_extension WHERE extname = 'timescaledb'"""
    with cluster.connect() as session:
        return compresses(session) and session.value(query)


@pytest.fixture
def cluster(new_cluster, installation):
    cluster = loaded(new_cluster, installation)
    if hides_compressed_tables(cluster):
        pytest.skip("this needs TimescaleDB 2.19")
    return cluster


def chunks_of(cluster):
    with cluster.connect() as session:
        chunks = [name for (name,) in session.rows(CHUNKS)]
        assert len(chunks) >= 3 + compresses(session)
    return chunks


def work(cluster, *arguments, counts=vacuum_counts):
    """How often the command processed the hypertable, and each chunk."""
    with cluster.connect() as session:
        before = counts(session)
        upkeep(cluster, *arguments)
        done = counts(session) - before
    return done["readings"], [done[chunk] for chunk in chunks_of(cluster)]


def test_each_chunk_is_vacuumed_and_analyzed_once(cluster):
    once = [1] * len(chunks_of(cluster))
    for arguments in (["-j2"], ["-treadings", "-Uplain"], ["-npublic"], ["--engine=off"]):
        assert work(cluster, "vacuum", *arguments) == (1, once), arguments
        assert work(cluster, "vacuum", "-z", *arguments, counts=analyze_counts)[1] == once


def test_under_a_time_limit_each_chunk_has_its_own_turn(cluster):
    once = [1] * len(chunks_of(cluster))
    for arguments in ([], ["-treadings", "-Uplain"]):
        assert work(cluster, "vacuum", "--time-limit=1h", *arguments) == (0, once)

    # Here the hypertable's own age matters, or its statement is the only way to the chunks.
    for arguments in (["--freeze"], ["-npublic"]):
        assert work(cluster, "vacuum", "--time-limit=1h", *arguments) == (1, once)


def test_compressed_rows_are_vacuumed_before_2_19_too(new_cluster, installation):
    cluster = loaded(new_cluster, installation)
    if not hides_compressed_tables(cluster):
        pytest.skip("this needs a TimescaleDB before 2.19 that compresses")
    for arguments in (["-treadings"], ["-treadings", "--time-limit=1h"]):
        assert work(cluster, "vacuum", *arguments) == (1, [1, 1, 1, 1]), arguments
    assert work(cluster, "vacuum", "--time-limit=1h") == (0, [1, 1, 1, 1])
    assert work(cluster, "vacuum") == (1, [1, 1, 1, 2])

    # These releases delete whole segments in the compressed table itself.
    cluster.connect().run("DELETE FROM readings WHERE at < 900", FLUSH)
    assert work(cluster, "vacuum", "--due") == (0, [0, 0, 0, 1])


def test_no_chunk_is_missed_if_timescaledbs_catalog_cannot_be_read(new_cluster, installation):
    cluster = loaded(new_cluster, installation)
    cluster.connect().run("REVOKE ALL ON _timescaledb_catalog.compression_settings FROM PUBLIC")
    for arguments in ([], ["--time-limit=1h"]):
        _, chunks = work(cluster, "vacuum", "-treadings", "-Uplain", *arguments)
        assert min(chunks) >= 1, arguments


def test_due_takes_only_the_chunks_that_need_it(cluster):
    session = cluster.connect()
    due = ("vacuum", "--due", "--analyze", "-treadings", "-Uplain")
    assert work(cluster, *due, counts=analyze_counts) == (1, [1] * len(chunks_of(cluster)))
    assert session.value("SELECT count(*) FROM pg_stats WHERE tablename = 'readings'") == 2

    upkeep(cluster, "vacuum", "--analyze")

    # This moves the first chunk's rows out of their compressed table, so both become due.
    session.run("DELETE FROM readings WHERE at < 900 OR at >= 2100", FLUSH)
    expected = [1, 0, 1] + [1] * compresses(session)
    assert work(cluster, *due) == (0, expected)
    assert work(cluster, *due) == (0, [0] * len(expected))


def test_exclusions_cover_chunks_or_say_that_they_cannot(cluster):
    chunks = chunks_of(cluster)
    assert work(cluster, "vacuum", "--exclude-table=readings") == (0, [0] * len(chunks))
    excluding = ("vacuum", f"--exclude-table=*.{chunks[1]}")
    assert "1 excluded table will be reached" in upkeep(cluster, *excluding).stderr
    assert "With --full" in upkeep(cluster, *excluding, "--full", code=1).stderr


def test_status_tells_a_hypertables_story_by_its_chunks(cluster):
    cluster.connect().run("DELETE FROM readings WHERE at >= 2000", FLUSH)
    arguments = ("status", "--format=json", "--sample=0", "-Uplain", "-treadings", "--top=9")
    tables = json.loads(upkeep(cluster, *arguments, code=None).stdout)["tables"]
    dead = {table["name"]: table["dead_rows"] for table in tables}
    assert dead.keys() == {"readings", *chunks_of(cluster)} and dead[chunks_of(cluster)[2]] == 1000


def test_rescue_takes_each_old_chunk_once_and_no_young_one(new_cluster, installation):
    cluster = loaded(new_cluster, installation, {"autovacuum": "on", "autovacuum_naptime": "20d"})
    old = chunks_of(cluster)
    cluster.connect().run("ALTER DATABASE template0 ALLOW_CONNECTIONS true")
    cluster.stop()
    wraparound.set_age(cluster, 150_000_000)
    cluster.start().connect().run("INSERT INTO readings VALUES (9000, 0)")
    assert work(cluster, "rescue", "-j2", "--target-age=100M") == (1, [1] * len(old) + [0])

    cluster.stop()
    wraparound.set_age(cluster, wraparound.AGE_AT_STOP_LIMIT)
    assert "Writes are back" in upkeep(cluster.start(), "rescue").stdout
    assert cluster.connect().value("SELECT count(*) FROM readings") == 3001
