"""Most tests of the horizon get a database of their own, in a cluster that preloads us."""

import pytest
from horizon.kit import Horizon, preloaded


@pytest.fixture(scope="session")
def horizon_cluster(new_lasting_cluster, installation):
    return Horizon.prepare_template(new_lasting_cluster(preloaded(installation)))


@pytest.fixture
def db(horizon_cluster):
    database = Horizon.copy_of(horizon_cluster, "template1")
    yield database
    database.drop()


@pytest.fixture
def own_db(new_cluster, installation):
    def create(settings=()):
        cluster = new_cluster(preloaded(installation) | dict(settings))
        return Horizon.copy_of(Horizon.prepare_template(cluster), "template1")

    return create
