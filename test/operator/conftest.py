"""Runs the program against each server that has the extension, and against 14 without it."""

import json
import shutil
import subprocess
import uuid

import pytest
from conftest import ClusterFactory, majors

from tools import installation as installations
from tools import wraparound
from tools.cluster import as_server_user
from tools.installation import SUPPORTED_MAJORS, Installation

OLDEST_MAJOR = 14

# With autovacuum off, a server near the limit starts workers without pause.
SLEEPING_AUTOVACUUM = {"autovacuum": "on", "autovacuum_naptime": "20d"}
SETTINGS = SLEEPING_AUTOVACUUM | {"max_prepared_transactions": 4, "wal_level": "logical"}


def pytest_generate_tests(metafunc):
    if "release" in metafunc.fixturenames:
        releases = list(majors(metafunc.config))
        if metafunc.config.getoption("--pg-config"):
            releases = ["installed"]
        elif max(SUPPORTED_MAJORS) in releases:
            releases.append(OLDEST_MAJOR)
        metafunc.parametrize("release", releases, indirect=True, scope="session")


@pytest.fixture(scope="session")
def release(request):
    """A server, and the program to use with it."""
    if request.param == "installed":
        server = program = Installation(request.config.getoption("--pg-config"))
    else:
        server = installations.stock(request.param)
        program = (
            server if request.param != OLDEST_MAJOR else installations.stock(max(SUPPORTED_MAJORS))
        )
    return server, program.bindir / "pg_upkeep"


class Site:
    """A cluster, as its operator sees it."""

    def __init__(self, cluster, program, factory):
        self.cluster, self.program, self.factory = cluster, program, factory
        self.major = cluster.installation.major
        self.connect = cluster.connect
        self.processes = []

    def sql(self, *statements, database="postgres", user="postgres"):
        with self.connect(database, user) as session:
            session.run(*statements)

    def value(self, query, *parameters, database="postgres"):
        with self.connect(database) as session:
            return session.value(query, *parameters)

    def run(self, *arguments, code=0):
        result = self.cluster.run(
            self.program, *arguments, check=False, encoding="utf-8", timeout=120
        )
        result.output = result.stdout + result.stderr
        result.prose = " ".join(result.output.split())
        assert code is None or result.returncode == code, result.output
        return result

    def start(self, *arguments, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        process = subprocess.Popen(
            [self.program, *map(str, arguments)],
            cwd=self.cluster.directory,
            **{"env": self.cluster.environment} | streams | options,
            **as_server_user(),
        )
        self.processes.append(process)
        return process

    def read_until(self, process, text):
        seen = ""
        while text not in seen:
            line = process.stdout.readline()
            assert line, seen
            seen += line
        return seen

    def status(self, *arguments):
        result = self.run("status", "--format=json", "--sample=0", *arguments, code=None)
        assert result.returncode != 1, result.output
        report = json.loads(result.stdout)
        assert result.returncode == (0 if report["healthy"] else 2)
        report["codes"] = [finding["code"] for finding in report["findings"]]
        return report

    def new_database(self):
        name = f"d{uuid.uuid4().hex[:8]}"
        self.sql(f"CREATE DATABASE {name}")
        return name

    def create_tables(self, count, prefix="small", database="postgres"):
        self.sql(
            f"""DO $$ BEGIN FOR i IN 1..{count} LOOP
                EXECUTE format('CREATE TABLE {prefix}%s AS SELECT 1 AS a', i);
                IF i % 500 = 0 THEN COMMIT; END IF;
            END LOOP; END $$""",
            database=database,
        )

    def await_counters(self, query, database="postgres"):
        """Sessions report as they end, and on 14 through a collector that takes its time."""
        with self.connect(database) as session:
            session.wait_for(query)

    def set_age(self, age, settings=()):
        # A launcher that knows of no database starts a worker at once.
        self.await_counters("SELECT sum(xact_commit) > 0 FROM pg_stat_database WHERE datid <> 0")
        self.cluster.stop()
        wraparound.set_age(self.cluster, age)
        self.cluster.configure(dict(settings)).start()

    def open_template0(self):
        self.sql("ALTER DATABASE template0 ALLOW_CONNECTIONS true")

    def reach_limit(self, settings=()):
        self.set_age(wraparound.AGE_AT_STOP_LIMIT, settings)
        assert not self.accepts_writes()

    def accepts_writes(self):
        result = self.cluster.run("psql", "-Xc", "SELECT pg_current_xact_id()", check=False)
        assert result.returncode == 0 or "not accepting commands" in result.stderr
        return result.returncode == 0

    def next_xid(self):
        return self.value("SELECT age('3'::xid)")

    def table_age(self, table, database="postgres"):
        query = "SELECT age(relfrozenxid) FROM pg_class WHERE oid = %s::regclass"
        return self.value(query, table, database=database)

    def cluster_age(self):
        return self.value("SELECT max(age(datfrozenxid)) FROM pg_database WHERE datconnlimit <> -2")

    def standby(self, settings=()):
        return Site(self.factory.standby(self.cluster, settings), self.program, self.factory)

    def close(self):
        for process in self.processes:
            with process:
                process.kill()


def make_sites(release):
    server, program = release
    factory = ClusterFactory(server)
    sites = []

    def new(settings=(), **options):
        sites.append(Site(factory(SETTINGS | dict(settings), **options), program, factory))
        return sites[-1]

    yield new
    for site in sites:
        site.close()
    factory.close()


new_site = pytest.fixture(make_sites, name="new_site")
new_lasting_site = pytest.fixture(make_sites, name="new_lasting_site", scope="session")


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture(scope="session")
def shared(new_lasting_site):
    """For tests that keep to a database of their own."""
    return new_lasting_site()


@pytest.fixture(scope="session")
def promtool():
    """Runs promtool. conda-forge's Prometheus comes without it."""

    def check(*arguments, text=None):
        if shutil.which("promtool") is None:
            pytest.skip("promtool is not installed")
        subprocess.run(["promtool", "check", *arguments], input=text, text=True, check=True)

    return check
