"""A directory that holds a Debian system, and commands that run inside it.

Each command has namespaces of its own, so its mounts and its processes end with it. Nothing of
this machine is mounted in a root: files are copied in and out. So a root is always safe to delete.
"""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

ISOLATED = ("unshare", "--mount", "--ipc", "--pid", "--fork", "--kill-child")
ENVIRONMENT = {
    "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "LC_ALL": "C.UTF-8",
    "DEBIAN_FRONTEND": "noninteractive",
}
PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")


class Failure(Exception):
    """A step has failed, and the message or the log says why."""


def run(log: TextIO, *command: object, environment: Mapping[str, str] | None = None) -> str:
    """Run a command of this machine. Its output is logged as it comes, and returned."""
    words = list(map(str, command))
    print("+", shlex.join(words), file=log, flush=True)
    start = os.fstat(log.fileno()).st_size
    result = subprocess.run(
        words, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, umask=0o022
    )
    output = Path(log.name).read_bytes()[start:].decode(errors="replace")
    if result.returncode != 0:
        ending = "\n".join(output.splitlines()[-40:])
        raise Failure(f"{shlex.join(words)}\nexited with {result.returncode}:\n{ending}")
    return output


@dataclass(frozen=True)
class Root:
    path: Path
    log: TextIO

    def __truediv__(self, inner: object) -> Path:
        """Where this machine sees a path of the root."""
        return self.path / str(inner).lstrip("/")

    def run(
        self,
        script: str,
        *,
        user: str = "root",
        online: bool = False,
        variables: Mapping[str, str] | None = None,
    ) -> str:
        """Run shell commands, which have no network unless they are online."""
        proxies = {name: os.environ[name] for name in PROXY_VARIABLES if name in os.environ}
        return run(
            self.log,
            *ISOLATED,
            *([] if online else ["--net"]),
            f"--root={self.path}",
            "--mount-proc",
            *([] if user == "root" else ["runuser", "-u", user, "--"]),
            "/bin/sh",
            "-ec",
            script,
            environment=ENVIRONMENT | proxies | dict(variables or {}),
        )

    def install(self, *packages: object) -> None:
        """Takes the names of packages, or paths within the root."""
        command = ["apt-get", "install", "-y", "--no-install-recommends", *map(str, packages)]
        self.run(shlex.join(command), online=True)

    def write(self, inner: str, text: str, mode: int = 0o644) -> None:
        (self / inner).parent.mkdir(parents=True, exist_ok=True)
        (self / inner).write_text(text)
        (self / inner).chmod(mode)

    def copy_in(self, source: Path, inner: object) -> None:
        """Copy a file, or merge a directory into another."""
        (self / inner).parent.mkdir(parents=True, exist_ok=True)
        run(self.log, "cp", "-aT", source, self / inner)

    def copy_to(self, path: Path) -> "Root":
        run(self.log, "cp", "-aT", self.path.resolve(), path)
        return Root(path, self.log)

    def remove(self) -> None:
        if self.path.exists():
            shutil.rmtree(self.path)
