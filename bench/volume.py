"""A model of a cloud volume beneath the page cache: ext4 on a loop device on a slow FUSE file."""

import contextlib
import mmap
import os
import shutil
import signal
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.cluster import give_to_server
from harness.installation import exclusively, scratch_directory, state_directory

LIMITS = struct.Struct("3d")
TRAFFIC = struct.Struct("2d")


@dataclass(frozen=True)
class Limits:
    milliseconds: float
    operations: int
    megabytes: int


# None is the machine's own disk.
VOLUMES = {
    "local": None,
    "16000 IOPS": Limits(1, 16000, 500),
    "3000 IOPS": Limits(1, 3000, 125),
    "spinning": Limits(8, 400, 125),
}


class Volume:
    """A directory for the server. It runs at full speed except within `limited`."""

    def __init__(self, path: Path, limits: Limits | None = None, control: mmap.mmap | None = None):
        self.path = give_to_server(path)
        self.limits = limits
        self._control = control

    @contextlib.contextmanager
    def limited(self) -> Iterator[dict[str, float]]:
        """Afterwards the result holds what the model was asked to do meanwhile."""
        traffic: dict[str, float] = {}
        if self.limits is None or self._control is None:
            yield traffic
            return
        limits = self.limits
        TRAFFIC.pack_into(self._control, LIMITS.size, 0, 0)
        costs = (limits.milliseconds / 1000, 1 / limits.operations, 1e-6 / limits.megabytes)
        LIMITS.pack_into(self._control, 0, *costs)
        try:
            yield traffic
        finally:
            LIMITS.pack_into(self._control, 0, 0, 0, 0)
        operations, transferred = TRAFFIC.unpack_from(self._control, LIMITS.size)
        traffic |= {"operations": operations, "megabytes": transferred / 1e6}


def compiled(name: str, *flags: str) -> Path:
    """Build one of the C files beside this one."""
    output = state_directory() / name
    source = Path(__file__).with_name(name).with_suffix(".c")
    with exclusively("build"):
        subprocess.run(["cc", "-O2", *flags, "-o", output, source], check=True)
    return output


def available(name: str) -> bool:
    """Say so if this volume cannot be modelled here."""
    if VOLUMES[name] is None or (
        os.geteuid() == 0
        and all(map(os.path.exists, ("/dev/fuse", "/dev/loop-control")))
        and all(map(shutil.which, ("losetup", "mkfs.ext4")))
    ):
        return True
    print(f"  {name}: skipped, since the model needs root, FUSE, losetup and mkfs.ext4")
    return False


def _terminate(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # make passes on what we have already got.
    raise SystemExit("terminated")


def _system(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True).strip()


@contextlib.contextmanager
def mounted(name: str, gigabytes: float) -> Iterator[Volume]:
    with contextlib.ExitStack() as undo:
        # A mount outlives its process, so being terminated must unwind too.
        undo.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _terminate))
        directory = scratch_directory()
        undo.callback(shutil.rmtree, directory)
        image, control_file, path = directory / "image", directory / "control", directory / "volume"
        path.mkdir()
        if VOLUMES[name] is None:
            yield Volume(path)
            return

        image.touch()
        control_file.write_bytes(bytes(LIMITS.size + TRAFFIC.size))
        control = mmap.mmap(undo.enter_context(control_file.open("r+b")).fileno(), 0)
        size = str(round(gigabytes * 1024) * 2**20)
        # In a session of its own, it outlives an interrupt for as long as unmounting needs it.
        server = undo.enter_context(
            subprocess.Popen(
                [compiled("volume"), image, control_file, size],
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        )
        if server.stdout is None or not server.stdout.readline():
            raise RuntimeError("the volume's file could not be mounted")
        undo.callback(_system, "umount", "--lazy", image)

        device = Path(_system("losetup", "--find", "--show", "--direct-io=on", image))
        undo.callback(_system, "losetup", "--detach", device)
        queue = Path("/sys/block", device.name, "queue")
        for setting, value in (("max_sectors_kb", "256"), ("read_ahead_kb", "128")):
            undo.callback((queue / setting).write_text, (queue / setting).read_text())
            (queue / setting).write_text(value)

        eager = "nodiscard,lazy_itable_init=0,lazy_journal_init=0"
        _system("mkfs.ext4", "-q", "-b", 4096, "-m", 0, "-N", 20000, "-E", eager, device)
        _system("mount", "-o", "noatime", device, path)
        undo.callback(_system, "umount", path)
        yield Volume(path, VOLUMES[name], control)
