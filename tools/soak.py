"""Go round the circles of XIDs and multixacts under load, with the scheduler and no autovacuum.

The IDs are used up at a fixed rate, whether or not the scheduler keeps up. The server crashes
again and again, and halfway its standby takes over. No database may reach the age at which the
server forces an autovacuum, and no committed change may be lost.
"""

import argparse
import contextlib
import random
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psycopg

from harness import burner
from harness.cluster import Cluster, Settings
from harness.installation import SUPPORTED_MAJORS, Installation, with_upkeep
from tools import results

CIRCLE = 2**32
ACCOUNTS = 2000
WRITERS = 3
STEP_SECONDS = 0.1

SETTINGS = {
    "shared_preload_libraries": "pg_upkeep",
    "pg_upkeep.scheduler": "all",
    "pg_upkeep.scheduler_naptime": "500ms",
    "autovacuum": "off",
    "log_autovacuum_min_duration": 0,
    "log_line_prefix": "%m %b: ",
    "checkpoint_timeout": "30s",
    "fsync": "off",
    "wal_keep_size": "1GB",
    "hot_standby": "off",  # It would take the skipped XIDs for running transactions.
}
SCHEMA = (
    *(f"CREATE EXTENSION {name}" for name in ("pg_upkeep", "amcheck", "pg_visibility")),
    "CREATE TABLE accounts (id int PRIMARY KEY, balance bigint, note text)",
    f"INSERT INTO accounts SELECT generate_series(1, {ACCOUNTS}), 0",
    "CREATE TABLE kinds AS SELECT generate_series(0, 2) AS id",
    "ALTER TABLE kinds ADD PRIMARY KEY (id)",
    """CREATE TABLE transfers (id bigserial, kind int REFERENCES kinds, source int, target int)
       PARTITION BY HASH (id)""",
    *(
        f"""CREATE TABLE transfers_{n} PARTITION OF transfers
            FOR VALUES WITH (MODULUS 4, REMAINDER {n})"""
        for n in range(4)
    ),
    "CREATE TABLE queue (id bigserial PRIMARY KEY, job text STORAGE EXTERNAL)",
    "CREATE TABLE untouched WITH (autovacuum_enabled = off) AS SELECT generate_series(1, 1000)",
    "CREATE DATABASE quiet",
)

# Sessions that lock the same kind at once make multixacts, which stay in its row.
TRANSFER = """
    INSERT INTO transfers (kind, source, target) VALUES ({source} % 3, {source}, {target});
    UPDATE accounts SET balance = balance - 1 WHERE id = {source};
    UPDATE accounts SET balance = balance + 1 WHERE id = {target};
    INSERT INTO queue (job) VALUES (repeat('j', {source} * 2));
    DELETE FROM queue WHERE id = (SELECT id FROM queue ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
"""
COUNT = "SELECT count(*) FROM transfers"
AGES = "SELECT max(age(datfrozenxid)), max(mxid_age(datminmxid)) FROM pg_database"
LIMITS = """SELECT current_setting('autovacuum_freeze_max_age')::int,
                   current_setting('autovacuum_multixact_freeze_max_age')::int"""
TABLES = "(SELECT oid FROM pg_class WHERE relkind IN ('r', 't') AND relpersistence = 'p') tables"
FAULTS = {
    "accounts disagree with the transfers": """
        SELECT count(*) FROM accounts
        LEFT JOIN (SELECT source AS id, count(*) AS paid FROM transfers GROUP BY 1) p USING (id)
        LEFT JOIN (SELECT target AS id, count(*) AS got FROM transfers GROUP BY 1) g USING (id)
        WHERE balance <> coalesce(got, 0) - coalesce(paid, 0)""",
    "accounts are missing": f"SELECT {ACCOUNTS} - count(*) FROM accounts",
    "untouched rows are missing": "SELECT 1000 - count(*) FROM untouched",
    "rows are damaged": f"SELECT count(*) FROM {TABLES}, verify_heapam(oid)",
    "rows are not frozen, though the map says so": f"""
        SELECT count(*) FROM {TABLES}, pg_check_frozen(oid)""",
    "jobs failed": "SELECT count(*) FROM upkeep.scheduler_history WHERE outcome = 'failed'",
}


class Failure(Exception):
    pass


