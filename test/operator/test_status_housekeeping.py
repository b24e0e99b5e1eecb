"""Each chore is named with its gain, leaves the exit code alone, and is cleared by its command."""

import shlex

import psycopg
import pytest
from diagnosis import await_report, count_rows, create_wide, obey


@pytest.fixture
def database(shared):
    name = shared.new_database()
    yield name
    shared.sql(f"DROP DATABASE {name} WITH (FORCE)")


def chores_of(report, database):
    return {
        (chore["code"], chore["relation"]): chore
        for chore in report["housekeeping"]
        if chore["database"] == database
    }


def await_chores(site, database, expected, *arguments):
    report = await_report(site, lambda each: set(chores_of(each, database)) == expected, *arguments)
    return chores_of(report, database)


def test_free_space_in_a_heap_a_toast_table_and_an_index(shared, database):
    shared.sql(
        "CREATE TABLE heap AS SELECT a, repeat('x', 500 + a % 400) b, nullif(a % 3, 0)::int8 c"
        " FROM generate_series(1, 12000) a",
        "ALTER TABLE heap ADD PRIMARY KEY (a)",
        "CREATE TABLE roomy WITH (fillfactor = 10) AS SELECT * FROM heap LIMIT 1200",
        "CREATE TABLE toasted (a int, b text)",
        "ALTER TABLE toasted ALTER b SET STORAGE EXTERNAL",
        "INSERT INTO toasted SELECT a, repeat('x', 50000) FROM generate_series(1, 200) a",
        "CREATE TABLE queue (a int, b text)",
        """CREATE INDEX "Queue's" ON queue ((a || repeat(b, 14)))""",
        "INSERT INTO queue SELECT a, md5(a::text) FROM generate_series(1, 12000) a",
        "DELETE FROM heap WHERE a % 10 > 0",
        "DELETE FROM toasted WHERE a % 10 > 0",
        "DELETE FROM queue WHERE a % 1000 > 0",
        database=database,
    )
    count_rows(shared, "queue", "n_dead_tup", 11988, database)
    shared.sql("VACUUM ANALYZE heap, roomy, toasted, queue", database=database)
    chores = await_chores(
        shared,
        database,
        {
            ("free_space", "public.heap"),
            ("free_space", "public.toasted"),
            ("index_space", 'public."Queue\'s"'),
        },
    )
    assert shared.status("-theap", database)["healthy"]
    assert shared.status("-theap", database, "--max-waste=1GB")["healthy"]
    assert shared.status("-theap", database, "--max-waste=5")["codes"] == ["wasted_space"]
    screen = shared.run("status", "--sample=0", "--top=99", code=None).stdout

    for (_, name), chore in chores.items():
        before = shared.value("SELECT pg_table_size(%s)", name, database=database)
        obey(shared, chore)
        gained = before - shared.value("SELECT pg_table_size(%s)", name, database=database)
        assert chore["gain_bytes"] == pytest.approx(gained, rel=0.05) and chore["command"] in screen
    await_chores(shared, database, set())


def test_pg_repack_is_preferred_where_it_is_installed(shared, database):
    if not shared.cluster.installation.has_extension("pg_repack") or shared.major >= 19:
        pytest.skip("pg_repack is not installed, or not needed")
    create_wide(shared, '"Odd t"', database=database)
    shared.sql(
        'ALTER TABLE "Odd t" ADD PRIMARY KEY (a)', "CREATE EXTENSION pg_repack", database=database
    )
    shared.sql('DELETE FROM "Odd t" WHERE a % 10 > 0', database=database)
    count_rows(shared, '"Odd t"', "n_dead_tup", 8100, database)
    shared.sql('VACUUM ANALYZE "Odd t"', database=database)
    (chore,) = await_chores(
        shared, database, {("free_space", 'public."Odd t"')}, "port=5432", "--engine=off"
    ).values()
    assert chore["command"].startswith("pg_repack --no-kill-backend")
    shared.cluster.run(*shlex.split(chore["command"]))
    await_chores(shared, database, set())


