"""The scheduler serves a whole cluster, so each of its tests has one."""

import pytest
from horizon.kit import preloaded
from scheduler.kit import SCHEDULER_SETTINGS, Scheduled


@pytest.fixture
def new_db(new_cluster, installation):
    """A database in a cluster whose scheduler is still off."""

    def create(settings=()):
        db = Scheduled(new_cluster(preloaded(installation) | SCHEDULER_SETTINGS | dict(settings)))
        db.run("CREATE EXTENSION pg_upkeep")
        return db

    return create


@pytest.fixture
def db(new_db):
    return new_db()


@pytest.fixture
def new_plain_db(new_cluster, installation):
    """The same, with the size limit and the cost settings left at their defaults."""

    def create(settings=()):
        chosen = ("pg_upkeep.scheduler_min_table_size", "autovacuum_vacuum_cost_delay")
        plain = {name: value for name, value in SCHEDULER_SETTINGS.items() if name not in chosen}
        db = Scheduled(new_cluster(preloaded(installation) | plain | dict(settings)))
        db.run("CREATE EXTENSION pg_upkeep")
        return db

    return create


@pytest.fixture
def plain_db(new_plain_db):
    return new_plain_db()
