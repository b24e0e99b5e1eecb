"""One VACUUM of a distributed table, on a coordinator and two workers that share this machine.

It needs a server that has Citus: `make bench ARGS="citus --pg-config ..."`.
"""

import contextlib
import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from bench import cpu
from bench.measure import Run, Sample, Side, progress
from bench.template import LOAD_SETTINGS, Template
from bench.vacuuming import SSD_FLUSH_MS, TUNED_SERVER
from harness import citus, machine, workloads
from harness.cluster import Cluster, Settings
from harness.session import Notice, Session

RUNS_ONLY_WHEN_NAMED = True

NODES = 3
SHARDS = 8
MEGABYTES = 400
WAL_PER_MEGABYTE = 1.6 * 2**20

# The server's own files are read too. More than this means that the cache was lost.
TOLERATED_READ_KILOBYTES = 32 * 1024

# Citus hands on the shards' reports only as debug messages.
HEAR_SHARDS = ("SET client_min_messages = debug1", "SET citus.worker_min_messages = debug1")
WAL_POSITION = "SELECT (pg_current_wal_insert_lsn() - '0/0')::float8"


def load(templates: Sequence[Template], megabytes: float) -> None:
    """Citus knows a node by its socket, so the data is made where the timed runs will be."""
    create, *fill = workloads.ring(megabytes).setup
    nodes = [template.work.copy_from(template.origin) for template in templates]
    for node in nodes:
        node.configure({"shared_preload_libraries": "citus"} | LOAD_SETTINGS)
    citus.join(nodes)
    distribute = f"SELECT create_distributed_table('t', 'id', shard_count => {SHARDS})"
    nodes[0].connect().run(create, distribute, *fill)
    for template, node in zip(templates, nodes, strict=True):
        node.stop()
        kept = (node.data / "postgresql.conf").read_text().splitlines(keepends=True)
        lines = [line for line in kept if line.partition(" ")[0] not in LOAD_SETTINGS]
        (node.data / "postgresql.conf").write_text("".join(lines))
        template.source.copy_from(node.data)
        template.load([])


class Work(NamedTuple):
    shards: int
    shards_by_engine: int
    removed_rows: int
    live_rows: int


def observe(session: Session, notices: Sequence[Notice]) -> Work:
    """The shards' messages come mixed, so each must speak for itself."""
    texts = [notice.text for notice in notices if (notice.detail or "").startswith("from ")]
    reports = [text for text in texts if text.startswith('finished vacuuming "postgres.public.')]
    return Work(
        len(reports),
        sum(text.startswith("pg_upkeep: workers:") for text in texts),
        sum(int(rows) for rows in re.findall(r"tuples: (\d+) removed", "\n".join(reports))),
        session.value("SELECT count(*) FROM t"),
    )


def timed_vacuum(nodes: Sequence[Cluster], options: str, engine: bool, rows: int) -> Sample:
    watchers = [node.connect() for node in nodes]
    session = nodes[0].connect()
    session.run(*HEAR_SHARDS)

    def totals() -> tuple[float, float, int]:
        wal = sum(watcher.value(WAL_POSITION) for watcher in watchers)
        return sum(map(cpu.of_server, nodes)), wal, machine.kilobytes_read_from_disk()

    before, started = totals(), time.perf_counter()
    notices = list(session.run(f"VACUUM (VERBOSE, FREEZE, PROCESS_TOAST false{options}) t"))
    seconds, after = time.perf_counter() - started, totals()

    # The workload updates a tenth of the rows, and deletes three tenths.
    expected = Work(SHARDS, SHARDS if engine else 0, rows * 4 // 10, rows * 7 // 10)
    if (found := observe(session, notices)) != expected:
        raise RuntimeError(f"the vacuum ended with {found}, not with {expected}")
    return {
        "seconds": seconds,
        "cpu_seconds": after[0] - before[0],
        "wal_mb": (after[1] - before[1]) / 2**20,
        "disturbed": after[2] - before[2] > TOLERATED_READ_KILOBYTES,
    }


def make_side(
    templates: Sequence[Template], megabytes: float, settings: Settings, engine: bool, options: str
) -> Side:
    libraries = {"shared_preload_libraries": "citus,pg_upkeep" if engine else "citus"}
    wal_bytes = [0] + [round(megabytes * WAL_PER_MEGABYTE / (NODES - 1))] * (NODES - 1)

    def side() -> Sample:
        with contextlib.ExitStack() as stack:
            nodes = [
                stack.enter_context(template.running({**settings, **libraries}, wal, SSD_FLUSH_MS))
                for template, wal in zip(templates, wal_bytes, strict=True)
            ]
            return timed_vacuum(nodes, options, engine, workloads.ring_rows(megabytes))

    return side


def run(run: Run) -> None:
    if not run.installation.has_extension("citus"):
        raise SystemExit("This server does not have Citus. Name one that does with --pg-config.")
    megabytes = MEGABYTES * run.scale
    cases: dict[str, tuple[Settings, str]] = {
        "default": ({}, ""),
        "tuned": (TUNED_SERVER, ", BUFFER_USAGE_LIMIT 0"),
    }
    with contextlib.ExitStack() as stack:
        templates = [stack.enter_context(Template(run.installation)) for _ in range(NODES)]
        progress("preparing the data")
        load(templates, megabytes)
        for name, (settings, stock_options) in cases.items():
            sides = {
                name: make_side(templates, megabytes, settings, False, stock_options),
                "pg_upkeep": make_side(templates, megabytes, settings, True, ""),
            }
            run.compare(f"distributed, {name}", sides)
