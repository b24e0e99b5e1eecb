"""In any load order, other hooks get what they would without us, and the engine its tables."""

import itertools
from collections import Counter

import psycopg
import pytest
from engine.kit import ENGINE_SETTINGS, Database, assert_sound, vacuum
from engine.twins import Twins
from neighbours.kit import analyze_counts, by_engine, neighbour, observed, vacuum_counts

from harness.session import wait_for

SCHEMA = """
    CREATE TABLE t (id int PRIMARY KEY, body text STORAGE EXTERNAL);
    CREATE TABLE companion AS SELECT 1 id;
    CREATE TABLE empty (id int);
    CREATE TABLE parted (id int) PARTITION BY LIST (id);
    CREATE TABLE part PARTITION OF parted DEFAULT;
    CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
    CREATE TABLE foreign_method USING other AS SELECT 1 id;
    INSERT INTO t SELECT g, repeat('x', 3000) FROM generate_series(1, 20) g;
    INSERT INTO parted VALUES (1);
"""
STATEMENTS = (
    "VACUUM (VERBOSE) t",
    "VACUUM (VERBOSE, FREEZE, ANALYZE) t, empty, parted, foreign_method, pg_am, t",
    "VACUUM (VERBOSE, PROCESS_MAIN false) t, empty",
    "VACUUM (VERBOSE, PROCESS_TOAST false, SKIP_DATABASE_STATS) t",
    "VACUUM (VERBOSE, FREEZE 'one') part",
    "VACUUM (VERBOSE)",
    "VACUUM (VERBOSE, FULL) empty",
    "VACUUM (ONLY_DATABASE_STATS)",
    "ANALYZE t",
)
ORDERS = [" ".join(order) for order in itertools.permutations(("one", "two", "pg_upkeep"))]


@pytest.fixture(scope="module")
def cluster(new_lasting_cluster):
    cluster = new_lasting_cluster(ENGINE_SETTINGS)
    Database.prepared(cluster, "template1").disconnect()
    return cluster


@pytest.fixture
def db(cluster):
    database = Database.copy_of(cluster, "template1")
    yield database
    database.drop()


def library(db, name):
    return name if name == "pg_upkeep" else neighbour(db.cluster.installation, name)


def session_with(db, order, *statements):
    return db.connect(*(f"LOAD '{library(db, name)}'" for name in order), *statements)


def below_a_hook(db):
    """From now on, every session of the database has a hook before it loads the engine."""
    db.run(f"ALTER DATABASE {db.name} SET session_preload_libraries = '{library(db, 'one')}'")


def effects(session, statement):
    """What the hooks saw and what was done, and apart from that, what the engine did."""
    vacuums, analyzes = vacuum_counts(session), analyze_counts(session)
    try:
        texts = [notice.text for notice in session.run(statement)]
    except psycopg.Error as error:
        texts = [f"one error: {error}"]
    seen = [text for text in texts if text.startswith(("one ", "two "))]
    done = vacuum_counts(session) - vacuums
    return (seen, done, analyze_counts(session) - analyzes), by_engine(texts)


@pytest.mark.parametrize("keeper", [None, "one"], ids=["passing_on", "keeping"])
@pytest.mark.parametrize("order", ORDERS)
def test_hooks_get_what_they_would_without_us(db, order, keeper):
    db.run(SCHEMA)
    setup = ["SET one.reports = on", "SET two.reports = on"]
    setup += [f"SET {keeper}.companion = companion"] if keeper else []
    ours = session_with(db, order.split(), *setup)
    stock = session_with(db, [name for name in order.split() if name != "pg_upkeep"], *setup)
    query = (
        """SELECT relname::text FROM pg_class WHERE oid >= 12000 AND relname <> 'foreign_method'"""
    )
    for_engine = {name for (name,) in db.rows(query)}

    for statement in STATEMENTS:
        expected, _ = effects(stock, statement)
        found, engine = effects(ours, statement)
        assert found == expected, statement
        seen, done, _ = found
        assert len([text for text in seen if text.startswith("one before")]) == 1
        assert engine == {name: n for name, n in done.items() if name in for_engine}, statement


