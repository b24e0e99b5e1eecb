"""What a user downloads, built outside the checkout and installed in servers of its own."""

import contextlib
import json
import os
import shutil
import subprocess
import tarfile

import pytest
from engine.kit import ENGINE_SETTINGS, Database, vacuum
from engine.twins import Twins
from prefetch.scenario import Scenario, summary, wait_until_cached
from scheduler.kit import SCHEDULER_SETTINGS, Scheduled

from harness.installation import CHECKOUT, SUPPORTED_MAJORS, Installation, conda_prefix, exclusively

PRELOADED = ENGINE_SETTINGS | SCHEDULER_SETTINGS | {"shared_preload_libraries": "pg_upkeep"}
OLDEST_RELEASES = {17: "17.2", 18: "18.0"}  # The build refuses older ones.
QUICK_BUILD = f"COPT={os.getenv('COPT', '')} -O0 -g0 -U_FORTIFY_SOURCE"


def files_under(directory):
    listing = subprocess.check_output(["find", directory, "-type", "f", "-printf", r"%P\0"])
    return set(os.fsdecode(listing).split("\0")[:-1])


def prefix(server):
    return server.bindir.parent


@pytest.fixture
def spare_server(request, installation):
    """Gives servers that lack pg_upkeep, and that no other test uses."""
    if request.config.getoption("--pg-config"):
        pytest.skip("this tests the sources, not an installation")

    def create(purpose, release=installation.version):
        name = f"{purpose}-{installation.major}"
        locks.enter_context(exclusively(name))
        directory = conda_prefix(name, [f"postgresql =={release}"])
        for leftover in files_under(directory):
            if "/pg_upkeep" in leftover:
                (directory / leftover).unlink()
        return Installation(directory / "bin" / "pg_config")

    with contextlib.ExitStack() as locks:
        yield create


def unpacked_archive(directory):
    subprocess.run(["make", "-s", "dist", f"DISTDIR={directory}"], cwd=CHECKOUT, check=True)
    (archive,) = directory.glob("*.tar.gz")
    subprocess.run(["tar", "-xf", archive], cwd=directory, check=True)
    return directory / archive.name.removesuffix(".tar.gz")


