"""The scheduler runs the library that was preloaded, wherever that lies."""

import re
import shutil

import psycopg
import pytest
from scheduler.kit import SCHEDULER_SETTINGS, Scheduled

from harness.session import wait_for

ON = {"pg_upkeep.scheduler": "on"}


def test_it_works_when_preloaded_by_a_path(new_cluster, installation):
    """The installed library is another file, which neither a worker nor a view may run."""
    cluster = new_cluster(start=False)
    copy = cluster.directory / "elsewhere.so"
    shutil.copy(f"{installation.config('--pkglibdir')}/pg_upkeep.so", copy)
    db = Scheduled(cluster.start())
    db.run("CREATE EXTENSION pg_upkeep")
    db.bloated(rows=3000)

    settings = SCHEDULER_SETTINGS | ON | {"shared_preload_libraries": copy}
    settings |= {"pg_upkeep.min_parallel_size": 0, "log_autovacuum_min_duration": 0}
    cluster.configure(settings).restart()
    db = Scheduled(cluster)
    wait_for(lambda: re.search(r"workers: \d+ planned, [1-9]", cluster.log()), "a parallel job")
    db.session.wait_for("SELECT pg_stat_get_dead_tuples('t'::regclass) = 0")
    assert "ERROR" not in cluster.log()
    for _ in range(2):
        with pytest.raises(psycopg.Error, match="already loaded"):
            db.view("status")


def test_the_views_work_when_the_path_is_a_link_to_the_installed_library(new_cluster, installation):
    cluster = new_cluster(start=False)
    link = cluster.directory / "link.so"
    link.symlink_to(f"{installation.config('--pkglibdir')}/pg_upkeep.so")
    cluster.configure(SCHEDULER_SETTINGS | ON | {"shared_preload_libraries": link})
    db = Scheduled(cluster.start())
    db.run("CREATE EXTENSION pg_upkeep")
    db.bloated()
    db.done()