@pytest.mark.parametrize("order", ["pg_upkeep one", "one pg_upkeep"])
def test_the_session_counts_the_tables_that_the_engine_took(db, order):
    db.run(SCHEMA)
    session = session_with(db, order.split(), "SET one.companion = companion")

    def counted(*statements):
        session.run(*statements)
        return int(session.value("SHOW pg_upkeep.tables_vacuumed"))

    assert counted("ANALYZE t", "VACUUM FULL t") == 0
    assert counted("VACUUM pg_am, foreign_method") == 1
    assert counted("VACUUM t") == 4
    assert counted("SET pg_upkeep.enabled = off", "VACUUM t", "DISCARD ALL") == 4
    with pytest.raises(psycopg.errors.CantChangeRuntimeParam):
        session.run("SET pg_upkeep.tables_vacuumed = 9")


def test_a_child_table_that_a_hook_adds_again_is_vacuumed_once(db):
    db.run("CREATE TABLE parent (body text)", "CREATE TABLE child () INHERITS (parent)")
    session = session_with(db, ["pg_upkeep", "one"], "SET one.companion = child")
    done, engine = observed(session, "VACUUM (VERBOSE) parent")
    assert done == engine
    assert sorted(done.values()) == [1, 1, 1, 1]
    done, engine = observed(session, "VACUUM (VERBOSE, PROCESS_MAIN false) parent")
    assert sorted(done.values()) == [1, 1]

    session.run("SET one.companion = parent")
    done, engine = observed(session, "VACUUM (VERBOSE) child, child")
    assert done == engine
    assert sorted(done.values()) == [1, 1, 2, 2]


def test_a_hook_that_arrives_later_is_noticed(db):
    db.run(SCHEMA)
    session = session_with(db, ["pg_upkeep"], "VACUUM t")
    session.run(f"LOAD '{library(db, 'one')}'", "SET one.companion = empty")
    assert observed(session, "VACUUM (VERBOSE) part") == (Counter(part=1, empty=1),) * 2


@pytest.mark.parametrize("order", ["one pg_upkeep", "pg_upkeep one"])
def test_a_statement_that_was_prepared_before_the_second_library_was_loaded(db, order):
    db.run(SCHEMA)
    first, second = order.split()
    session = session_with(db, [first], "SET one.companion = empty")
    connection = session.connection.pgconn
    connection.prepare(b"early", b"VACUUM part")
    session.run(f"LOAD '{library(db, second)}'")
    connection.exec_prepared(b"early", [])
    assert session.value("SHOW pg_upkeep.tables_vacuumed") == "2"


@pytest.mark.parametrize(("order", "taken"), [("pg_upkeep one", "1"), ("two pg_upkeep one", "0")])
def test_a_statement_without_a_portal_is_done(db, order, taken):
    db.run(SCHEMA)
    session = session_with(db, order.split(), "SET one.no_portal = on")
    assert observed(session, "VACUUM (VERBOSE) part, pg_am")[0] == {"part": 1, "pg_am": 1}
    assert session.value("SHOW pg_upkeep.tables_vacuumed") == taken


@pytest.mark.parametrize(("options", "workers"), [("", 0), ("FREEZE", 2)])
def test_a_table_that_the_server_hands_over_ends_as_with_stock(db, options, workers):
    db.wide_table(
        4000,
        "CREATE INDEX ON t (id)",
        "CREATE INDEX ON t USING brin (id) WITH (pages_per_range = 1)",
        "BEGIN",
        "INSERT INTO t SELECT g, 0, repeat('y', 268) FROM generate_series(5000, 6000) g",
        "UPDATE t SET v = 1 WHERE id % 7 = 0",
        "DELETE FROM t WHERE id % 3 = 0 OR id > 5800",
        "COMMIT",
    )
    with Twins(db) as twins:
        below_a_hook(twins.ours)
        twins.vacuum(options, workers).assert_alike()
        assert twins.report["deferred"] > 0


