"""The statement means what it means in stock, whether we run it or the server does."""

import re

import psycopg
import pytest
from engine.kit import Database, Paused, line_pointers, vacuum
from neighbours.kit import neighbour

SCHEMA = """
    CREATE TABLE t (id int PRIMARY KEY, body text);
    CREATE TABLE empty (id int, body text);
    CREATE TABLE parent (id int);
    CREATE TABLE child () INHERITS (parent);
    CREATE TABLE parted (id int) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (10);
    CREATE TABLE high PARTITION OF parted FOR VALUES FROM (10) TO (99) PARTITION BY HASH (id);
    CREATE TABLE leaf PARTITION OF high FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE VIEW a_view AS SELECT 1;
    CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
    CREATE TABLE foreign_method USING other AS SELECT 1 id;
    INSERT INTO t SELECT g, '' FROM generate_series(1, 20) g;
    INSERT INTO parent VALUES (1);
    INSERT INTO child VALUES (2);
    INSERT INTO parted VALUES (1), (11);
    CREATE MATERIALIZED VIEW summary AS TABLE t;
"""


@pytest.fixture(params=["alone", "above_a_hook"])
def db(request, db):
    """With another extension's hook below ours, the server runs the statement."""
    if request.param == "above_a_hook":
        library = neighbour(db.cluster.installation, "one")
        db.run(f"ALTER DATABASE {db.name} SET session_preload_libraries = '{library}'")
    return db


def outcome(database, session, statement):
    """Errors and warnings, and how often each table was vacuumed and analyzed by the statement."""
    counts = """SELECT relname, vacuum_count, analyze_count FROM pg_stat_all_tables
                WHERE relid NOT IN (SELECT oid FROM pg_class WHERE relisshared)"""
    before = {name: rest for name, *rest in database.rows(counts)}
    try:
        messages = list(session.run(statement))
    except psycopg.Error as error:
        found = error.diag
        messages = [
            found.sqlstate,
            found.message_primary,
            found.message_hint,
            found.statement_position,
        ]
    changes = {
        name: (vacuums - before[name][0], analyzes - before[name][1])
        for name, vacuums, analyzes in database.rows(counts)
        if [vacuums, analyzes] != before[name]
    }
    return messages, changes


def assert_like_stock(database, statements, *setup):
    for statement in statements:
        with database.connect(*setup) as stock, database.engine() as ours:
            ours.run(*setup)
            assert outcome(database, ours, statement) == outcome(database, stock, statement), (
                statement
            )


def test_tables_and_options(db):
    db.run(SCHEMA)
    statements = [
        "VACUUM",
        "VACUUM ANALYZE",
        "VACUUM t, t, empty, summary, foreign_method, pg_class",
        "VACUUM parent",
        "VACUUM ONLY parent",
        "VACUUM parent *",
        "VACUUM ANALYZE parted",
        "VACUUM ANALYZE parted (id)",
        "VACUUM ONLY parted",
        "VACUUM (ANALYZE) ONLY parted",
        "VACUUM ANALYZE t (id), child",
        "VACUUM a_view, t_pkey, t",
        "VACUUM (PROCESS_MAIN false) t",
        "VACUUM (PROCESS_TOAST false, ANALYZE) t, empty",
        "VACUUM (PROCESS_MAIN 0, PROCESS_TOAST off, ANALYZE) t",
        "VACUUM (ANALYZE, ANALYZE false, FULL false) t",
        "VACUUM (SKIP_DATABASE_STATS false, INDEX_CLEANUP, TRUNCATE) t, empty",
        "VACUUM (INDEX_CLEANUP 'AUTO', BUFFER_USAGE_LIMIT '1MB', ANALYZE, SKIP_LOCKED) t",
        "VACUUM FREEZE t",
        "VACUUM FULL t",
        "VACUUM (ONLY_DATABASE_STATS)",
        "ANALYZE t",
    ]
    toast = db.value("SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = 't'")
    assert_like_stock(db, [f"VACUUM {toast}", *statements])


def test_errors(db):
    db.run(SCHEMA)
    options = [
        "NONSENSE",
        "FREEZE maybe",
        "NONSENSE, FREEZE maybe",
        "INDEX_CLEANUP sometimes",
        "TRUNCATE 2",
        "PARALLEL",
        "PARALLEL -1",
        "PARALLEL 1025",
        "PARALLEL 'x'",
        "PARALLEL 1, FULL",
        "BUFFER_USAGE_LIMIT",
        "BUFFER_USAGE_LIMIT '127kB'",
        "BUFFER_USAGE_LIMIT '17GB'",
        "BUFFER_USAGE_LIMIT '1 parsec'",
        "FULL, DISABLE_PAGE_SKIPPING",
        "ONLY_DATABASE_STATS",
    ]
    statements = [
        *(f"VACUUM ({option}) t" for option in options),
        "VACUUM t (id)",
        "VACUUM ANALYZE t (nonsense)",
        "VACUUM t, missing",
        "VACUUM missing.t",
        "VACUUM t; SELECT 1",
        "DO $$ BEGIN EXECUTE 'VACUUM t'; END $$",
    ]
    assert_like_stock(db, statements)
    assert_like_stock(db, ["VACUUM t"], "BEGIN")