def test_invalid_indexes_but_not_those_being_built(shared, database):
    session = shared.connect(database)
    session.run(
        "CREATE TABLE t AS SELECT 1 a FROM generate_series(1, 2)", "CREATE INDEX i ON t (a)"
    )
    with pytest.raises(psycopg.errors.UniqueViolation):
        session.run("CREATE UNIQUE INDEX CONCURRENTLY failed ON t (a)")
    writer = shared.connect(database)
    writer.run("BEGIN", "INSERT INTO t VALUES (1)")
    rebuild = session.start("REINDEX INDEX CONCURRENTLY i")
    shared.await_counters("SELECT to_regclass('i_ccnew')", database)
    assert chores_of(shared.status(), database) == {}

    shared.sql(f"SELECT pg_cancel_backend({session.pid})")
    assert isinstance(rebuild.exception(120), psycopg.errors.QueryCanceled)
    build = session.start("CREATE INDEX CONCURRENTLY cancelled ON t (a)")
    shared.await_counters("SELECT to_regclass('cancelled')", database)
    shared.sql(f"SELECT pg_cancel_backend({session.pid})")
    assert isinstance(build.exception(120), psycopg.errors.QueryCanceled)
    writer.run("COMMIT")

    # The duplicates are still there, so a REINDEX of the unique one would fail.
    expected = {("invalid_index", f"public.{name}") for name in ("failed", "i_ccnew", "cancelled")}
    for chore in await_chores(shared, database, expected).values():
        obey(shared, chore)
    await_chores(shared, database, set())
    indexes = session.rows("SELECT indexname FROM pg_indexes WHERE tablename = 't' ORDER BY 1")
    assert indexes == [("cancelled",), ("i",)]


def test_a_table_whose_autovacuum_was_switched_off_and_forgotten(shared, database):
    create_wide(shared, "t", "autovacuum_enabled = off", database)
    shared.sql("VACUUM ANALYZE t", database=database)
    await_chores(shared, database, set())
    shared.sql("DELETE FROM t WHERE a <= 2000", database=database)
    (chore,) = await_chores(shared, database, {("switched_off", "public.t")}).values()
    assert "by its dead rows" in chore["message"] and shared.status("-tt", database)["healthy"]
    obey(shared, chore)
    await_chores(shared, database, set())


def test_repack_is_preferred_where_the_server_has_it(shared, database):
    if shared.major < 19:
        pytest.skip("there is no REPACK")
    create_wide(shared, "t", database=database)
    shared.sql("ALTER TABLE t ADD PRIMARY KEY (a)", database=database)
    shared.sql("DELETE FROM t WHERE a % 10 > 0", database=database)
    count_rows(shared, "t", "n_dead_tup", 8100, database)
    shared.sql("VACUUM ANALYZE t", database=database)
    (chore,) = await_chores(shared, database, {("free_space", "public.t")}).values()
    assert chore["command"].startswith("REPACK (CONCURRENTLY)")
    obey(shared, chore)
    await_chores(shared, database, set())


def test_stale_and_missing_statistics(shared, database):
    rows = "SELECT generate_series(1, 30000) a"
    shared.sql(
        "CREATE TABLE stale AS SELECT generate_series(1, 10) a",
        "ANALYZE stale",
        f"INSERT INTO stale {rows}",
        f"CREATE TABLE never AS {rows}",
        "CREATE TABLE parent (a int) PARTITION BY LIST (a)",
        "CREATE TABLE leaf PARTITION OF parent DEFAULT",
        f"INSERT INTO parent {rows}",
        database=database,
    )
    count_rows(shared, "leaf", "n_live_tup", 30000, database)
    shared.sql("ANALYZE leaf", database=database)
    missing = {("statistics_missing", "public.never"), ("statistics_missing", "public.parent")}
    stale = {("statistics_stale", "public.stale")}
    for chore in await_chores(shared, database, missing | stale).values():
        obey(shared, chore)
    await_chores(shared, database, set())

    shared.sql(f"INSERT INTO parent {rows} UNION ALL {rows}", database=database)
    count_rows(shared, "leaf", "n_live_tup", 90000, database)
    shared.sql("ANALYZE leaf", database=database)
    await_chores(shared, database, {("statistics_stale", "public.parent")}, "-tparent", database)