def git(*arguments, directory, check=True):
    """Unaffected by the user's configuration, and by that of a hook that runs the tests."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=test", "-c", "user.email=", *arguments]
    options = {"cwd": directory, "env": environment, "text": True, "stdout": subprocess.PIPE}
    return subprocess.run(command, check=check, **options).stdout


def clone(directory):
    """Of the working tree as it stands, which may be uncommitted, or in no repository."""
    origin = directory / "origin.git"
    git("init", "-q", "--bare", origin, directory=directory)
    for command in (["add", "--all"], ["commit", "-q", "-m", "Snapshot"]):
        git(f"--git-dir={origin}", "--work-tree=.", *command, directory=CHECKOUT)
    git("clone", "-q", origin.as_uri(), "clone", directory=directory)
    return directory / "clone"


def assert_works(cluster):
    """The engine, the program and the scheduler each vacuum a table. Returns the database."""
    db = Scheduled(cluster)
    db.run("CREATE EXTENSION IF NOT EXISTS pg_upkeep", "DROP TABLE IF EXISTS t")
    db.bloated()
    db.run("SET pg_upkeep.min_parallel_size = 0")
    db.session.workers = 1
    assert vacuum(db.session, "FREEZE")["removed"] == 500

    db.delete(percent=60)
    result = cluster.run("pg_upkeep", "vacuum", "--verbose", "--table=t")
    assert "pg_upkeep: workers" in result.stdout + result.stderr

    db.delete(percent=90)
    earlier = len(db.view("history", "t", outcome="done"))
    db.start()
    assert db.done(count=earlier + 1).vacuumed
    db.configure(**{"pg_upkeep.scheduler": "off"})
    return db


def test_metadata_describes_the_archive(tmp_path, new_cluster):
    source = unpacked_archive(tmp_path)
    meta = json.loads((source / "META.json").read_text())
    available = "SELECT default_version FROM pg_available_extensions WHERE name = 'pg_upkeep'"
    version = new_cluster().connect().value(available)

    assert all(meta[key] for key in ("abstract", "maintainer", "license", "meta-spec"))
    assert source.name == f"{meta['name']}-{meta['version']}" == f"pg_upkeep-{version}"
    extension = meta["provides"]["pg_upkeep"]
    assert extension["version"] == version
    assert {extension["file"], extension["docfile"]} < files_under(source)


def test_archive_has_every_tracked_file_and_nothing_built(tmp_path):
    source = unpacked_archive(tmp_path)
    with tarfile.open(f"{source}.tar.gz") as archive:
        assert {(member.uid, member.mode & 0o022) for member in archive} == {(0, 0)}
    packed = files_under(source)
    assert not [name for name in packed if name.endswith((".o", ".so", ".pyc"))]

    tracked = git("ls-files", "-z", directory=CHECKOUT, check=False).split("\0")[:-1]
    if not tracked:
        pytest.skip("git does not know this checkout")
    assert {name for name in tracked if (CHECKOUT / name).exists()} <= packed


def test_clone_installs_and_leaves_a_working_cluster_when_removed(
    spare_server, new_cluster, tmp_path
):
    if new_cluster.installation.major != max(SUPPORTED_MAJORS):
        pytest.skip("one major version is enough, and the archive is built on each")
    server, source = spare_server("clone"), clone(tmp_path)
    before = files_under(prefix(server))
    server.make("install", QUICK_BUILD, directory=source)
    cluster = new_cluster(PRELOADED, installation=server)
    assert_works(cluster)
    cluster.stop("immediate")

    server.make("uninstall", QUICK_BUILD, directory=source)
    assert files_under(prefix(server)) == before
    with pytest.raises(RuntimeError, match='could not access file "pg_upkeep"'):
        cluster.start()

    # Stock replays our WAL, and minds neither our settings nor an extension without its files.
    db = Database.prepared(cluster.configure({"shared_preload_libraries": ""}).start())
    assert "redo done" in cluster.log()
    db.run("DROP EXTENSION pg_upkeep", "VACUUM (FREEZE)")
    assert db.value("SELECT count(*) FROM t") == 100
    cluster.run("pg_amcheck", "--heapallindexed", "--table=t")


def assert_vacuums_like_stock(cluster):
    db = Database.prepared(cluster, "template1")
    db.wide_table(3000, "CREATE INDEX ON t (id)", "CREATE INDEX ON t (pad)")
    db.run("DELETE FROM t WHERE id % 3 = 0 OR id > 2500", "UPDATE t SET v = 1 WHERE id % 7 = 0")
    with Twins(db) as twins:
        twins.vacuum("FREEZE", workers=2).assert_alike()


def assert_prefetches(scenario):
    blocks = range(0, 600, 3)
    scenario.pass_gate()
    scenario.update(blocks)
    cluster = scenario.crash()
    with scenario.holding(cluster):
        cluster.start(wait=False)
        wait_until_cached(cluster.data / scenario.table, blocks)
    cluster.wait_until_ready()
    assert summary(cluster)["requested"] >= len(blocks)


def test_archive_built_on_the_oldest_minor_runs_on_the_newest(spare_server, new_cluster, tmp_path):
    newest = spare_server("upgraded")
    oldest = spare_server("oldest", OLDEST_RELEASES[newest.major])
    assert oldest.version != newest.version
    source = unpacked_archive(tmp_path)
    before = files_under(prefix(oldest))
    oldest.make("install", QUICK_BUILD, directory=source)
    cluster = new_cluster(PRELOADED, installation=oldest)
    assert_works(cluster)
    cluster.stop()

    # A minor upgrade replaces the server's files, and keeps ours and the data.
    for file in files_under(prefix(oldest)) - before:
        (prefix(newest) / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(prefix(oldest) / file, prefix(newest) / file)
    oldest.make("uninstall", QUICK_BUILD, directory=source)
    assert files_under(prefix(oldest)) == before

    cluster.installation = new_cluster.installation = newest
    db = assert_works(cluster.start())
    assert db.value("SHOW server_version") == newest.version
    assert f"(PostgreSQL {oldest.version})" in cluster.run("pg_upkeep", "--version").stdout
    assert_vacuums_like_stock(new_cluster(ENGINE_SETTINGS))
    assert_prefetches(Scenario(new_cluster))
