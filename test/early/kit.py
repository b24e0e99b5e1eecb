"""A database with early passes, and ways to know that they have done all that they will."""

import itertools

from engine.kit import EXTENSIONS, Database
from horizon.kit import preloaded

from harness.session import wait_for

SEGMENT = 1024 * 1024
SEGMENTS_PER_CYCLE = 64
SETTINGS = {
    "pg_upkeep.early_vacuum": "on",
    "shared_buffers": "16MB",
    "max_wal_size": f"{SEGMENTS_PER_CYCLE * 3 // 2}MB",
    "checkpoint_completion_target": 0.5,
    "checkpoint_timeout": "1d",
    "bgwriter_lru_maxpages": 0,
    "max_prepared_transactions": 2,
}

# With these buffers, so many ripe pages start a pass at once.
MANY_PAGES = 130
ROWS_PER_PAGE = 26


def start(new_cluster, installation, settings=(), **options):
    """A cluster whose database `prepared` is to be copied."""
    everything = preloaded(installation) | SETTINGS | dict(settings)
    cluster = new_cluster(everything, initdb=["--wal-segsize=1"], **options)
    with cluster.connect() as session:
        session.run("CREATE EXTENSION pg_upkeep", "CREATE DATABASE prepared")
    with cluster.connect("prepared") as session:
        session.run(*(f"CREATE EXTENSION {name}" for name in (*EXTENSIONS, "pg_upkeep")))
    return cluster


class Early(Database):
    markers = (f"marker{n}" for n in itertools.count())

    def status(self):
        return self.value("SELECT to_jsonb(v) FROM upkeep.early_vacuum v")

    def counted_since(self, before, name):
        return self.status()[name] - before[name]

    def create(self, table="t", options="", kind=""):
        self.run(f"CREATE {kind} TABLE {table} (id int, v int, pad text) {options}")

    def append(self, pages, table="t", session=None):
        (session or self).run(
            f"""INSERT INTO {table} SELECT g, 0, repeat('x', 268)
                FROM generate_series(1, {int(pages * ROWS_PER_PAGE)}) g"""
        )

    def frozen(self, table="t"):
        """The blocks that are all-frozen in the visibility map."""
        query = "SELECT blkno FROM pg_visibility_map(%s) WHERE all_frozen"
        return {block for (block,) in self.rows(query, table)}

    def hasten(self, condition, what):
        """A reload wakes the launcher, which would otherwise look only once a second."""
        return wait_for(lambda: condition() or not self.value("SELECT pg_reload_conf()"), what, 60)

    def wait_until_frozen(self, pages, table="t"):
        def is_done():
            return len(self.frozen(table)) >= pages and not self.status()["pid"]

        self.hasten(is_done, f"{pages} frozen pages in {table}")

    def add_marker(self):
        """A table that makes a pass due, with a row on each page."""
        marker = next(self.markers)
        self.run(
            f"""CREATE TABLE {marker} WITH (fillfactor = 10) AS
                SELECT repeat('x', 500) FROM generate_series(1, {MANY_PAGES})"""
        )
        return marker

    def drain(self):
        """Wait for a pass that has been given every page which is ripe now."""
        self.wait_until_frozen(MANY_PAGES, self.add_marker())

    def approach_checkpoint(self):
        """Use up most of the WAL after which the server begins a checkpoint."""
        used = f"""SELECT floor((pg_current_wal_insert_lsn() - '0/0') / {SEGMENT})
                          - floor((redo_lsn - '0/0') / {SEGMENT}) FROM pg_control_checkpoint()"""
        while self.value(used) < SEGMENTS_PER_CYCLE * 0.85:
            self.run("SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal()")

    def old_table(self, pages, table="t", *statements):
        """A table with room for HOT updates, frozen before the latest checkpoint."""
        self.create(table, "WITH (fillfactor = 70, autovacuum_enabled = off)")
        self.run(
            f"""INSERT INTO {table} SELECT g, 0, repeat('x', 268)
                FROM generate_series(1, {pages * 18}) g""",
            *statements,
            f"VACUUM (FREEZE) {table}",
            f"ALTER TABLE {table} RESET (autovacuum_enabled)",
            "CHECKPOINT",
        )

    def update_each_page(self, table="t"):
        self.run(f"UPDATE {table} SET v = v + 1 WHERE id % 18 = 1")

    def statistic(self, column, table="t"):
        self.run("SELECT pg_stat_force_next_flush()")
        return self.value(
            f"SELECT {column} FROM pg_stat_all_tables WHERE relid = %s::regclass", table
        )

    def toast_of(self, table):
        query = "SELECT reltoastrelid::regclass::text FROM pg_class WHERE oid = %s::regclass"
        return self.value(query, table)
