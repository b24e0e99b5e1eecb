"""Fixtures that run each test on every supported server."""

import re
from pathlib import Path

import pytest

from harness import installation as installations
from harness.installation import SUPPORTED_MAJORS, Installation
from harness.recycling import RecyclingCluster, discard_spares

# These helpers assert, and one folder's tests import another's before its conftest is read.
pytest.register_assert_rewrite(
    "early.kit",
    "engine.kit",
    "engine.mishaps",
    "engine.trees",
    "engine.twins",
    "horizon.kit",
    "scheduler.kit",
)

# It takes minutes and opens TCP ports, so it runs only if it is named: `make patroni`.
collect_ignore = ["patroni"]

TEST_SETTINGS = {
    "fsync": "off",
    "autovacuum": "off",
    "shared_buffers": "32MB",
    "max_connections": 30,
    "log_line_prefix": "%m [%p] %b ",
}

# A test that causes one of these on purpose sets cluster.expects_crash.
TROUBLE = re.compile(r"TRAP:|PANIC:|terminated by signal|was not closed|leak|runtime error:")


def pytest_addoption(parser):
    parser.addoption("--pg", type=int, action="append", help="test only this major version")
    parser.addoption("--pg-config", type=Path, help="test what is installed in this server")


def majors(config):
    return config.getoption("--pg") or SUPPORTED_MAJORS


def pytest_configure(config):
    """Build once, before the processes that run the tests start."""
    if not hasattr(config, "workerinput") and not config.getoption("--pg-config"):
        for major in majors(config):
            try:
                installations.with_upkeep(major)
            except RuntimeError as error:
                pytest.exit(str(error))


def pytest_unconfigure():
    discard_spares()


def pytest_generate_tests(metafunc):
    if "installation" in metafunc.fixturenames:
        given = metafunc.config.getoption("--pg-config")
        servers = ["installed"] if given else majors(metafunc.config)
        metafunc.parametrize("installation", servers, indirect=True, scope="session")


@pytest.fixture(scope="session")
def installation(request):
    """A server with pg_upkeep installed."""
    if request.param == "installed":
        return Installation(request.config.getoption("--pg-config"))
    return installations.stock(request.param)


class ClusterFactory:
    """Makes clusters, and afterwards removes them and checks their logs."""

    def __init__(self, installation=None):
        self.installation = installation
        self.clusters = []

    def empty(self, installation=None):
        """A cluster without a data directory."""
        cluster = RecyclingCluster(installation or self.installation)
        cluster.expects_crash = False
        self.clusters.append(cluster)
        return cluster

    def __call__(self, settings=(), *, initdb=(), checksums=True, installation=None, start=True):
        cluster = self.empty(installation).initdb(*initdb, checksums=checksums)
        cluster.configure(TEST_SETTINGS | dict(settings))
        return cluster.start() if start else cluster

    def standby(self, primary, settings=()):
        return self.empty(primary.installation).follow(primary).configure(dict(settings)).start()

    def close(self):
        logs = [(cluster.log(), cluster.expects_crash) for cluster in self.clusters]
        for cluster in self.clusters:
            cluster.remove()
        for log, expects_crash in logs:
            print(log[-3000:])  # pytest shows it if the test failed.
            trouble = [line for line in log.splitlines() if TROUBLE.search(line)]
            assert not [line for line in trouble if not expects_crash or "TRAP:" in line]


@pytest.fixture
def new_cluster(installation):
    factory = ClusterFactory(installation)
    yield factory
    factory.close()


@pytest.fixture(scope="session")
def new_lasting_cluster(installation):
    """For fixtures that share one cluster between many tests."""
    factory = ClusterFactory(installation)
    yield factory
    factory.close()
