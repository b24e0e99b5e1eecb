"""Promotes the standby in the middle of a vacuum, and makes a standby of the old primary."""

import shutil
from pathlib import Path

from harness.cluster import Cluster
from tools.torture.faults import ANYWHERE
from tools.torture.model import Floor
from tools.torture.node import Node
from tools.torture.replicas import Standby
from tools.torture.storm import Storm
from tools.torture.vacuums import POINTS


def secure(storm: Storm, standby: Standby) -> list[Floor]:
    """Replication is asynchronous, so a failover may lose all that comes after this."""
    floors = [history.floor() for history in storm.model.histories]
    standby.catch_up(storm.vacuums.control)
    return floors


def promote_beside_a_vacuum(storm: Storm, standby: Standby, too_early: bool) -> list[Floor]:
    """The primary loses power, before that or, if too_early, after. Returns what must survive."""
    standby.keep_wal_for_a_follower()
    floors = secure(storm, standby)
    point, _ = storm.faults.reach(POINTS if too_early else (*POINTS, ANYWHERE, ANYWHERE))
    if point != ANYWHERE:
        floors = secure(storm, standby)
    if too_early:
        standby.promote()
        # These commits are sure to be lost, and are there for pg_rewind to undo.
        storm.cue()
        storm.await_writers()
        storm.faults.cut_power_now()
    else:
        storm.faults.cut_power_now()
        standby.promote()
    storm.vacuums.tally[f"fault: failover: {point}"] += 1
    return floors


def shut_down_cleanly(old: Node) -> None:
    """pg_rewind needs that. It also completes the archive of the old timeline."""
    old.cluster.restart()
    old.cluster.stop()


def rewind(old: Node, primary: Cluster, archive: Path) -> None:
    old.cluster.configure({"restore_command": f"cp {archive}/%f %p"})
    source = f"--source-server=host={primary.directory} user=postgres"
    old.cluster.run("pg_rewind", "-D", old.cluster.data, source, "--restore-target-wal", "-N")
    old.disk.flush()


def clone(old: Node, primary: Cluster) -> None:
    """A power cut may have torn a page of a map, which only pg_basebackup would mind."""
    shutil.rmtree(old.cluster.data)
    options = ["--checkpoint=fast", "--no-sync", "--no-manifest", "--no-verify-checksums"]
    old.cluster.run("pg_basebackup", "-h", primary.directory, "-D", old.cluster.data, *options)
    old.disk.flush()