@dataclass
class Soak:
    server: Cluster
    rate: float  # of each kind of ID, a second
    commits: int = 0
    greatest_ages: tuple[int, ...] = (0, 0)

    def write(self, stop: threading.Event) -> int:
        """Returns the number of commits. The temporary table is orphaned by the crash."""
        commits = 0
        with contextlib.suppress(psycopg.OperationalError):
            session = self.server.connect()
            session.run("CREATE TEMP TABLE scratch AS SELECT 1")
            while not stop.wait(0.01):
                source, target = sorted(random.sample(range(1, ACCOUNTS + 1), 2))
                session.run(TRANSFER.format(source=source, target=target))
                commits += 1
                if commits % 50 == 0:
                    session.run("TRUNCATE scratch")  # Nobody else could keep it young.
        return commits

    @contextlib.contextmanager
    def load_until_crash(self) -> Iterator[None]:
        stop = threading.Event()
        with ThreadPoolExecutor() as pool:
            writers = [pool.submit(self.write, stop) for _ in range(WRITERS)]
            try:
                session = self.server.connect()
                before = session.value(COUNT)
                session.wait_for(f"SELECT ({COUNT}) > {before + WRITERS}")
                yield
                self.check()
            finally:
                self.server.halt()
                stop.set()
        self.commits += sum(writer.result() for writer in writers)
        self.server.stop()

    def burn(self, ids: int) -> None:
        """Time that the machine loses to other work is not made up for by a longer jump."""
        session = self.server.connect()
        [limits] = session.rows(LIMITS)
        jump = max(round(self.rate * STEP_SECONDS), burner.SHORTEST_JUMP)
        for _ in range(-(-ids // jump)):
            time.sleep(STEP_SECONDS)
            session.run(f"SELECT burn_xids({jump})", f"SELECT burn_multixacts({jump})")
            [ages] = session.rows(AGES)
            self.greatest_ages = tuple(map(max, self.greatest_ages, ages))
            if any(age >= limit for age, limit in zip(ages, limits, strict=True)):
                raise Failure(f"the ages {ages} have reached one of the limits {limits}")

    def check(self) -> None:
        session = self.server.connect()
        if (missing := self.commits - session.value(COUNT)) > 0:
            raise Failure(f"{missing} transfers were lost")
        for fault, query in FAULTS.items():
            if count := session.value(query):
                raise Failure(f"{count} {fault}")
        session.run(
            "SELECT bt_index_check('accounts_pkey', true), bt_index_check('queue_pkey', true)"
        )


def check_log(server: Cluster) -> int:
    """Returns the number of the scheduler's vacuums."""
    lines = server.log().splitlines()
    for line in lines:
        if "autovacuum worker: " in line or "TRAP:" in line or "PANIC:" in line:
            raise Failure(f"the log says: {line}")
    return sum("pg_upkeep job: " in line and "vacuum of table" in line for line in lines)


def soak(
    installation: Installation, ids: int, rate: float, lives: int, settings: Settings
) -> dict[str, int]:
    """Each life of a server ends in a crash. The standby takes over for the second half."""
    with Cluster(installation) as primary, Cluster(installation) as standby:
        primary.initdb().configure(SETTINGS | dict(settings)).start()
        primary.connect().run(*SCHEMA, *burner.definitions(installation))
        standby.follow(primary).start(wait=False)
        primary.reload({"synchronous_standby_names": "*"})
        primary.connect().wait_for("SELECT sync_state = 'sync' FROM pg_stat_replication")

        run = Soak(primary, rate)
        for life in range(1, lives + 1):
            with run.load_until_crash():
                run.burn(ids // lives)
            print(f"crash {life} of {lives}: greatest ages {run.greatest_ages}", flush=True)
            if life == lives // 2:
                standby.run("pg_ctl", "promote", "-D", standby.data)
                standby.wait_until_ready()
                run.server = standby
            else:
                run.server.start()
        run.check()
        last_xid = run.server.connect().value("SELECT pg_current_xact_id()::text::int8")
        return {
            "last XID": last_xid,
            "greatest XID age": run.greatest_ages[0],
            "greatest multixact age": run.greatest_ages[1],
            "commits": run.commits,
            "vacuums by the scheduler": check_log(primary) + check_log(standby),
        }


def summary(figures: dict[str, int], crashes: int, rate: float) -> str:
    age = max(figures["greatest XID age"], figures["greatest multixact age"])
    return (
        f"The server used {figures['last XID']:,} XIDs, and multixacts alike, at up to {rate:g}"
        f" million a second. It crashed {crashes} times, once with a failover. The greatest age was"
        f" {age:,}, so no autovacuum was forced."
        f" None of {figures['commits']:,} commits was lost."
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pg", type=int, choices=SUPPORTED_MAJORS, default=max(SUPPORTED_MAJORS))
    parser.add_argument("--pg-config", type=Path, help="use what is installed in this server")
    parser.add_argument("--circles", type=float, default=2.1)
    parser.add_argument("--rate", type=float, default=6, help="millions of IDs a second")
    parser.add_argument("--crashes", type=int, default=20, help="one of them is the failover")
    parser.add_argument("--record", action="store_true", help="keep the result in docs/results")
    arguments = parser.parse_args()
    if arguments.crashes < 2 or arguments.circles <= 0 or not 1 <= arguments.rate <= 1000:
        parser.error("give at least 2 crashes, some circles, and a rate from 1 to 1000")

    given = arguments.pg_config
    installation = Installation(given) if given else with_upkeep(arguments.pg)
    try:
        ids, rate = round(arguments.circles * CIRCLE), arguments.rate * 1e6
        figures = soak(installation, ids, rate, arguments.crashes, {})
    except Failure as failure:
        print(f"Failed: {failure}", file=sys.stderr)
        passed, figures, verdict = False, {}, f"The soak stopped because {failure}."
    else:
        print(*(f"{name:26}{figure:16,}" for name, figure in figures.items()), sep="\n")
        print("No autovacuum was forced, and nothing was lost.")
        passed, verdict = True, summary(figures, arguments.crashes, arguments.rate)
    if arguments.record:
        name, server = f"soak-{installation.major}", results.describe(installation)
        given_figures = {"crashes": arguments.crashes, "IDs a second": round(rate)}
        results.write(name, [server], passed, verdict, given_figures | figures)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
