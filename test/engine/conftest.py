"""Most tests of the engine get a database of their own in a cluster that they share."""

import pytest
from engine.kit import ENGINE_SETTINGS, Database


@pytest.fixture(scope="session")
def shared_cluster(new_lasting_cluster):
    cluster = new_lasting_cluster(ENGINE_SETTINGS)
    Database.prepared(cluster, "template1").disconnect()
    return cluster


@pytest.fixture
def db(shared_cluster):
    database = Database.copy_of(shared_cluster, "template1")
    yield database
    database.drop()


@pytest.fixture
def own_db(new_cluster):
    """For a test that needs other settings, or that stops the server."""

    def create(settings=(), **options):
        return Database.prepared(new_cluster(ENGINE_SETTINGS | dict(settings), **options))

    return create
