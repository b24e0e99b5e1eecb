"""Runs the program against each server that has the extension, and against 14 without it."""

import json
import os
import re
import shutil
import subprocess
import uuid

import pytest
from conftest import ClusterFactory, majors

from harness import installation as installations
from harness import wraparound
from harness.cluster import as_server_user
from harness.installation import SUPPORTED_MAJORS, Installation
from harness.session import Session, wait_for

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
        if getattr(metafunc.module, "ANY_RELEASE_WILL_DO", False):
            releases = releases[:1]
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


class Pooler:
    """PgBouncer, on port 6432 beside a site's socket."""

    def __init__(self, site, pools, mode):
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        if program is None:
            pytest.skip("pgbouncer is not installed")
        self.site, self.mode, self.directory = site, mode, site.cluster.directory
        (self.directory / "users").write_text('"postgres" ""\n"plain" ""\n')
        self.write(pools)
        command = [program, "-q", self.directory / "pool.ini"]
        site.processes.append(subprocess.Popen(command, **as_server_user()))
        wait_for(
            lambda: site.cluster.run("pg_isready", "-p6432", check=False).returncode == 0, "it"
        )

    def write(self, pools):
        """Each pool is a site, and more of its definition."""
        lines = [
            f"{name} = host={site.cluster.directory} port=5432 {more}"
            for name, (site, more) in pools.items()
        ]
        (self.directory / "pool.ini").write_text(
            "\n".join(["[databases]", *lines, "[pgbouncer]"])
            + f"\npool_mode = {self.mode}\nunix_socket_dir = {self.directory}\nlisten_port = 6432\n"
            f"auth_type = trust\nauth_file = {self.directory}/users\nadmin_users = postgres\n"
        )

    def connect(self, pool):
        session = Session(host=str(self.directory), port=6432, dbname=pool, user="postgres")
        self.site.sessions.append(session)
        return session

    def command(self, text):
        return self.site.cluster.run("psql", "-XAtp6432", "-c", text, "pgbouncer").stdout

    def repoint(self, pools):
        self.write(pools)
        self.command("RELOAD")


class Site:
    """A cluster, as its operator sees it."""

    def __init__(self, cluster, program, factory):
        self.cluster, self.program, self.factory = cluster, program, factory
        self.major = cluster.installation.major
        self.connect = cluster.connect
        self.processes = []
        self.sessions = []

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

    def twin(self):
        """Another server, with the same system identifier, OIDs and names."""
        self.cluster.stop()
        cluster = self.factory.empty().copy_from(self.cluster.data).start()
        self.cluster.start()
        return Site(cluster, self.program, self.factory)

    def pooler(self, pools, mode="session"):
        return Pooler(self, pools, mode)

    def paste(self, command):
        """Run a command as the program printed it."""
        shell = ["-c", f"PATH={self.program.parent}; {command}"]
        return self.cluster.run(shutil.which("bash"), *shell, encoding="utf-8").stdout

    def log_statements(self):
        self.cluster.reload({"log_statement": "all"})

    def vacuums(self):
        """The VACUUM statements that the server has run since log_statements."""
        return re.findall(r"LOG:  (?:statement|execute <unnamed>): (VACUUM.*)", self.cluster.log())

    def await_lock_wait(self, database="postgres"):
        with self.connect() as session:
            return session.wait_for(
                "SELECT pid FROM pg_stat_activity WHERE wait_event = 'relation' AND datname = %s",
                database,
            )

    def close(self):
        for session in self.sessions:
            session.connection.close()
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
