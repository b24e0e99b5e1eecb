"""Four kinds of table, the transactions that change them, and the check of what those left."""

import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from bench import outcome
from harness import libraries
from harness.cluster import Cluster, as_server_user, give_to_server
from harness.session import Session

CLIENTS = 8
EVENTS_AT_ONCE, JOBS_AT_ONCE, SMALL_ROWS_AT_ONCE = 20, 5, 10
QUEUED_JOBS, SMALL_ROWS = 1000, 100

# Transactions a second, at scale 1.
RATES = {"events": 150, "queue": 150, "orders": 300, "small": 50}

# The group of each relation: one of the names above, or "catalogs".
GROUPS = """
    SELECT relation.oid, pg_relation_filenode(relation.oid) AS file, relkind,
           CASE WHEN relnamespace = 'public'::regnamespace
                THEN split_part(relname, '_', 1) ELSE 'catalogs' END AS name
    FROM pg_class relation WHERE pg_relation_filenode(relation.oid) IS NOT NULL
"""


class Transaction(NamedTuple):
    kind: str
    ended: float  # in seconds since 1970
    milliseconds: float  # from when it should have begun


def procedure(name: str, body: str) -> str:
    """It takes its XID first, so that all its WAL bears one, also that for hints and pruning."""
    return f"""CREATE PROCEDURE change_{name}(draw float8) LANGUAGE plpgsql
               AS $$ BEGIN PERFORM pg_current_xact_id(); {body}; END $$"""


