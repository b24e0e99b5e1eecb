"""Whoever maintains a cluster unasked: autovacuum, or the scheduler in its place."""

import re
from dataclasses import dataclass

from bench.measure import Run
from harness.cluster import Cluster, Settings


@dataclass(frozen=True)
class Keeper:
    settings: Settings
    statement: str = ""  # It runs once the server is up, and is followed by a reload.

    @property
    def is_ours(self) -> bool:
        return "pg_upkeep.scheduler" in self.settings

    def take_charge(self, server: Cluster) -> None:
        """The server has started with the settings, and has the extension."""
        with server.connect() as session:
            if self.statement:
                session.run(self.statement)
                server.reload({})
            if self.is_ours:
                session.wait_for("SELECT state = 'running' FROM upkeep.scheduler_status")


def dismiss(server: Cluster) -> None:
    """Restart with nobody in charge. That writes every dirty page, and collects all statistics."""
    server.stop()
    (server.data / "postgresql.auto.conf").write_text("")
    server.configure(NOBODY).start()


NOBODY = {
    "autovacuum": "off",
    "autovacuum_freeze_max_age": 2_000_000_000,
    "shared_preload_libraries": "",
}
ALL = {"autovacuum": "off", "shared_preload_libraries": "pg_upkeep", "pg_upkeep.scheduler": "all"}
KEEPERS = {
    "default autovacuum": Keeper({"autovacuum": "on"}),
    "tuned autovacuum": Keeper(
        {
            "autovacuum": "on",
            "autovacuum_vacuum_scale_factor": 0.05,
            "autovacuum_vacuum_insert_scale_factor": 0.05,
            "autovacuum_analyze_scale_factor": 0.05,
            "autovacuum_naptime": "15s",
            "autovacuum_vacuum_cost_limit": 1000,
        }
    ),
    "scheduler = all": Keeper(ALL),
}


def chosen(run: Run) -> dict[str, Keeper]:
    """Those that --sides selects, and then ours again for each --side."""
    usual = {name: keeper for name, keeper in KEEPERS.items() if re.search(run.sides, name)}
    return usual | {name: Keeper(ALL, statement) for name, statement in run.added_sides.items()}
