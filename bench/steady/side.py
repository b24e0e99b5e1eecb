"""One side's run: the load, the closing vacuum, the checks, and then the figures."""

import itertools
import statistics
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from bench import cpu
from bench.keepers import Keeper, dismiss
from bench.steady import ledger, load
from bench.steady.ledger import LOAD, MAINTENANCE, Entry
from bench.template import Template
from bench.vacuuming import SSD_FLUSH_MS
from harness import burner
from harness.cluster import Cluster
from harness.session import Session

MEGABYTE = 2**20
LOOKS_PER_SECOND = 4
POINTS_IN_CHARTS = 120
EXPECTED_WAL_PER_SECOND = 5 * MEGABYTE

# Two and a half times the default freeze age. A run of under two minutes burns fewer.
XIDS, FASTEST_BURN_SECONDS = 500_000_000, 120

LOOK = """
    SELECT pg_current_wal_insert_lsn()::text, pg_total_relation_size('queue'),
           pg_total_relation_size('orders'), (SELECT max(age(datfrozenxid)) FROM pg_database)
"""
SIZES = f"""SELECT name, sum(pg_total_relation_size(oid))::int8 FROM ({load.GROUPS}) g
            WHERE relkind = 'r' GROUP BY name"""
PAGE_TRAFFIC = """
    SELECT sum(writes)::int8, sum(reads)::int8,
           sum(hits + reads) FILTER (WHERE backend_type = 'autovacuum worker')::int8
    FROM pg_stat_io WHERE object = 'relation'
"""
UNFROZEN = """
    SELECT string_agg(relname, ', ') FROM pg_class
    WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
      AND age(relfrozenxid) > age(%s::xid8::xid)
"""


class Look(NamedTuple):
    time: float
    lsn: str
    queue_bytes: int
    orders_bytes: int
    age: int


def checkpoint_seconds(seconds: int) -> int:
    """Ten checkpoints, and an end midway to the next, within the server's least and its default."""
    return min(max(round(seconds / 10.5), 30), 300)


def prepare(template: Template, scale: float) -> None:
    template.load(
        [
            *(f"CREATE EXTENSION {name}" for name in ("pg_upkeep", "pg_walinspect")),
            *burner.definitions(template.source.installation),
            *load.Load(scale).setup(),
            "SELECT pg_stat_force_next_flush()",
            "VACUUM (FREEZE, ANALYZE)",
            "SELECT pg_stat_force_next_flush()",
            "VACUUM (FREEZE)",  # Of what the analyses wrote.
        ]
    )


def look(session: Session) -> Look:
    return Look(time.time(), *session.rows(LOOK)[0])