@dataclass(frozen=True)
class Load:
    scale: float

    @property
    def orders(self) -> int:
        return max(round(200_000 * self.scale), 100)

    @property
    def small_tables(self) -> int:
        return max(round(2000 * self.scale), 1)

    @property
    def rate(self) -> float:
        return sum(RATES.values()) * self.scale

    def _tables(self) -> list[str]:
        text = "text STORAGE PLAIN"  # No TOAST tables, which would stay empty.
        return [
            "SELECT setseed(0)",
            f"CREATE TABLE events (id bigserial PRIMARY KEY, at timestamptz, note {text})",
            f"CREATE TABLE queue (id bigserial PRIMARY KEY, job {text})",
            f"""INSERT INTO queue (job)
                SELECT repeat('j', 170) FROM generate_series(1, {QUEUED_JOBS})""",
            f"""CREATE TABLE orders (id bigint, reference uuid, customer int, state int,
                                     created timestamptz, email {text}, note {text})""",
            f"""INSERT INTO orders
                SELECT g, md5(g::text)::uuid, random(1, {self.orders // 50}), 0,
                       timestamptz '2025-01-01 00:00+00' + g * interval '10 s',
                       'user' || random(1000000, 9999999) || '@example.com', repeat('x', 36)
                FROM generate_series(1, {self.orders}) g""",
            "ALTER TABLE orders ADD PRIMARY KEY (id)",
            *(
                f"CREATE INDEX ON orders ({keys})"
                for keys in ("reference", "customer", "state, created", "email")
            ),
            *(
                f"""CREATE TABLE small_{n} (id int PRIMARY KEY, version int, note {text});
                    INSERT INTO small_{n}
                    SELECT generate_series(0, {SMALL_ROWS - 1}), 0, repeat('s', 30)"""
                for n in range(self.small_tables)
            ),
        ]

    def _procedures(self) -> list[str]:
        bodies = {
            "events": f"""INSERT INTO events (at, note)
                SELECT now(), repeat('e', 90) FROM generate_series(1, {EVENTS_AT_ONCE})""",
            "queue": f"""INSERT INTO queue (job)
                SELECT repeat('j', 170) FROM generate_series(1, {JOBS_AT_ONCE});
                DELETE FROM queue WHERE id = ANY (ARRAY(
                    SELECT id FROM queue ORDER BY id LIMIT {JOBS_AT_ONCE}
                    FOR UPDATE SKIP LOCKED))""",
            "orders": f"""UPDATE orders SET state = state + 1
                WHERE id = {self.orders} - floor({self.orders} * draw ^ 3)::int8""",
            "small": f"""EXECUTE format(
                'UPDATE small_%s SET version = version + 1 WHERE id / {SMALL_ROWS_AT_ONCE} = %s',
                floor(draw * {self.small_tables}),
                floor(draw * 1e9)::int % {SMALL_ROWS // SMALL_ROWS_AT_ONCE})""",
        }
        return [procedure(name, body) for name, body in bodies.items()]

    def setup(self) -> list[str]:
        return [*self._tables(), *self._procedures()]

    def start(self, server: Cluster, seconds: int) -> subprocess.Popen[str]:
        """Run pgbench at a fixed rate. Each of its sessions logs its usage as it ends."""
        scripts = []
        for name, rate in RATES.items():
            script = server.directory / f"{name}.sql"
            script.write_text(
                f"\\set draw random(0, 999999999) / 1e9\nCALL change_{name}(:draw::float8)\n"
            )
            scripts.append(f"--file={give_to_server(script)}@{rate}")
        usage = libraries.build(server.installation, "harness/probe/session_usage", "session_usage")
        options = f"-n -Mprepared -c{CLIENTS} -R{self.rate} -T{seconds} --random-seed=1 --log"
        return subprocess.Popen(
            [str(server.installation.bindir / "pgbench"), *options.split(), *scripts],
            cwd=server.directory,
            env=server.environment | {"PGOPTIONS": f"-c session_preload_libraries={usage}"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            **as_server_user(),
        )

    def check(self, session: Session, transactions: list[Transaction]) -> None:
        """Every transaction that pgbench logged has left its mark, and every index agrees."""
        counts = Counter(transaction.kind for transaction in transactions)
        versions = (
            session.value(f"SELECT sum(version) FROM small_{n}") for n in range(self.small_tables)
        )
        events = counts["events"] * EVENTS_AT_ONCE
        rows = events + QUEUED_JOBS + self.orders + SMALL_ROWS * self.small_tables
        for subject, found, expected in (
            ("events", session.value("SELECT count(*) FROM events"), events),
            ("queued jobs", session.value("SELECT count(*) FROM queue"), QUEUED_JOBS),
            (
                "jobs in all",
                session.value("SELECT max(id) FROM queue"),
                QUEUED_JOBS + counts["queue"] * JOBS_AT_ONCE,
            ),
            ("changes of orders", session.value("SELECT sum(state) FROM orders"), counts["orders"]),
            ("changes of small tables", sum(versions), counts["small"] * SMALL_ROWS_AT_ONCE),
            ("rows", outcome.live_rows(session), rows),
        ):
            if found != expected:
                raise RuntimeError(f"there are {found} {subject}, not {expected}")


def finish(server: Cluster, pgbench: subprocess.Popen[str]) -> list[Transaction]:
    """Wait for the load to end, and read its log."""
    _, complaints = pgbench.communicate()
    if pgbench.returncode != 0:
        raise RuntimeError(f"pgbench failed:\n{complaints}")
    log = server.directory / f"pgbench_log.{pgbench.pid}"
    lines = [line.split() for line in log.read_text().splitlines()]
    log.unlink()
    kinds = list(RATES)
    return [
        Transaction(kinds[int(script)], int(second) + int(micro) / 1e6, int(took) / 1000)
        for _, _, took, script, second, micro, *_ in lines
    ]


def usage(log: str) -> tuple[int, int]:
    """The pages that the load's sessions dirtied, and their bytes of WAL, by the server's log."""
    found = re.findall(r"session usage: (\d+) pages dirtied, (\d+) bytes", log)
    if len(found) < CLIENTS:
        raise RuntimeError(f"only {len(found)} of pgbench's sessions logged their usage")
    return sum(int(pages) for pages, _ in found), sum(int(wal) for _, wal in found)