def test_privileges(db):
    role = f"{db.name}_visitor"
    db.run(SCHEMA, f"CREATE ROLE {role}", f"GRANT MAINTAIN ON t, parted, leaf, child TO {role}")
    statements = ["VACUUM", "VACUUM t", "VACUUM ANALYZE parted, parent, empty", "VACUUM pg_authid"]
    assert_like_stock(db, statements, f"SET ROLE {role}")
    db.run(f"ALTER DATABASE {db.name} OWNER TO {role}")
    assert_like_stock(db, statements, f"SET ROLE {role}")


@pytest.mark.parametrize("mode", ["SHARE", "ACCESS EXCLUSIVE"])
def test_skip_locked(db, mode):
    db.run(SCHEMA)
    db.connect("BEGIN", f"LOCK t, empty, low IN {mode} MODE")
    statements = [
        "VACUUM (SKIP_LOCKED) t, parted, empty, child",
        "VACUUM (SKIP_LOCKED, ANALYZE) t, child",
    ]
    assert_like_stock(db, [*statements, "VACUUM (SKIP_LOCKED)"])


def test_session_settings(db):
    db.run(SCHEMA)
    db.connect("CREATE TEMP TABLE of_another_session AS SELECT 1")
    for setting in (
        "default_transaction_read_only = on",
        "default_transaction_isolation = serializable",
    ):
        assert_like_stock(db, ["VACUUM t, empty", "VACUUM"], f"SET {setting}")


def test_table_dropped_before_its_turn(db):
    db.run(SCHEMA)
    session = db.engine()
    locker = db.connect("BEGIN", "LOCK t IN SHARE MODE")
    running = session.start("VACUUM t, child, parted")
    db.wait_for_event("relation", session.pid)
    locker.run("DROP TABLE child, low", "COMMIT")
    assert [notice.text for notice in running.result()] == [
        'skipping vacuum of "child" --- relation no longer exists'
    ]


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("VACUUM (VERBOSE) own", "it is temporary"),
        ("VACUUM (VERBOSE) pg_am", "it is a system catalog"),
        ("VACUUM (VERBOSE) foreign_method", "its access method is not heap"),
    ],
)
def test_verbose_says_why_a_table_went_to_stock(db, statement, reason):
    db.run(SCHEMA)
    first = db.engine().run("CREATE TEMP TABLE own ()", statement)[0].text
    assert re.fullmatch(f"pg_upkeep: .*left to stock VACUUM, because {reason}", first)


@pytest.mark.parametrize("db", ["alone"], indirect=True)
def test_verbose_says_that_full_is_left_to_stock(db):
    db.run(SCHEMA)
    first = db.engine().run("VACUUM (VERBOSE, FULL) t")[0].text
    assert first == "pg_upkeep: left to stock VACUUM, because FULL rewrites tables"


def test_a_table_without_pages_is_the_engines_too(db):
    db.run("CREATE TABLE t (id int PRIMARY KEY)")
    db.burn_xids(50)
    before = db.frozen_xid()
    assert vacuum(db.engine())["pages"] == 0
    assert db.frozen_xid() > before + 50


@pytest.mark.parametrize("setting", ["shared_preload_libraries", "session_preload_libraries"])
def test_vacuumdb_needs_only_preloading(own_db, setting):
    db = own_db({setting: "pg_upkeep", "pg_upkeep.min_parallel_size": 0})
    db.wide_table(500, "CREATE ROLE job LOGIN IN ROLE pg_maintain")
    result = db.cluster.run("vacuumdb", "-U", "job", "--verbose", "-t", "t", "-P", 2, "--analyze")
    assert "pg_upkeep: workers: 2 planned, 2 launched" in result.stderr


def test_extended_protocol_and_prepared_statements(db):
    db.run(SCHEMA)
    session = db.engine(1)
    session.connection.prepare_threshold = 0
    for _ in range(3):
        session.notices = []
        session.connection.execute("VACUUM (VERBOSE, ANALYZE) t, empty", prepare=True)
        assert any("1 launched" in notice.text for notice in session.notices)


def test_standby_refuses_like_stock(new_cluster):
    primary = Database.prepared(new_cluster())
    primary.wide_table(10)
    assert_like_stock(Database(new_cluster.standby(primary.cluster)), ["VACUUM t"])


