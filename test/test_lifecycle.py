"""A cluster that has the extension is dumped, upgraded, shared with others, and rid of it."""

import pytest
from engine.kit import ENGINE_SETTINGS, Database, assert_scans_agree, assert_sound, vacuum
from scheduler.kit import SCHEDULER_SETTINGS, Scheduled

from harness import installation as installations
from harness.installation import SUPPORTED_MAJORS

PRELOADED = ENGINE_SETTINGS | SCHEDULER_SETTINGS | {"shared_preload_libraries": "pg_upkeep"}
CATALOG = """
    SELECT 'schema', nspname FROM pg_namespace
    UNION ALL SELECT 'function', oid::regprocedure::text FROM pg_proc
    UNION ALL SELECT 'relation', oid::regclass::text FROM pg_class
    UNION ALL SELECT 'type', oid::regtype::text FROM pg_type
    UNION ALL SELECT 'role', rolname FROM pg_roles
"""


def in_use(cluster):
    """A database with the extension, a grant on a view, and a table that the engine vacuumed."""
    db = Scheduled.prepared(cluster)
    db.run(
        "CREATE EXTENSION pg_upkeep",
        "CREATE ROLE watcher",
        "GRANT USAGE ON SCHEMA upkeep TO watcher",
        "GRANT SELECT ON upkeep.horizon TO watcher",
        "GRANT EXECUTE ON FUNCTION upkeep.horizon_counts TO watcher",
    )
    db.bloated()
    assert vacuum(db.engine(2), "FREEZE")["removed"] == 500
    return db


def assert_carried_over(db):
    assert_scans_agree(db, 500)
    assert_sound(db)
    assert db.connect("SET ROLE watcher").value("SELECT count(*) FROM upkeep.horizon") == 1
    views = "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'upkeep'::regnamespace"
    for (view,) in db.rows(views):
        db.connect("SET ROLE pg_monitor", f"TABLE {view}")
        assert not db.value("SELECT has_table_privilege('public', %s, 'SELECT')", view)


def test_dump_and_restore(new_cluster):
    source = in_use(new_cluster(PRELOADED)).cluster
    dump = source.directory / "dump"
    source.run("pg_dump", "--format=custom", "--no-sync", "--file", dump)

    db = Database(new_cluster(ENGINE_SETTINGS))  # Restoring needs no preloaded library.
    db.run("CREATE ROLE watcher")
    db.cluster.run("pg_restore", "--exit-on-error", "--dbname=postgres", dump)
    db.cluster.configure(PRELOADED).restart()
    assert_carried_over(Database(db.cluster))


def test_dump_for_a_server_without_the_extension(new_cluster):
    cluster = in_use(new_cluster(PRELOADED)).cluster
    assert "upkeep" in cluster.run("pg_dump").stdout
    assert "upkeep" not in cluster.run("pg_dump", "--exclude-extension=pg_upkeep").stdout


def test_drop_extension_takes_only_the_views(new_cluster):
    db = Scheduled(new_cluster(PRELOADED))
    db.table()
    before = set(db.rows(CATALOG))
    db.run("CREATE EXTENSION pg_upkeep")
    assert set(db.rows(CATALOG)) > before
    db.start()
    db.run("DROP EXTENSION pg_upkeep")
    assert set(db.rows(CATALOG)) == before

    db.delete()
    db.session.wait_for("SELECT pg_stat_get_vacuum_count('t'::regclass) > 1")
    db.run("CREATE EXTENSION pg_upkeep")
    assert db.done(vacuumed=True).pages_scanned > 0


@pytest.fixture
def previous_major(request, installation):
    if request.config.getoption("--pg-config") or installation.major - 1 not in SUPPORTED_MAJORS:
        pytest.skip("there is no older server with pg_upkeep to upgrade from")
    major = installation.major - 1
    # If this run tests it, it is installed already, and must not be replaced under other tests.
    tested = major in (request.config.getoption("--pg") or SUPPORTED_MAJORS)
    return installations.stock(major) if tested else installations.with_upkeep(major)


def test_pg_upgrade(previous_major, new_cluster):
    db = in_use(new_cluster(PRELOADED, installation=previous_major))
    db.bloated("other")
    db.start()
    db.done("other")
    old = db.cluster
    old.stop()

    # At this level the server logs each worker that a library asks for.
    everything = {"pg_upkeep.scheduler": "on", "pg_upkeep.prefetch": "on"}
    everything |= {"log_min_messages": "debug1"}
    old.configure(everything)
    new = new_cluster(PRELOADED | everything, start=False)
    directories = ["-b", previous_major.bindir, "-d", old.data, "-D", new.data]
    new.run("pg_upgrade", *directories, "--socketdir", new.directory, "--no-sync", "--retain")
    (log,) = new.data.glob("pg_upgrade_output.d/*/log/pg_upgrade_server.log")
    assert 'loaded library "pg_upkeep"' in log.read_text()
    assert 'background worker "pg_upkeep' not in log.read_text()

    db = Scheduled(new.start())
    assert 'background worker "pg_upkeep' in new.log()
    assert_carried_over(db)
    db.run("ANALYZE t")  # Or the scheduler's, during the deletion, could lose count of it.
    db.delete(percent=90)
    assert db.done(vacuumed=True).pages_scanned > 0


@pytest.mark.parametrize("order", ["pg_upkeep,pg_stat_statements", "pg_stat_statements,pg_upkeep"])
def test_beside_pg_stat_statements(new_cluster, order):
    db = Scheduled(new_cluster(PRELOADED | {"shared_preload_libraries": order}))
    db.run("CREATE EXTENSION pg_stat_statements", "CREATE EXTENSION pg_upkeep")
    db.bloated()
    db.run("SELECT pg_stat_statements_reset()", "SET pg_upkeep.min_parallel_size = 0")
    db.session.workers = 2
    report = vacuum(db.session, "ANALYZE", "t, pg_am")
    db.run("CHECKPOINT")
    db.delete(percent=90)

    def counted(column, statement):
        query = f"SELECT {column} FROM pg_stat_statements WHERE starts_with(query, %s)"
        return [value for (value,) in db.rows(query, statement)]

    assert counted("calls", "CHECKPOINT") == counted("calls", "DELETE") == [1]
    assert counted("calls", "VACUUM") == [1]
    assert counted("wal_records", "VACUUM")[0] >= report["records"] > 0

    db.start()
    assert db.done().vacuumed
