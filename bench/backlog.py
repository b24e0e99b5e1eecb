"""Many small tables that are all due at once, and a large cluster in which nothing is due."""

import time

from bench import cpu, outcome
from bench.keepers import Keeper, dismiss
from bench.measure import Sample
from bench.template import Template
from bench.vacuuming import SSD_FLUSH_MS
from harness.cluster import Cluster
from harness.session import Session

ROWS = 200
FLUSH = "SELECT pg_stat_force_next_flush()"

# These read no catalog, so they add no scan of pg_class.
DONE = """
    SELECT min(vacuumed), max(greatest(vacuumed, analyzed)) FROM unnest(%s::oid[]) t,
        greatest(pg_stat_get_last_vacuum_time(t), pg_stat_get_last_autovacuum_time(t)) vacuumed,
        greatest(pg_stat_get_last_analyze_time(t), pg_stat_get_last_autoanalyze_time(t)) analyzed
    HAVING min(least(vacuumed, analyzed)) > to_timestamp(%s)
"""
SCANS = "SELECT pg_stat_get_numscans('pg_class'::regclass)"

TABLES = "FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace"


def small_table(name: str, rows: int) -> str:
    return f"""CREATE TABLE {name} (id int PRIMARY KEY, version int);
               INSERT INTO {name} SELECT generate_series(1, {rows}), 0"""


def prepare_due_tables(template: Template, tables: int) -> None:
    """Each is due for a vacuum and an analysis, and the catalogs for neither."""
    template.load(
        [
            "CREATE EXTENSION pg_upkeep",
            *(small_table(f"t{n}", ROWS) for n in range(tables)),
            *(FLUSH, "VACUUM ANALYZE") * 2,
            FLUSH,
            *(f"DELETE FROM t{n} WHERE id % 2 = 0" for n in range(tables)),
        ]
    )


def wait_until_done(session: Session, tables: list[int], started: float) -> tuple[float, float]:
    """When the first was vacuumed and the last was done, by the server's own statistics."""
    deadline = time.monotonic() + 300 + len(tables)
    while not (rows := session.rows(DONE, tables, started)):
        if time.monotonic() > deadline:
            raise RuntimeError("some tables were never vacuumed and analyzed")
        time.sleep(0.5)
    return rows[0][0].timestamp(), rows[0][1].timestamp()


def work_off(template: Template, keeper: Keeper) -> Sample:
    """The seconds leave out the nap before the first vacuum, which would favour a short one."""
    with template.running({}, 2**26, SSD_FLUSH_MS) as server:
        with server.connect() as session:  # Its scans are counted as it ends.
            tables = session.value("SELECT array_agg(oid) " + TABLES)
        session = server.connect()
        scans_before = session.value(SCANS)
        server.stop()

        started = time.time()
        server.configure(keeper.settings).start()
        keeper.take_charge(server)
        first, last = wait_until_done(server.connect(), tables, started)
        time.sleep(2)  # The frozen horizon is advanced afterwards.
        dismiss(server)

        session = server.connect()
        scans = session.value(SCANS) - scans_before
        undone = session.value(
            f"SELECT count(*) {TABLES} AND (relallvisible < relpages OR reltuples <> {ROWS // 2})"
        )
        if undone or outcome.live_rows(session) != len(tables) * ROWS // 2:
            raise RuntimeError(f"rows were lost, or {undone} tables are not clean")
    return {
        "seconds": last - first,
        "seconds_from_start": last - started,
        "scans_of_pg_class": scans,
        "disturbed": False,
    }


def fill_with_databases(cluster: Cluster, databases: int, tables_each: int) -> None:
    """Every table has been vacuumed and analyzed, and so has its entry in the statistics."""
    session = cluster.connect()
    session.run("CREATE EXTENSION pg_upkeep", "CREATE DATABASE d0")
    with cluster.connect("d0") as first:
        first.run(*(f"CREATE TABLE t{n} AS SELECT 1 AS id" for n in range(tables_each)))
    for n in range(1, databases):
        session.run(f"CREATE DATABASE d{n} TEMPLATE d0 STRATEGY FILE_COPY")
    for n in range(databases):
        with cluster.connect(f"d{n}") as each:
            each.run("VACUUM ANALYZE", FLUSH, "VACUUM pg_statistic, pg_class")
    cluster.stop()


def idle(cluster: Cluster, keeper: Keeper, seconds: int) -> Sample:
    """The whole server's use of one core, after half as long again for the first looks."""
    configuration = cluster.data / "postgresql.conf"
    original = configuration.read_text()
    keeper.take_charge(cluster.configure(keeper.settings).start())
    time.sleep(seconds / 2)
    settled = cpu.of_server(cluster)
    time.sleep(seconds)
    used = cpu.of_server(cluster) - settled

    # A keeper that has stopped looking would cost nothing too.
    with cluster.connect("d0") as session:
        session.run(small_table("bait", ROWS), "DELETE FROM bait", FLUSH)
        session.wait_for(
            """SELECT vacuum_count + autovacuum_count > 0 FROM pg_stat_user_tables
               WHERE relname = 'bait'""",
            timeout=300,
        )
        session.run("DROP TABLE bait")
    dismiss(cluster)
    cluster.stop()
    configuration.write_text(original)
    return {
        "first_looks_cpu_seconds": round(settled, 2),
        "percent_of_a_core": round(100 * used / seconds, 3),
    }
