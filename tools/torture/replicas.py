"""Three copies of the primary. None loads the extension, but for some standbys after a failover."""

import contextlib
from collections import Counter

import psycopg

from harness.cluster import Cluster, give_to_server
from harness.session import Session, wait_for
from tools.torture.model import Model, Violation, read_ledger
from tools.torture.node import Node
from tools.torture.oracles import check_scan, check_tables
from tools.torture.schema import BOOKKEEPING

FLUSH = "SELECT pg_logical_emit_message(false, 'flush', '', true)::text"
MAKE_SLOT = """SELECT count(pg_create_physical_replication_slot('standby', true))
    WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = 'standby')"""


class Standby:
    def __init__(self, node: Node, primary: Cluster, with_extension: bool) -> None:
        """The node is a copy of the primary, whose slot has the WAL since."""
        self.node, self.conditions = node, node.conditions
        self.cluster = cluster = node.configure(with_extension)
        self.session: Session | None = None
        (cluster.data / "standby.signal").touch()
        give_to_server(cluster.data / "standby.signal")
        settings = {
            "primary_conninfo": f"host={primary.directory} user=postgres",
            "primary_slot_name": "standby",
            "hot_standby_feedback": self.conditions.standby_feedback,
            "wal_receiver_status_interval": "1s",
            "max_standby_streaming_delay": "20ms",
        }
        cluster.configure(settings).start()

    def ask(self, query: str, *parameters: object) -> object:
        """Replay may cancel even the shortest query."""

        def attempt() -> list[tuple[object, ...]]:
            if not self.cluster.running():
                raise Violation("the standby has stopped")
            try:
                self.session = self.session or self.cluster.connect()
                return self.session.rows(query, *parameters)
            except psycopg.OperationalError:
                if self.session is not None:
                    self.session.close()
                self.session = None
                return []

        return wait_for(attempt, query)[0][0]

    def catch_up(self, primary: Session) -> None:
        end = primary.value(FLUSH)
        wait_for(lambda: self.ask("SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", end), "replay")

    def make_restartpoint(self) -> None:
        with contextlib.suppress(psycopg.OperationalError), self.cluster.connect() as session:
            session.run("CHECKPOINT")

    def keep_wal_for_a_follower(self) -> None:
        self.ask(MAKE_SLOT)

    def promote(self) -> None:
        self.cluster.run("pg_ctl", "promote", "--no-wait", "-D", self.cluster.data)
        wait_for(lambda: self.ask("SELECT NOT pg_is_in_recovery()"), "the promotion")

    def pause(self, primary: Session) -> bool:
        """Background vacuums go on, and would change pages under the checks.

        Returns False if that caught one with the lock for truncation.
        """
        self.ask("SELECT pg_wal_replay_resume()")
        self.catch_up(primary)
        self.ask("SELECT pg_wal_replay_pause()")
        wait_for(lambda: self.ask("SELECT pg_get_wal_replay_pause_state() = 'paused'"), "a pause")
        return not self.ask("SELECT count(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock'")

    def check(self, primary: Session, model: Model) -> Counter[str]:
        wait_for(lambda: self.pause(primary), "a pause without locks")
        with self.cluster.connect() as session:
            if read_ledger(session) != model.committed():
                raise Violation(
                    f"the standby is at {read_ledger(session)}, not {model.committed()}"
                )
            tally = check_tables(session, model, model.logged_tables)
        self.ask("SELECT pg_wal_replay_resume()")
        tally["oracle: standby, all tables"] += 1
        tally["oracle: standby, with wal_consistency_checking"] += self.conditions.checks_wal
        return tally


