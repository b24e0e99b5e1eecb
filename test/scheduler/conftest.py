"""The scheduler serves a whole cluster, so each of its tests has one."""

import pytest
from horizon.kit import preloaded

pytest.register_assert_rewrite("scheduler.kit")

from scheduler.kit import SCHEDULER_SETTINGS, Scheduled  # noqa: E402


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