def p99(transactions: Sequence[load.Transaction]) -> float:
    latencies = sorted(transaction.milliseconds for transaction in transactions)
    return latencies[len(latencies) * 99 // 100] if latencies else 0


def megabytes(size: float) -> float:
    return round(size / MEGABYTE, 3)


class Side:
    def __init__(self, server: Cluster, keeper: Keeper, scale: float, seconds: int) -> None:
        self.server, self.keeper, self.seconds = server, keeper, seconds
        self.load = load.Load(scale)
        self.session = server.connect()
        self.looks: list[Look] = []
        self.figures: dict[str, float] = {}
        self.earlier_log = len(server.log())

    def begin(self) -> None:
        self.keeper.take_charge(self.server)
        self.first_sizes = dict(self.session.rows(SIZES))
        self.session.run("SELECT pg_stat_force_next_flush()", "SELECT pg_stat_reset_shared()")

    def run_load(self) -> None:
        """This process only wakes a few times a second, to look and to burn XIDs."""
        session = self.session
        xids_per_second = XIDS / max(self.seconds, FASTEST_BURN_SECONDS)
        first_xid = xid = int(session.value("SELECT pg_current_xact_id()::text"))
        cpu_before = cpu.of_server(self.server)
        self.looks.append(look(session))
        pgbench = self.load.start(self.server, self.seconds)
        try:
            while pgbench.poll() is None:
                time.sleep(1 / LOOKS_PER_SECOND)
                due = first_xid + xids_per_second * (time.time() - self.looks[0].time)
                if due - xid >= burner.SHORTEST_JUMP:
                    xid = session.value("SELECT burn_xids(%s::int)", int(due - xid))
                self.looks.append(look(session))
        finally:
            pgbench.kill()
        self.transactions = load.finish(self.server, pgbench)
        self.last_sizes = dict(session.rows(SIZES))
        self.figures["xids_millions"] = round((xid - first_xid) / 1e6)
        self.figures["server_cpu_seconds"] = round(cpu.of_server(self.server) - cpu_before, 1)

    def close(self) -> None:
        """Do all that was left undone, and have every dirty page written."""
        session, started = self.session, time.perf_counter()
        self.closing_xid = session.value("SELECT pg_snapshot_xmin(pg_current_snapshot())::text")
        session.run("VACUUM (FREEZE)")
        self.figures["closing_seconds"] = round(time.perf_counter() - started, 2)
        self.closed = look(session)
        [(timed, requested)] = session.rows(
            "SELECT num_timed, num_requested FROM pg_stat_checkpointer"
        )
        if requested or timed < self.seconds // checkpoint_seconds(self.seconds) - 1:
            raise RuntimeError(f"there were {timed} timed checkpoints and {requested} others")
        self.figures["checkpoints"] = timed
        dismiss(self.server)
        self.session = self.server.connect()

    def count_pages(self) -> None:
        """Each page that goes from clean to dirty is written once, by whichever process."""
        [(writes, reads, autovacuum_pages)] = self.session.rows(PAGE_TRAFFIC)
        dirtied_by_load, self.wal_by_sessions = load.usage(self.server.log()[self.earlier_log :])
        self.figures |= {
            "cluster_page_writes": writes,
            "maintenance_page_writes": writes - dirtied_by_load,
            "cluster_page_reads": reads,
            "autovacuum_page_visits": autovacuum_pages,
        }

    def check(self) -> None:
        self.load.check(self.session, self.transactions)
        if unfrozen := self.session.value(UNFROZEN, self.closing_xid):
            raise RuntimeError(f"the closing vacuum did not freeze {unfrozen}")

    def read_wal(self, marks: Sequence[Look]) -> list[Counter[Entry]]:
        """A ledger for each stretch between the marks, and a last one for the closing vacuum."""
        groups = ledger.groups_by_file(self.session)
        stretches = itertools.pairwise(mark.lsn for mark in [*marks, self.closed])
        return [ledger.read(self.session, groups, *stretch) for stretch in stretches]

    def count_wal(self, whole: Counter[Entry], closing: Counter[Entry]) -> None:
        cluster = self.session.value(
            "SELECT (%s::pg_lsn - %s::pg_lsn)::int8", self.closed.lsn, self.looks[0].lsn
        )
        # The rest is the padding of records and the headers of pages.
        if not 0.93 * cluster <= whole.total() <= cluster:
            raise RuntimeError(f"the records make up {whole.total()} of {cluster} bytes of WAL")
        # The load's sessions also set hints in the catalogs, after maintenance has written there.
        by_load = ledger.total(whole, writer=LOAD)
        slack = ledger.total(whole, group="catalogs")
        if not 0.99 * by_load <= self.wal_by_sessions <= by_load + slack:
            raise RuntimeError(f"the load wrote {self.wal_by_sessions} bytes, not {by_load}")
        sizes = {
            "freezing_wal_mb": ledger.total(whole, writer=MAINTENANCE, group="events"),
            "maintenance_wal_mb": ledger.total(whole, writer=MAINTENANCE),
            "closing_wal_mb": ledger.total(closing, writer=MAINTENANCE),
            "load_wal_mb": by_load,
            "load_images_mb": ledger.total(whole, writer=LOAD, is_image=True),
            "cluster_wal_mb": cluster,
        }
        self.figures |= {name: megabytes(size) for name, size in sizes.items()}

    def count_the_rest(self) -> dict[str, float]:
        """Returns the growth of each group of tables. Only that of events has gained rows."""
        growth = {name: size - self.first_sizes[name] for name, size in self.last_sizes.items()}
        ends = [transaction.ended for transaction in self.transactions]
        self.figures |= {
            "bloat_mb": megabytes(sum(growth.values()) - growth["events"]),
            "queue_peak_mb": megabytes(max(each.queue_bytes for each in self.looks)),
            "greatest_age_millions": round(max(each.age for each in self.looks) / 1e6),
            "transactions_per_second": round(len(ends) / (max(ends) - min(ends)), 1),
            "median_ms": statistics.median_low(each.milliseconds for each in self.transactions),
            "p99_ms": p99(self.transactions),
        }
        return {name: megabytes(size) for name, size in growth.items()}

    def series(
        self, marks: Sequence[Look], ledgers: Sequence[Counter[Entry]]
    ) -> dict[str, list[float]]:
        """A point for each stretch. Those of WAL are running totals, and end after the closing."""

        def running(**wanted: object) -> list[float]:
            sizes = (ledger.total(each, **wanted) for each in ledgers)
            return [megabytes(size) for size in itertools.accumulate(sizes)]

        spans = [(first.time, last.time) for first, last in itertools.pairwise(marks)]
        ended = [[t for t in self.transactions if a < t.ended <= b] for a, b in spans]
        looks = [[each for each in self.looks if a < each.time <= b] for a, b in spans]
        return {
            "seconds": [round(end - marks[0].time, 1) for _, end in spans],
            "freezing_wal_mb": running(writer=MAINTENANCE, group="events"),
            "maintenance_wal_mb": running(writer=MAINTENANCE),
            "cluster_wal_mb": running(),
            "queue_mb": [megabytes(max(each.queue_bytes for each in some)) for some in looks],
            "orders_mb": [megabytes(mark.orders_bytes) for mark in marks[1:]],
            "age_millions": [round(max(each.age for each in some) / 1e6, 1) for some in looks],
            "transactions_per_second": [
                round(len(some) / (b - a)) for some, (a, b) in zip(ended, spans, strict=True)
            ],
            "p99_ms": [p99(some) for some in ended],
        }

    def results(self) -> dict[str, Any]:
        stride = max(len(self.looks) // POINTS_IN_CHARTS, LOOKS_PER_SECOND)
        marks = [self.looks[0], *self.looks[stride:-stride:stride], self.looks[-1]]
        ledgers = self.read_wal(marks)
        whole = sum(ledgers, Counter[Entry]())
        self.count_wal(whole, ledgers[-1])
        growth = self.count_the_rest()
        records = {
            ", ".join(entry[:3]) + (", images" if entry.is_image else ""): megabytes(size)
            for entry, size in whole.most_common()
        }
        return {
            "figures": self.figures,
            "growth_mb": growth,
            "wal_mb": {name: size for name, size in records.items() if size},
            "series": self.series(marks, ledgers),
        }


def run_side(template: Template, keeper: Keeper, scale: float, seconds: int) -> dict[str, Any]:
    settings = {
        "checkpoint_timeout": f"{checkpoint_seconds(seconds)}s",
        "max_wal_size": "1TB",  # Only time sets off a checkpoint.
        "wal_keep_size": "1TB",
        **keeper.settings,
    }
    wal_bytes = int(EXPECTED_WAL_PER_SECOND * scale * seconds)
    with template.running(settings, wal_bytes, SSD_FLUSH_MS) as server:
        side = Side(server, keeper, scale, seconds)
        side.begin()
        side.run_load()
        side.close()
        side.count_pages()
        side.check()
        return side.results()