class Subscriber:
    def __init__(self, cluster: Cluster, primary: Cluster, model: Model) -> None:
        """The primary's tables are still empty."""
        self.cluster = cluster.start()
        self.tables = [table for table in model.logged_tables if table.keyed]
        published = ", ".join(f"{table.name} (id, v, k)" for table in self.tables)
        with primary.connect() as session:
            session.run(
                f"""CREATE PUBLICATION everything FOR TABLE ledger, {published}
                    WITH (publish_via_partition_root)"""
            )
        self.session = cluster.connect()
        self.session.run(BOOKKEEPING, *(line for table in self.tables for line in table.creation()))
        self.follow(primary, model)

    def follow(self, primary: Cluster, model: Model) -> None:
        """Start from the model's rows, while nobody writes."""
        serials = model.committed()
        for table in self.tables:
            self.session.run(f"TRUNCATE {table.name}")
            if rows := model.rows(table, serials):
                self.session.run(f"INSERT INTO {table.name} VALUES {str(rows)[1:-1]}")
        self.session.run(
            f"UPDATE ledger SET serial = (ARRAY{serials})[writer + 1]",
            f"""CREATE SUBSCRIPTION everything CONNECTION 'host={primary.directory} user=postgres'
                PUBLICATION everything WITH (copy_data = false, streaming = off)""",
        )

    def leave(self, model: Model) -> Counter[str]:
        """Its slot has died with the primary. It may be ahead of the standby, or behind."""
        self.session.run(
            "ALTER SUBSCRIPTION everything DISABLE",
            "ALTER SUBSCRIPTION everything SET (slot_name = NONE)",
            "DROP SUBSCRIPTION everything",
        )
        return self.compare(model, read_ledger(self.session))

    def check(self, model: Model) -> Counter[str]:
        serials = model.committed()
        wait_for(lambda: read_ledger(self.session) == serials, "the subscriber")
        return self.compare(model, serials)

    def compare(self, model: Model, serials: list[int]) -> Counter[str]:
        self.session.run("BEGIN")
        for table in self.tables:
            check_scan(self.session, table.sequential_scan(), model.rows(table, serials))
        self.session.run("COMMIT")
        return Counter(["oracle: logical subscriber"])


class Backup:
    def __init__(self, cluster: Cluster) -> None:
        """The cluster is a copy of the primary from before its start."""
        self.cluster = cluster
        self.archive = archive = cluster.directory / "archive"
        archive.mkdir()
        give_to_server(archive)
        self.archiving = {
            "archive_mode": "on",
            "archive_command": f"cp %p {archive}/%f.part && mv {archive}/%f.part {archive}/%f",
        }
        self.points = 0
        self.earliest: list[int] = []
        self.latest: list[int] = []

    def mark(self, primary: Session, model: Model) -> None:
        """Make this moment the target of the restore."""
        earliest = model.committed()
        primary.run(f"SELECT pg_create_restore_point('point {self.points + 1}')", FLUSH)
        self.points += 1
        self.earliest, self.latest = earliest, [history.last_issued for history in model.histories]

    def restore(self, primary: Session) -> Session:
        last = primary.value("SELECT pg_walfile_name(pg_switch_wal() - 1)")
        wait_for((self.archive / last).exists, "the archiver")
        program = self.cluster.installation.bindir / "pg_upkeep"
        settings = {
            "restore_command": f'{program} restore-wal %f %p "cp {self.archive}/%%f %%p"',
            "recovery_target_name": f"point {self.points}",
            "recovery_target_action": "promote",
            "hot_standby": "off",
        }
        (self.cluster.data / "recovery.signal").touch()
        give_to_server(self.cluster.data / "recovery.signal")
        return self.cluster.configure(settings).start().connect()

    def check(self, primary: Session, model: Model) -> Counter[str]:
        session = self.restore(primary)
        for (name,) in session.rows("SELECT gid FROM pg_prepared_xacts"):
            session.run(f"ROLLBACK PREPARED '{name}'")
        bounds = list(zip(self.earliest, read_ledger(session), self.latest, strict=True))
        if not all(earliest <= serial <= latest for earliest, serial, latest in bounds):
            raise Violation(f"the restore missed its target: {bounds}")
        tally = check_tables(session, model, model.logged_tables)
        return tally + Counter(["oracle: point-in-time restore"])
