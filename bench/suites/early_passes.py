"""What freezing costs with early passes, and with only a vacuum afterwards.

The load is paced, and its own WAL brings the checkpoints, so the passes have to foresee them. Both
sides end with the same stock VACUUM (FREEZE), which is counted.
"""

import time
from dataclasses import dataclass

from bench import cpu
from bench.measure import Run
from harness.cluster import Cluster
from harness.session import Session

SECONDS = 20
PAGES_PER_SECOND = 1500
SETTINGS = {
    "shared_preload_libraries": "pg_upkeep",
    "pg_upkeep.enabled": "off",
    "autovacuum": "off",
    "fsync": "off",
    "max_wal_size": "96MB",
}
ROWS = "INSERT INTO t SELECT g, 0, repeat('x', 268) FROM generate_series({first}, {last}) g"
ONE_ROW_OF_EACH_PAGE = """UPDATE t SET v = v + 1
    WHERE id = ANY (ARRAY(SELECT generate_series({first}, {last}, 18)))"""


@dataclass(frozen=True)
class Load:
    statement: str
    pages: int  # that each statement changes
    old_share: float = 0  # The table starts with this share of the pages that the load changes.
    shared_buffers: str = "128MB"

    @property
    def rows_per_page(self) -> int:
        return 18 if self.old_share else 26


LOADS = {
    "appends": Load(ROWS, 3),
    "appends, each twice the buffers": Load(ROWS, 1024, shared_buffers="4MB"),
    "HOT updates": Load(ONE_ROW_OF_EACH_PAGE, 5, old_share=1),
    "HOT updates, small buffers": Load(ONE_ROW_OF_EACH_PAGE, 5, old_share=1, shared_buffers="16MB"),
    "HOT updates of the same pages": Load(ONE_ROW_OF_EACH_PAGE, 5, old_share=0.3),
}


def apply(session: Session, load: Load, pages: int) -> None:
    table_pages = round(pages * load.old_share) or pages
    began = time.monotonic()
    for done in range(0, pages, load.pages):
        time.sleep(max(began + done / PAGES_PER_SECOND - time.monotonic(), 0))
        first = done % table_pages * load.rows_per_page
        last = first + load.pages * load.rows_per_page - 1
        session.run(load.statement.format(first=first, last=last))


def totals(session: Session) -> dict[str, float]:
    """After a checkpoint, which writes every dirty page."""
    session.run("CHECKPOINT", "SELECT pg_stat_force_next_flush()")
    time.sleep(1.5)  # The server's own processes report their writes at most once a second.
    ((wal, writes, checkpoints),) = session.rows(
        """SELECT (pg_current_wal_insert_lsn() - '0/0')::float / 2^20,
                  (SELECT sum(writes)::float FROM pg_stat_io WHERE object = 'relation'),
                  (SELECT num_requested FROM pg_stat_checkpointer)"""
    )
    return {"all_wal_mb": wal, "all_page_writes": writes, "checkpoints": checkpoints}


def measure(run: Run, load: Load, early: bool) -> dict[str, float]:
    pages = round((run.seconds or SECONDS) * PAGES_PER_SECOND)
    with Cluster(run.installation) as cluster:
        cluster.initdb("--wal-segsize=4").configure(SETTINGS)
        session = cluster.configure({"shared_buffers": load.shared_buffers}).start().connect()
        session.run(
            "CREATE EXTENSION pg_upkeep",
            "CREATE EXTENSION pg_visibility",
            f"""CREATE TABLE t (id int PRIMARY KEY, v int, pad text)
                WITH (fillfactor = {70 if load.old_share else 100})""",
            ROWS.format(first=0, last=round(pages * load.old_share) * load.rows_per_page - 1),
            "VACUUM (FREEZE, ANALYZE) t",
        )
        before = totals(session)
        cluster.reload({"pg_upkeep.early_vacuum": early})
        used = cpu.of_server(cluster)
        apply(session, load, pages)
        used = cpu.of_server(cluster) - used

        cluster.reload({"pg_upkeep.early_vacuum": "off"})
        session.wait_for("SELECT state = 'off' AND pid IS NULL FROM upkeep.early_vacuum")
        passes = session.value("SELECT to_jsonb(v) FROM upkeep.early_vacuum v")
        loaded = totals(session)
        session.run("VACUUM (FREEZE) t")
        after = totals(session)
        if session.value("SELECT count(*) FROM pg_visibility_map('t') WHERE NOT all_frozen"):
            raise RuntimeError("the table did not end frozen")

    vacuum = {name: after[name] - loaded[name] for name in after}
    figures = {
        "upkeep_wal_mb": passes["wal_bytes"] / 2**20 + vacuum["all_wal_mb"],
        "upkeep_pages_dirtied": passes["pages_dirtied"] + vacuum["all_page_writes"],
        **{name: after[name] - before[name] for name in ("all_wal_mb", "all_page_writes")},
        "checkpoints": loaded["checkpoints"] - before["checkpoints"] - 1,
        "cpu_seconds_during_load": used,
        **{name: passes[name] for name in ("passes", "pages_marked", "pages_read", "total_time")},
    }
    return {name: round(value, 2) for name, value in figures.items()}


def run(run: Run) -> None:
    for case, load in LOADS.items():
        if not run.wants(case):
            continue
        run.cases[case] = {}
        for side, early in {"afterwards": False, "early passes": True}.items():
            run.cases[case][side] = measure(run, load, early)
            print(f"  {case}, {side}: {run.cases[case][side]}", flush=True)
