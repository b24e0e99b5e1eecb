"""Crashes a server that is replaying WAL: the primary after a crash, or the standby."""

import time
from collections import Counter
from random import Random

from harness.cluster import Cluster
from harness.session import wait_for
from tools.torture.faults import ANYWHERE
from tools.torture.model import Violation
from tools.torture.node import Node
from tools.torture.replicas import FLUSH, Standby
from tools.torture.storm import Storm
from tools.torture.vacuums import POINTS

# The startup process reads a few pages of WAL before redo starts, and a few hundred in all.
FEWEST_READS, MOST_READS = 10, 800


def log_since(cluster: Cluster, position: int) -> str:
    with cluster.log_file.open(errors="replace") as log:
        log.seek(position)
        return log.read()


def start_and_stall(node: Node, chance: Random) -> str | None:
    """Returns where recovery stands, or None if the server has come up before the stall."""
    cluster, disk = node.cluster, node.disk
    position = cluster.log_file.stat().st_size
    disk.plan_stall(round(FEWEST_READS * (MOST_READS / FEWEST_READS) ** chance.random()))
    cluster.halt()
    cluster.start(wait=False)

    def has_stalled_or_started() -> bool:
        if not cluster.running():
            raise Violation(f"recovery has failed: {log_since(cluster, position)[-2000:]}")
        return disk.has_stalled() or "ready to accept" in log_since(cluster, position)

    wait_for(has_stalled_or_started, "recovery")
    if not disk.call_off_stall():
        return None
    log = log_since(cluster, position)
    if "ready to accept connections" in log:
        raise RuntimeError("the server has stalled after its recovery")
    if "redo done" in log:
        return "after redo"
    return "in redo" if "redo starts" in log else "before redo"


def recover_primary(node: Node, how: str, chance: Random) -> Counter[str]:
    """Start it after a crash, with another crash on the way."""
    cluster, setting = node.cluster, "pg_upkeep.prefetch"
    tally: Counter[str] = Counter()
    cluster.stop()
    cluster.configure({setting: "on"})
    place = start_and_stall(node, chance)
    cluster.configure({setting: node.conditions.settings[setting]})
    if place is not None:
        wait_for(lambda: node.find("pg_upkeep prefetch"), "the prefetcher")
        time.sleep(chance.random() * 0.01)
        tally += node.crash_in_recovery(how, chance)
        tally[f"recovery: primary, beside the prefetcher, {how} {place}"] += 1
        cluster.restart()
    cluster.wait_until_ready()
    return tally


def crash_standby(storm: Storm, standby: Standby, how: str) -> None:
    """While it replays a vacuum, and perhaps again on its way back."""
    node, chance, vacuums = standby.node, storm.chance, storm.vacuums
    standby.make_restartpoint()
    for _ in range(chance.randrange(6)):
        storm.vacuum_once()
    point, _ = storm.faults.reach((*POINTS, ANYWHERE))
    if point != ANYWHERE:
        vacuums.control.run(FLUSH)
    vacuums.tally.update(node.crash_in_recovery(how, chance))
    vacuums.tally[f"recovery: standby, {how} while streaming"] += 1
    storm.faults.release()

    if start_and_stall(node, chance) is not None:
        vacuums.tally.update(node.crash_in_recovery(how, chance))
        vacuums.tally[f"recovery: standby, {how} while starting again"] += 1
        node.cluster.start(wait=False)
    node.cluster.wait_until_ready()
