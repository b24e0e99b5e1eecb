"""One background vacuum of orders, by autovacuum at its fastest or by the scheduler."""

import re
from collections import Counter
from functools import partial
from typing import NamedTuple

from bench import cpu, outcome
from bench.keepers import ALL
from bench.measure import Run, Sample
from bench.suites.vacuum_tables import ORDERS_ROWS, tuned
from bench.template import Template
from bench.vacuuming import Conditions
from harness import machine, workloads
from harness.cluster import Settings
from harness.session import wait_for
from harness.verbose import figures_of_report

# The table is due for a vacuum, and for no analysis.
DUE = {
    "autovacuum_vacuum_scale_factor": 0.01,
    "autovacuum_analyze_scale_factor": 100,
    "log_autovacuum_min_duration": 0,
}
UNBRAKED = {
    "autovacuum": "on",
    "autovacuum_naptime": "1s",
    "autovacuum_vacuum_cost_delay": 0,
    "vacuum_buffer_usage_limit": 0,
}

# In the log, a tab begins each further line of a message. The engine adds a message of its own.
MORE_LINES = r".*(?:\n\t.*)*"
REPORT = rf'automatic [a-z ]*vacuum of table "postgres.public.t"{MORE_LINES}elapsed: (\S+) s\n'
OWN_REPORT = rf".*pg_upkeep: workers{MORE_LINES}\n"
STOCK_WORKERS = re.compile(r"parallel workers: index vacuum: \d+ planned, [1-9]\d* launched")


class Keeper(NamedTuple):
    settings: Settings
    is_engine: bool = False
    has_workers: bool = True


def keepers(major: int) -> dict[str, Keeper]:
    parallel = Keeper(UNBRAKED | {"autovacuum_max_parallel_workers": 2})
    return {
        "autovacuum": Keeper(UNBRAKED, has_workers=False),
        **({"parallel autovacuum": parallel} if major >= 19 else {}),
        "scheduler = all": Keeper(ALL, is_engine=True),
    }


def background_vacuum(conditions: Conditions, keeper: Keeper) -> Sample:
    """The seconds are those that the server logs, so they leave out the wait for the first look."""
    library = {"shared_preload_libraries": "pg_upkeep" if keeper.is_engine else ""}
    awaited = re.compile(REPORT + OWN_REPORT * keeper.is_engine)
    with conditions.having(DUE | library).running() as (server, expected):
        session, logged = server.connect(), len(server.log())
        start = session.value("SELECT pg_current_wal_insert_lsn()::text")
        cpu_before, read_before = cpu.of_server(server), machine.kilobytes_read_from_disk()
        server.reload(keeper.settings)
        report = wait_for(lambda: awaited.search(server.log(), logged), "the vacuum", 600)
        cpu_seconds = cpu.of_server(server) - cpu_before
        from_disk = machine.kilobytes_read_from_disk() - read_before
        wal = session.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", start)

        figures = Counter(figures_of_report(report[0]))
        if bool(figures["launched"] or STOCK_WORKERS.search(report[0])) != keeper.has_workers:
            raise RuntimeError(f"the wrong processes vacuumed the table:\n{report[0]}")
        outcome.check(session, figures, expected)
    return {
        "seconds": float(report[1]),
        "cpu_seconds": cpu_seconds,
        "wal_mb": float(wal) / 2**20,
        "disturbed": from_disk > 4096 + figures["reads"] * 8 / 20,
    }


def run(run: Run) -> None:
    with Template(run.installation, store=run.keep) as template:
        conditions = tuned(Conditions(template, workloads.orders(round(ORDERS_ROWS * run.scale))))
        everyone = keepers(run.installation.major).items()
        sides = {name: partial(background_vacuum, conditions, each) for name, each in everyone}
        run.compare("orders", sides)
