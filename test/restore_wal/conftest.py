import pytest
from restore_wal.archives import Recovery, make_archive

from harness.session import wait_for


@pytest.fixture(scope="session")
def archive(new_lasting_cluster):
    return make_archive(new_lasting_cluster(initdb=["--wal-segsize=1"], start=False), segments=16)


@pytest.fixture(scope="session")
def foreign_archive(new_lasting_cluster):
    """Another cluster's segments, with the same names."""
    cluster = new_lasting_cluster(initdb=["--wal-segsize=1", "--no-instructions"], start=False)
    return make_archive(cluster, segments=8)


@pytest.fixture
def recovery(new_cluster, archive):
    recovery = Recovery(new_cluster.empty(), archive)
    yield recovery
    recovery.cluster.stop("fast")
    wait_for(lambda: not recovery.helpers(), "every fetch to end with the server")
