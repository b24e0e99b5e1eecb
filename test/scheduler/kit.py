"""Makes tables due, and reads what the scheduler does about them."""

import contextlib
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

from engine.kit import Database
from psycopg.rows import namedtuple_row

from harness.libraries import build
from harness.session import wait_for
from harness.wraparound import set_age

SCHEDULER_SETTINGS = {
    "pg_upkeep.scheduler_naptime": "30ms",
    "pg_upkeep.scheduler_min_table_size": "64kB",
    "autovacuum_vacuum_cost_delay": 0,
    "deadlock_timeout": "100ms",
    "max_worker_processes": 12,
    "synchronous_commit": "on",
}
FLUSH = "SELECT pg_stat_force_next_flush()"


def scheduler_probe(installation):
    return build(installation, "test/scheduler/probe", "scheduler_probe")


@contextlib.contextmanager
def repeatedly(action, pause=0.005):
    """Keep doing something in the background for the length of a `with` block."""
    stop = threading.Event()

    def work():
        while not stop.wait(pause):
            action()

    with ThreadPoolExecutor() as pool:
        running = pool.submit(work)
        try:
            yield
        finally:
            stop.set()
        running.result()


class Scheduled(Database):
    markers = (f"marker{n}" for n in itertools.count())

    def configure(self, **settings):
        """Reload with the scheduler's settings, named without their prefix, or the server's."""
        ours = "SELECT current_setting(%s, true)"
        prefix = "pg_upkeep.scheduler_"
        self.cluster.reload(
            {
                name if self.value(ours, prefix + name) is None else prefix + name: value
                for name, value in settings.items()
            }
        )

    def start(self, **settings):
        self.configure(**settings, **{"pg_upkeep.scheduler": "on"})

    def start_all(self, **settings):
        self.configure(**settings, **{"pg_upkeep.scheduler": "all"})

    def aged(self, age):
        """The same database after a restart, in a cluster that is this many transactions old."""
        self.cluster.stop()
        set_age(self.cluster, age)
        return Scheduled(self.cluster.start(), self.name)

    def table(self, name="t", rows=1000, options="", kind="TABLE"):
        """A clean table with an index and known statistics, at about 26 rows a page."""
        self.run(
            f"CREATE {kind} {name} (id int, v int, pad char(270)) {options}",
            f"CREATE INDEX ON {name} (id)",
            f"INSERT INTO {name} SELECT g, 0, '' FROM generate_series(1, {rows}) g",
            FLUSH,
            f"VACUUM (ANALYZE) {name}",
        )

    def delete(self, name="t", percent=50):
        self.run(f"DELETE FROM {name} WHERE id % 100 < {percent}", FLUSH)

    def bloated(self, name="t", percent=50, **more):
        self.table(name, **more)
        self.delete(name, percent)

    def view(self, view, table=None, **conditions):
        conditions |= {"table_name": table} if table else {}
        where = " AND ".join(["true", *(f"{column} = %s" for column in conditions)])
        with self.session.connection.cursor(row_factory=namedtuple_row) as cursor:
            query = f"SELECT * FROM upkeep.scheduler_{view} WHERE {where}"
            return cursor.execute(query, list(conditions.values())).fetchall()

    def wait(self, view, table=None, count=1, **conditions):
        """Wait for this many such rows, and return the last of them."""
        what = f"{count} of {table} {conditions} in the {view}"
        return wait_for(lambda: self.view(view, table, **conditions)[count - 1 :], what)[0]

    def done(self, table="t", count=1, **conditions):
        return self.wait("history", table, count, outcome="done", **conditions)

    def idle(self, reason):
        """Wait until the scheduler is idle for a reason that contains this text."""

        def matching():
            return [row for row in self.view("status", state="idle") if reason in row.reason]

        return wait_for(matching, f"the scheduler to idle for {reason}")[0]

    def vacuumed(self):
        """The tables of all vacuums so far, in order, without the markers."""
        names = [job.table_name for job in self.view("history", vacuumed=True)]
        return [name for name in names if not name.startswith("marker")]

    def marker(self):
        """Create a table that is due, and return its name."""
        name = next(self.markers)
        self.run(
            f"CREATE TABLE {name} AS SELECT g::char(900) FROM generate_series(1, 1000) g",
            FLUSH,
        )
        return name

    def settle(self, elsewhere=None):
        """Let the scheduler do all that it is going to do about the present state.

        A marker table becomes due. The round that finds it has seen all earlier changes.
        The marker may be in another database, so that this one stays unchanged.
        """
        self.done((elsewhere or self).marker())
        self.session.wait_for(
            """SELECT NOT EXISTS (SELECT FROM upkeep.scheduler_queue WHERE state = 'ready')
                  AND NOT EXISTS (TABLE upkeep.scheduler_jobs)"""
        )

    def snapshot(self):
        """A session that holds the removal cutoff back."""
        return self.connect("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")

    def dead_rows(self, table="t"):
        return self.value("SELECT pg_stat_get_dead_tuples(%s::regclass)", table)

    def launcher(self):
        query = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'pg_upkeep scheduler'"
        return self.value(query)