def test_single_user_mode(own_db):
    db = own_db({"pg_upkeep.min_parallel_size": 0, "log_min_messages": "info"})
    db.wide_table(500, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id % 2 = 0")
    db.cluster.stop()
    commands = "LOAD 'pg_upkeep'\nVACUUM (VERBOSE, PARALLEL 2) t\n"
    result = db.cluster.run(
        "postgres", "--single", "-D", db.cluster.data, "postgres", input=commands
    )
    assert "pg_upkeep: workers: 0 planned" in result.stderr
    assert "tuples: 250 removed" in result.stderr


def test_storage_parameters(db):
    db.wide_table(2000, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id > 1000")
    db.run("ALTER TABLE t SET (vacuum_index_cleanup = off, vacuum_truncate = off)")
    session = db.engine(1)
    assert vacuum(session)["rounds"] == 0
    assert line_pointers(db)[3] == 1000

    report = vacuum(session, "INDEX_CLEANUP ON")
    assert (report["rounds"], report["truncated"]) == (1, 0)
    assert vacuum(session, "TRUNCATE ON")["truncated"] > 0


def test_toast_table_has_its_own_storage_parameters(db):
    db.run(
        "CREATE TABLE t (body text STORAGE EXTERNAL) WITH (toast.vacuum_truncate = off)",
        "INSERT INTO t SELECT repeat('x', 9000) FROM generate_series(1, 20)",
        "DELETE FROM t",
    )
    assert vacuum(db.engine(0))["pages"] == 0
    assert db.value("SELECT pg_relation_size(reltoastrelid) FROM pg_class WHERE relname = 't'") > 0


def test_table_stays_locked_while_its_toast_table_is_vacuumed(db):
    db.run(
        "CREATE TABLE t (body text STORAGE EXTERNAL)", "INSERT INTO t VALUES (repeat('x', 99000))"
    )
    with Paused(db, db.engine(0), "scanned", key=5), pytest.raises(psycopg.errors.LockNotAvailable):
        db.run("DO $$ BEGIN LOCK t IN SHARE MODE NOWAIT; END $$")
    db.run("DO $$ BEGIN LOCK t NOWAIT; END $$")


def test_database_horizon_advances_unless_told_not_to(db):
    horizon = "SELECT age(datfrozenxid) FROM pg_database WHERE datname = current_database()"
    db.wide_table(100)
    db.burn_xids(200)
    session = db.engine()
    session.run("VACUUM (FREEZE, SKIP_DATABASE_STATS)")
    assert db.value(horizon) > 200
    session.run("VACUUM t")
    assert db.value(horizon) < 10


def test_index_code_runs_as_the_owner_and_restricted(db):
    owner = f"{db.name}_owner"
    db.run(
        f"CREATE ROLE {owner}",
        """CREATE FUNCTION spy(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
               IF id = 7777 THEN
                   RAISE NOTICE 'spy: % %', current_user, current_setting('search_path');
                   PERFORM set_config('work_mem', '77MB', false);
               END IF;
               RETURN id;
           END $$""",
        "CREATE TABLE t (id int)",
        f"ALTER TABLE t OWNER TO {owner}",
        "CREATE INDEX ON t USING brin (spy(id)) WITH (pages_per_range = 1)",
        "INSERT INTO t SELECT generate_series(1, 8000)",
    )
    session = db.engine(2)
    vacuum(session)
    assert f"spy: {owner} pg_catalog, pg_temp" in [notice.text for notice in session.notices]
    assert session.rows("SELECT current_user::text, current_setting('work_mem')") == [
        ("postgres", "4MB")
    ]


def test_index_expression_cannot_analyze(db):
    db.run(
        "CREATE TABLE t (id int)",
        "CREATE FUNCTION act() RETURNS void LANGUAGE sql AS ''",
        """CREATE FUNCTION f(id int) RETURNS int IMMUTABLE
           LANGUAGE sql AS 'SELECT public.act(); SELECT id'""",
        "CREATE INDEX ON t USING brin (f(id)) WITH (pages_per_range = 1)",
        "INSERT INTO t SELECT generate_series(1, 1000)",
        "CREATE OR REPLACE FUNCTION act() RETURNS void LANGUAGE sql AS 'ANALYZE pg_am'",
    )
    assert_like_stock(db, ["VACUUM t"])
    session = db.engine()
    with pytest.raises(psycopg.errors.FeatureNotSupported):
        session.run("VACUUM t")
    session.run("ANALYZE pg_am")


def test_an_unnamed_table_that_is_locked_before_its_analyze_draws_no_warning(db):
    db.run(
        "CREATE TABLE whole (id int) PARTITION BY LIST (id)",
        "CREATE TABLE t PARTITION OF whole DEFAULT",
        "INSERT INTO t VALUES (1)",
    )
    pin = db.pin(0)
    session = db.connect("LOAD 'pg_upkeep'")
    running = session.start("VACUUM (VERBOSE, FREEZE, ANALYZE, SKIP_LOCKED) whole")
    db.wait_for_event(db.cluster.installation.pin_wait_event)
    locker = db.connect("BEGIN")
    locking = locker.start("LOCK t IN SHARE UPDATE EXCLUSIVE MODE")
    db.wait_for_event("relation")
    pin.close()

    text = "\n".join(notice.text for notice in running.result())
    locking.result()
    assert "pg_upkeep: workers" in text
    assert 'analyzing "public.t"' not in text
    assert 'skipping analyze of "t"' not in text
