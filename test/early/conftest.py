"""Most tests share a cluster. Copying a database begins a new checkpoint cycle for each."""

import pytest
from early.kit import Early, start


@pytest.fixture(scope="session")
def early_cluster(new_lasting_cluster, installation):
    return start(new_lasting_cluster, installation)


@pytest.fixture
def db(early_cluster):
    logged = len(early_cluster.log())
    database = Early.copy_of(early_cluster, "prepared")
    yield database
    database.disconnect()
    with early_cluster.connect() as session:
        session.run(f"DROP DATABASE IF EXISTS {database.name}")
    assert "WARNING" not in early_cluster.log()[logged:]


@pytest.fixture
def new_db(new_cluster, installation):
    """A database in a cluster of its own."""

    def create(settings=(), **options):
        return Early(start(new_cluster, installation, settings, **options), "prepared")

    return create