def test_a_table_that_changes_while_the_server_waits_for_it_is_handed_over(db):
    db.wide_table(500)
    below_a_hook(db)
    session = db.engine()
    locker = db.connect("BEGIN", "LOCK t IN SHARE MODE")
    running = session.start("VACUUM (VERBOSE) t")
    db.wait_for_event("relation", session.pid)
    locker.run("ALTER TABLE t ADD more int DEFAULT random()", "COMMIT")
    assert by_engine(notice.text for notice in running.result())["t"] == 1


@pytest.mark.parametrize("options", ["PROCESS_MAIN false", "PROCESS_MAIN true"])
def test_the_table_keeps_its_own_access_method(db, options):
    """Building an index refuses a heap table with any other."""
    db.wide_table(500)
    below_a_hook(db)
    session = db.engine(0)
    session.run("SELECT FROM t", f"VACUUM ({options}, PROCESS_TOAST false, TRUNCATE false) t")
    session.run("SELECT * FROM verify_heapam('t')", "CREATE INDEX ON t (id)")
    assert_sound(db)


def test_a_cancelled_vacuum_leaves_nothing_behind(db):
    db.wide_table(500, "DELETE FROM t WHERE id % 2 = 0")
    below_a_hook(db)
    session = db.engine(0, vacuum_cost_delay=100, vacuum_cost_limit=1)
    running = session.start("VACUUM t")
    db.run(f"SELECT pg_cancel_backend({db.wait_for_event('VacuumDelay')})")
    with pytest.raises(psycopg.errors.QueryCanceled):
        running.result()
    session.run("RESET vacuum_cost_delay", "CREATE INDEX ON t (id)")
    assert vacuum(session)["planned"] == 0
    assert_sound(db)


def test_the_cost_delay_goes_on_after_the_engines_table(db):
    db.run("CREATE TABLE t (id int)")
    below_a_hook(db)
    session = db.engine(0, vacuum_cost_delay=100, vacuum_cost_limit=1)
    running = session.start("VACUUM (DISABLE_PAGE_SKIPPING) t, pg_proc")
    slowed = """SELECT pid FROM pg_stat_activity JOIN pg_stat_progress_vacuum USING (pid)
                WHERE relid = 'pg_proc'::regclass AND wait_event = 'VacuumDelay' AND pid = %s"""
    wait_for(lambda: running.done() or db.value(slowed, session.pid), "a delay or the end")
    assert not running.done()
    db.run(f"SELECT pg_cancel_backend({session.pid})")
    with pytest.raises(psycopg.errors.QueryCanceled):
        running.result()
    assert session.value("SHOW pg_upkeep.tables_vacuumed") == "1"


def test_the_ring_has_the_same_size_by_either_route(db):
    db.wide_table(100)
    direct = db.engine(0)
    below_a_hook(db)
    handed_over = db.engine(0)
    for setting in ("DEFAULT", "'1MB'"):
        for option in ("", *(f"BUFFER_USAGE_LIMIT '{size}'" for size in ("0", "2MB", "256kB"))):
            sizes = []
            for session in (direct, handed_over):
                session.run(f"SET vacuum_buffer_usage_limit = {setting}")
                sizes.append(vacuum(session, option).get("ring_kb"))
            assert sizes[0] == sizes[1], (setting, option)


def test_verbose_says_once_that_the_horizon_is_left_to_stock(db):
    db.run(SCHEMA)
    db.burn_xids(100)
    session = session_with(db, ["one", "pg_upkeep"])

    def said(statement):
        return len([n for n in session.run(statement) if "datfrozenxid is left to stock" in n.text])

    assert said("VACUUM (VERBOSE, SKIP_DATABASE_STATS) t") == 0
    assert said("VACUUM (VERBOSE, FREEZE)") == 1
    age = "SELECT age(datfrozenxid) FROM pg_database WHERE datname = current_database()"
    assert db.value(age) < 100
