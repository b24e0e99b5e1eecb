"""A database whose horizon can be compared with what the server's own scan makes of it."""

from collections import Counter

from engine.kit import Database

from harness.libraries import no_autovacuum_library, probe_library

COUNTS = ("scans", "scans_avoided", "steps", "postponements", "lock_waits")


def preloaded(installation, autovacuum=True):
    """Without autovacuum, not even the threat of wraparound starts one."""
    libraries = [probe_library(installation), "pg_upkeep"]
    if not autovacuum:
        libraries.append(no_autovacuum_library(installation))
    return {"shared_preload_libraries": ",".join(map(str, libraries))}


class Horizon(Database):
    @staticmethod
    def prepare_template(cluster):
        with cluster.connect("template1") as session:
            session.run(
                "CREATE EXTENSION pg_upkeep",
                "ALTER DATABASE template0 ALLOW_CONNECTIONS true",
                "VACUUM (FREEZE)",
            )
        return cluster

    def position(self):
        query = """SELECT datfrozenxid::text::bigint, datminmxid::text::bigint
                   FROM pg_database WHERE datname = current_database()"""
        return self.rows(query)[0]

    def oldest(self):
        query = """SELECT min(relfrozenxid::text::bigint), min(relminmxid::text::bigint)
                   FROM pg_class WHERE relkind IN ('r', 'm', 't')"""
        return self.rows(query)[0]

    def assert_as_stock(self):
        """The horizon is at the oldest table, and the server's own scan leaves it there."""
        ours = self.position()
        self.run("SET pg_upkeep.enabled = off", "VACUUM (ONLY_DATABASE_STATS)", "RESET ALL")
        assert ours == self.position() == self.oldest()

    def counts(self, session=None):
        (row,) = (session or self.session).rows(f"SELECT {', '.join(COUNTS)} FROM upkeep.horizon")
        return Counter(dict(zip(COUNTS, row, strict=True)))

    def cost(self, *statements, session=None):
        """Run the statements, and return the counts that they raised."""
        before = self.counts(session)
        (session or self.session).run(*statements)
        return dict(self.counts(session) - before)

    def tables(self, *names, columns="a int"):
        """Create small tables, each younger than the one before."""
        for name in names:
            self.run(f"CREATE TABLE {name} ({columns}); INSERT INTO {name} VALUES (1)")

    def make_multixact(self):
        self.run(
            "CREATE TABLE IF NOT EXISTS locked AS SELECT 1 a",
            "BEGIN; SELECT FROM locked FOR SHARE; SAVEPOINT s; UPDATE locked SET a = 1; COMMIT",
        )

    def freeze_other_databases(self):
        for other in ("template0", "template1", "postgres"):
            with self.cluster.connect(other) as session:
                session.run("VACUUM (FREEZE)")

    def leave_oldest(self, pattern):
        """Freeze every table whose name does not match. Afterwards those that do are witnesses."""
        self.burn_xids(2)
        others = self.value(
            """SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
               WHERE relkind IN ('r', 'm') AND relname !~ %s""",
            f"^({pattern})$",
        )
        self.run(f"VACUUM (FREEZE) {others}")
        assert self.cost("VACUUM pg_am") == {"scans_avoided": 1}
        self.assert_as_stock()
