"""Clusters that take over the untouched catalog files of an earlier copy of the same directory.

A data directory has about a thousand files in `base`, and most tests write to a few dozen.
Creating and deleting the rest for every test would cost about as much as starting its server.
A write changes a file's time, so whatever a test has touched is copied anew.
"""

import contextlib
import os
import shutil
import stat
import subprocess
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from harness.cluster import Cluster
from harness.installation import scratch_directory

SPARES_KEPT = 6
Listing = dict[str, tuple[int, ...]]


def listing(directory: str | Path, prefix: str = "") -> Listing:
    """What `cp -a` preserves of each entry, with a directory ahead of its contents."""
    found: Listing = {}
    with os.scandir(directory) as entries:
        for entry in entries:
            name, status = prefix + entry.name, entry.stat(follow_symlinks=False)
            found[name] = (status.st_mode, status.st_uid, status.st_gid)
            if stat.S_ISDIR(status.st_mode):
                found |= listing(entry.path, f"{name}/")
            else:
                found[name] += (status.st_size, status.st_mtime_ns)
    return found


@dataclass
class Spare:
    """The `base` of a removed cluster, which began as a copy of the files in `original`."""

    directory: Path
    original: Listing

    def restore(self, source: Path, target: Path) -> None:
        (self.directory / "base").rename(target)
        self.directory.rmdir()
        present = listing(target)
        for name, attributes in reversed(present.items()):
            if attributes != self.original.get(name):
                remove = shutil.rmtree if stat.S_ISDIR(attributes[0]) else os.unlink
                remove(target / name)
        wanted = [name for name in self.original if not os.path.lexists(f"{target}/{name}")]
        wanted = [name for name in wanted if os.path.dirname(name) not in wanted]
        if wanted:
            subprocess.run(["cp", "-a", "--parents", *wanted, target], cwd=source, check=True)


_spares: deque[Spare] = deque()


def discard_spares(keep: int = 0) -> None:
    while len(_spares) > keep:
        shutil.rmtree(_spares.popleft().directory)


class RecyclingCluster(Cluster):
    _original: Listing | None = None

    def copy_from(self, data: Path) -> "Cluster":
        self._original = listing(data / "base")
        spare = next((spare for spare in _spares if spare.original == self._original), None)
        if spare is None:
            return super().copy_from(data)
        _spares.remove(spare)
        shutil.rmtree(self.data, ignore_errors=True)
        others = [entry.name for entry in data.iterdir() if entry.name != "base"]
        self.data.mkdir()
        subprocess.run(["cp", "-a", *others, self.data], cwd=data, check=True)
        spare.restore(data / "base", self.data / "base")
        for name in ("", "base"):
            status = (data / name).stat()
            os.chown(self.data / name, status.st_uid, status.st_gid)
            os.chmod(self.data / name, status.st_mode)
        return self

    def remove(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self.stop("immediate")
        # A postmaster removes its file after its children have gone. Otherwise one may yet write.
        is_unused = not (self.data / "postmaster.pid").exists()
        if self._original and is_unused and (self.data / "base").is_dir():
            _spares.append(Spare(scratch_directory(), self._original))
            (self.data / "base").rename(_spares[-1].directory / "base")
            discard_spares(keep=SPARES_KEPT)
        super().remove()
