"""A private pgBackRest repository of WAL, where the system has the program."""

import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from harness.cluster import Cluster

PROGRAM = shutil.which("pgbackrest")

# Releases that do not know the server's version handle its WAL as that of one that they know.
KNOWN_VERSION = 15


class Repository:
    """It lies in the directory of the cluster that is going to recover from it."""

    def __init__(self, cluster: Cluster, segments: Iterable[Path]) -> None:
        self.path = cluster.directory / "repository"
        self.queue = cluster.directory / "queue"
        self.program = [
            str(PROGRAM),
            "--no-config",
            "--stanza=main",
            f"--repo1-path={self.path}",
            f"--pg1-path={cluster.data}",
            f"--lock-path={cluster.directory}/lock",
            f"--pg-version-force={KNOWN_VERSION}",
            "--log-level-file=off",
        ]
        cluster.run(*self.program, "--no-online", "stanza-create")
        for segment in segments:
            cluster.run(*self.program, "--compress-type=none", "archive-push", segment)

    def restore_command(self, *options: str) -> str:
        return f"{shlex.join([*self.program, *options])} archive-get %f %p"
