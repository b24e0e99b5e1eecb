"""A thread of the workload. It takes a step for each vacuum, so a run's cost is in its counts."""

import threading
from collections import Counter
from random import Random

import psycopg

from harness.cluster import Cluster
from harness.session import Session
from tools.torture.model import Model

# A statement that takes this long hangs, which is a failure.
PATIENCE = "SET statement_timeout = '120s'"

DEADLOCK, LOCK_TIMEOUT, DISK_FULL, CRASH = "40P01", "55P03", "53100", "57P02"


def is_disconnection(error: psycopg.Error) -> bool:
    """Whether the server had a right to go away is judged by its log."""
    return isinstance(error, psycopg.OperationalError) and error.sqlstate in (None, CRASH, "57P03")


class Actor(threading.Thread):
    """Lives until it is stopped, or the server goes away."""

    setup: tuple[str, ...] = ()
    harmless: tuple[str, ...] = (DEADLOCK, LOCK_TIMEOUT, DISK_FULL)
    session: Session

    def __init__(self, cluster: Cluster, model: Model, chance: Random) -> None:
        super().__init__(daemon=True)
        self.cluster, self.model = cluster, model
        self.chance = Random(chance.random())
        self.tally: Counter[str] = Counter()
        self.failure: Exception | None = None
        self.idle = threading.Event()
        self.cued = threading.Event()
        self.stopping = threading.Event()

    def step(self) -> None:
        raise NotImplementedError

    def connect(self) -> None:
        self.session = self.cluster.connect()
        # Images of every page that the workload touches would swamp the vacuums' own.
        self.session.run("; ".join((PATIENCE, "SET wal_consistency_checking = ''", *self.setup)))

    def disconnect(self) -> None:
        if hasattr(self, "session"):
            self.session.close()

    def linger(self, longest_seconds: float) -> None:
        """Hold on to a snapshot, a pin or a lock while vacuums go by."""
        self.stopping.wait(longest_seconds * self.chance.random() ** 2)

    def cue(self) -> None:
        if self.idle.is_set() and self.is_alive():
            self.idle.clear()
            self.cued.set()

    def finish_step(self) -> None:
        while self.is_alive() and not self.idle.wait(0.05):
            pass

    def is_at_work(self) -> bool:
        return self.is_alive() and not self.stopping.is_set()

    def stop(self) -> None:
        self.stopping.set()
        self.cued.set()

    def attempt(self) -> None:
        try:
            self.step()
        except psycopg.Error as error:
            if error.sqlstate not in self.harmless:
                raise
            self.session.run("ROLLBACK")

    def run(self) -> None:
        try:
            self.connect()
            while not self.stopping.is_set():
                self.idle.set()
                self.cued.wait()
                self.cued.clear()
                if not self.stopping.is_set():
                    self.attempt()
        except psycopg.Error as error:
            if not is_disconnection(error) and error.sqlstate != DISK_FULL:
                self.failure = error
        except Exception as error:
            self.failure = error
