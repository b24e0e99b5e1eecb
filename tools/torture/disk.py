"""A cluster's disk, which can fill up, and which forgets unflushed writes when the power goes.

Only the contents of files are at stake. Their names and sizes count as flushed at once.
"""

import os
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

from harness.cluster import Cluster, give_to_server

SECTOR = 512
ENTRY_HEADER = struct.Struct("qq")

Odds = tuple[int, int, int]  # that a write is kept, lost or torn
ODDS = ((0, 1, 0), (1, 1, 1), (1, 1, 1), (8, 1, 1), (0, 0, 1))


def unflushed_writes(journal: bytes) -> Iterator[tuple[int, bytes]]:
    """The offset of each, and the bytes that it replaced."""
    position = 0
    while position + ENTRY_HEADER.size <= len(journal):
        offset, length = ENTRY_HEADER.unpack_from(journal, position)
        position += ENTRY_HEADER.size + length
        if position <= len(journal):
            yield offset, journal[position - length : position]


class Disk:
    def __init__(self, cluster: Cluster, library: Path) -> None:
        """This takes effect when the cluster next starts."""
        self.data = cluster.data.resolve()
        self.directory = cluster.directory / "disk"
        self.directory.mkdir()
        give_to_server(self.directory)
        cluster.environment |= {
            "LD_PRELOAD": f"{cluster.environment.get('LD_PRELOAD', '')} {library}".strip(),
            "TORTURE_DATA": f"{self.data}/",
            "TORTURE_DISK": str(self.directory),
        }

    def sees_writes(self) -> bool:
        return any(self.directory.glob("pg_wal+*"))

    def fill(self, *directories: str) -> None:
        """Refuse writes within these parts of the data directory."""
        for name in directories:
            (self.directory / f"full-{name}").touch()

    def make_room(self) -> None:
        for marker in self.directory.glob("full-*"):
            marker.unlink()

    def plan_stall(self, reads: int) -> None:
        """Have the next recovery hang at this read of the WAL, or else in its checkpoint."""
        (self.directory / "stall").write_text(str(reads))
        give_to_server(self.directory / "stall")

    def has_stalled(self) -> bool:
        return (self.directory / "stalled").exists()

    def call_off_stall(self) -> bool:
        """Returns True if it is too late for that: a process hangs until the server crashes."""
        (self.directory / "stall").unlink(missing_ok=True)
        has_stalled = self.has_stalled()
        (self.directory / "stalled").unlink(missing_ok=True)
        return has_stalled

    def flush(self) -> None:
        """Make all that has been written durable. No process of the server may be left."""
        for journal in self.directory.glob("*+*"):
            journal.unlink()

    def lose_power(self, chance: Random, odds: Odds | None = None) -> Counter[str]:
        """Keep, lose or tear each unflushed write. No process of the server may be left."""
        fates: Counter[str] = Counter()
        odds = odds or chance.choice(ODDS)
        for journal in sorted(self.directory.glob("*+*")):
            path = self.data / journal.name.replace("+", "/")
            writes = list(unflushed_writes(journal.read_bytes()))
            journal.unlink()
            if not writes or not path.exists():
                continue
            with path.open("r+b") as file:
                size = path.stat().st_size
                # Newest first, so each sector ends up as it once was.
                for offset, old in reversed(writes):
                    (fate,) = chance.choices(("kept", "lost", "torn"), odds)
                    fates[fate] += 1
                    undo(file.fileno(), offset, old[: max(size - offset, 0)], fate, chance)
        return fates


def undo(file: int, offset: int, old: bytes, fate: str, chance: Random) -> None:
    if fate == "lost":
        os.pwrite(file, old, offset)
    elif fate == "torn":
        for start in range(0, len(old), SECTOR):
            if chance.random() < 0.5:
                os.pwrite(file, old[start : start + SECTOR], offset + start)
