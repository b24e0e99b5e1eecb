"""A database from an earlier release works with this library, before and after its update."""

import shutil
import subprocess
from pathlib import Path

import pytest
from scheduler.kit import Scheduled
from test_packages import PRELOADED, QUICK_BUILD, assert_works, git, spare_server  # noqa: F401

from harness.installation import CHECKOUT, SUPPORTED_MAJORS

# The commit of each release, and the script that it added.
RELEASES = {
    "0.1.0": ("09a1b3a", "0.1.0"),
    "0.2.0": ("17ac6d7", "0.1.0--0.2.0"),
    "0.3.0": ("2781fd4", "0.2.0--0.3.0"),
    "0.4.0": ("fbda259", "0.3.0--0.4.0"),
    "0.5.0": ("5d09c42", "0.4.0--0.5.0"),
}
VERSION = "SELECT extversion FROM pg_extension WHERE extname = 'pg_upkeep'"
OBJECTS = """
    SELECT pg_describe_object(classid, objid, 0),
           obj_description(objid, classid::regclass::text),
           coalesce(pg_get_functiondef(p.oid), pg_get_viewdef(c.oid)),
           coalesce(proacl, relacl, nspacl)::text,
           (SELECT initprivs::text FROM pg_init_privs WHERE (objoid, classoid) = (objid, classid))
    FROM pg_depend
    LEFT JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid)
    LEFT JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid)
    LEFT JOIN pg_namespace n ON (n.tableoid, n.oid) = (classid, objid)
    WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_upkeep')
    ORDER BY 1
"""
VIEWS = "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'upkeep'::regnamespace"


@pytest.fixture(params=RELEASES)
def version(request):
    return request.param


@pytest.fixture
def release(tmp_path, version):
    """The sources of the release."""
    commit, _ = RELEASES[version]
    if not git(
        "rev-parse", "-q", "--verify", f"{commit}^{{commit}}", directory=CHECKOUT, check=False
    ):
        pytest.skip(f"the history of this checkout lacks commit {commit}")
    archive = tmp_path / "release.tar"
    git("archive", "--output", archive, commit, directory=CHECKOUT)
    source = tmp_path / "release"
    source.mkdir()
    subprocess.run(["tar", "-xf", archive], cwd=source, check=True)
    return source


def replace_files(server, installation):
    """As a package manager would."""
    for option, pattern in (
        ("--bindir", "pg_upkeep"),
        ("--pkglibdir", "pg_upkeep.so"),
        ("--sharedir", "extension/pg_upkeep*"),
    ):
        directory = Path(installation.config(option))
        for file in directory.glob(pattern):
            shutil.copy(file, Path(server.config(option)) / file.relative_to(directory))


def assert_watchable(db):
    """By the monitors, and through what the user had built on the release's views."""
    for (view,) in db.rows(VIEWS):
        db.connect("SET ROLE pg_monitor", f"TABLE {view}").close()
        assert not db.value("SELECT has_table_privilege('public', %s, 'SELECT')", view)
    db.connect("SET ROLE watcher", "TABLE upkeep.horizon", "TABLE failures").close()


def test_the_released_script_is_unchanged(release, version):
    _, script = RELEASES[version]

    def parts(source):
        return {
            file.name: file.read_text() for file in (source / "extension/sql" / script).iterdir()
        }

    assert parts(CHECKOUT) == parts(release)


def test_update(release, version, spare_server, new_cluster, installation):  # noqa: F811
    if (
        installation.major
        != SUPPORTED_MAJORS[list(RELEASES).index(version) % len(SUPPORTED_MAJORS)]
    ):
        pytest.skip("the scripts are the same for each major version, so the releases take turns")
    server = spare_server("upgraded")
    server.make("install", "PARTS=extension", QUICK_BUILD, directory=release)
    cluster = new_cluster(PRELOADED, installation=server)
    Scheduled(cluster).run(
        "CREATE EXTENSION pg_upkeep",
        "CREATE ROLE watcher",
        "GRANT USAGE ON SCHEMA upkeep TO watcher",
        "GRANT SELECT ON upkeep.horizon TO watcher",
        "GRANT EXECUTE ON FUNCTION upkeep.horizon_counts, upkeep.scheduler_history_rows TO watcher",
        "CREATE VIEW failures AS SELECT * FROM upkeep.scheduler_history WHERE outcome = 'failed'",
        "GRANT SELECT ON failures TO watcher",
    )
    cluster.stop()

    replace_files(server, installation)
    db = assert_works(cluster.start())
    assert db.value(VERSION) == version
    assert_watchable(db)
    cluster.run("pg_dump", "--format=custom", "--no-sync", "--file=before")

    db.run("ALTER EXTENSION pg_upkeep UPDATE")
    cluster.restart()
    db = assert_works(cluster)
    assert_watchable(db)
    db.wait("status", state="off")
    cluster.run("pg_dump", "--format=custom", "--no-sync", "--file=after")

    for dump in ("before", "after"):
        db.run(f"CREATE DATABASE {dump}")
        cluster.run("pg_restore", "--exit-on-error", f"--dbname={dump}", dump)
        restored = Scheduled(cluster, dump)
        assert_watchable(restored)
        assert restored.rows(OBJECTS) == db.rows(OBJECTS)

    db.run("CREATE DATABASE fresh", "DROP OWNED BY watcher")
    fresh = Scheduled(cluster, "fresh")
    fresh.run("CREATE EXTENSION pg_upkeep")
    assert db.value(VERSION) == fresh.value(VERSION) != version
    assert db.rows(OBJECTS) == fresh.rows(OBJECTS)
    assert "view upkeep.scheduler_status" in [row[0] for row in db.rows(OBJECTS)]
