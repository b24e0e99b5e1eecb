"""A server that may be the primary or the standby: its settings, its disk, and its deaths."""

import contextlib
import os
import shutil
import signal
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random
from subprocess import Popen

from harness.cluster import Cluster, Settings
from tools.torture.conditions import Conditions
from tools.torture.disk import Disk
from tools.torture.template import Template

KILL, POWER_CUT = "kill -9", "power cut"
PREFETCHERS_CRASH_MARK = "pg_stat_tmp/pg_upkeep_prefetch_crashed"


def process_tree(root: int) -> list[int]:
    """The descendants of a process."""
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            parents[int(status.parent.name)] = int(status.read_text().rpartition(")")[2].split()[1])
    family = [root]
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
    return family[1:]


def send(number: signal.Signals, processes: Sequence[int]) -> None:
    for pid in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def kill_all(postmaster: Popen[bytes]) -> None:
    """At one instant. The postmaster, which writes no data, is left to clear up and exit."""
    postmaster.send_signal(signal.SIGSTOP)
    processes = process_tree(postmaster.pid)
    send(signal.SIGSTOP, processes)
    send(signal.SIGKILL, processes)
    postmaster.send_signal(signal.SIGCONT)


class Node:
    def __init__(
        self, cluster: Cluster, template: Template, conditions: Conditions, archiving: Settings
    ) -> None:
        self.cluster, self.template, self.conditions = cluster, template, conditions
        self.archiving = archiving
        self.disk = Disk(cluster, template.disk_library)
        self.has_extension = False
        # Otherwise each of the many short processes looks up the same symbols again.
        cluster.environment["LD_BIND_NOW"] = "1"

    @property
    def postmaster(self) -> Popen[bytes]:
        assert self.cluster.postmaster is not None
        return self.cluster.postmaster

    def configure(self, with_extension: bool) -> Cluster:
        """Forget all earlier settings, which may be those of the server that this is a copy of."""
        for name in ("postgresql.conf", "postgresql.auto.conf"):
            shutil.copyfile(self.template.data / name, self.cluster.data / name)
        hook = "pg_stat_statements, " if self.conditions.beside_a_hook else ""
        libraries = f"{hook}pg_upkeep, {self.template.gate_library}" if with_extension else ""
        self.has_extension = with_extension
        settings = {**self.conditions.settings, **self.archiving}
        return self.cluster.configure(settings | {"shared_preload_libraries": libraries})

    def find(self, title: str) -> list[int]:
        """Its processes whose titles begin so."""
        found = []
        for pid in process_tree(self.postmaster.pid):
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/cmdline").read_text().startswith(f"postgres: {title}"):
                    found.append(pid)
        return found

    def _await_death(self) -> None:
        self.postmaster.wait(120)
        # The postmaster blames a prefetcher that we have killed, and would keep it off.
        (self.cluster.data / PREFETCHERS_CRASH_MARK).unlink(missing_ok=True)

    def cut_power(self, chance: Random) -> Counter[str]:
        kill_all(self.postmaster)
        self._await_death()
        fates = self.disk.lose_power(chance)
        return Counter({f"disk: unflushed writes {fate}": n for fate, n in fates.items()})

    def crash_in_recovery(self, how: str, chance: Random) -> Counter[str]:
        if how == POWER_CUT:
            return self.cut_power(chance)
        send(signal.SIGKILL, self.find("startup"))
        self._await_death()
        return Counter()
