"""The demo's first part: the same appends on two servers, one with autovacuum and one with us."""

from harness.cluster import Cluster, Settings
from harness.installation import Installation

ROWS = 400_000
BATCHES = 2

# The short naptimes only spare us the wait.
AUTOVACUUM = {"autovacuum_naptime": "1s", "autovacuum_vacuum_cost_delay": 0}
SCHEDULER = {
    "shared_preload_libraries": "pg_upkeep",
    "pg_upkeep.scheduler": "all",
    "pg_upkeep.scheduler_naptime": "1s",
    "autovacuum": "off",
}

APPEND = f"INSERT INTO events SELECT g, md5(g::text) FROM generate_series(1, {ROWS // BATCHES}) g"
IS_KEPT = """SELECT n_ins_since_vacuum = 0 AND n_mod_since_analyze = 0
             FROM pg_stat_user_tables WHERE relname = 'events'"""
IS_FROZEN = """SELECT all_frozen >= 0.95 * pg_relation_size('events') / 8192
               FROM pg_visibility_map_summary('events')"""

# Nothing else writes the records that have no XID.
UPKEEP_WAL = """
    SELECT sum(record_length)::float8 / 2^20 FROM pg_get_wal_records_info(%s::pg_lsn, 'FFFFFFFF/0')
    WHERE xid = 0 AND block_ref LIKE '%%/' || pg_relation_filenode('events') || ' %%'
"""
WRITTEN = "SELECT sum(writes)::float8 FROM pg_stat_io WHERE object = 'relation'"


def keep_appends(installation: Installation, settings: Settings) -> dict[str, float]:
    """Each batch is left to the keeper before a checkpoint. At the end all is frozen."""
    with Cluster(installation) as cluster:
        cluster.initdb().configure({"wal_keep_size": "1GB", **settings}).start()
        session = cluster.connect()
        session.run(
            "CREATE EXTENSION pg_walinspect",
            "CREATE EXTENSION pg_visibility",
            "CREATE TABLE events (id int, body text)",
        )
        start = session.value("SELECT pg_current_wal_insert_lsn()::text")
        for _ in range(BATCHES):
            session.run(APPEND, "SELECT pg_stat_force_next_flush()")
            session.wait_for(IS_KEPT)
            if settings is SCHEDULER:
                session.wait_for(IS_FROZEN)
            session.run("CHECKPOINT")

        session.run("VACUUM (FREEZE) events")
        cluster.restart()
        session = cluster.connect()
        return {
            "WAL for upkeep, MB": session.value(UPKEEP_WAL, start),
            "pages written": session.value(WRITTEN),
            "pages in the table": session.value("SELECT pg_relation_size('events') / 8192"),
        }
