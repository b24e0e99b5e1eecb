"""The roots of one Debian suite. Each is made when it is first needed, unless it exists."""

import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from tools.debian.root import ISOLATED, Failure, Root, run

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD_TOOLS = ("build-essential", "debhelper", "postgresql-server-dev-all", "lintian")

# What apt needs here in order to reach the mirror, it needs in the roots too.
INHERITED_APT_SETTINGS = ("Acquire::Check-", "Acquire::http::Proxy", "Acquire::https::Proxy")


def supported_majors() -> list[int]:
    return [int(word) for word in (CHECKOUT / "debian/pgversions").read_text().split()]


def output_of_apt(*command: str) -> list[str]:
    return subprocess.check_output(command, text=True).splitlines() if shutil.which("apt") else []


def configured_mirror() -> str:
    mirrors = output_of_apt("apt-get", "indextargets", "--format=$(REPO_URI)", "Label: Debian")
    for mirror in mirrors:
        if mirror.startswith(("http://", "https://")):
            return mirror.rstrip("/")
    raise Failure("apt knows of no Debian mirror here: run `apt-get update`, or give --mirror")


@dataclass(frozen=True)
class Suite:
    name: str
    mirror: str
    directory: Path
    log: TextIO

    def _root(self, suffix: str, create: Callable[[Path], None]) -> Root:
        """A root gets its name only once it is complete."""
        root = Root(self.directory / f"{self.name}{suffix}", self.log)
        if not root.path.exists():
            unfinished = Root(self.directory / f"{root.path.name}.new", self.log)
            unfinished.remove()
            create(unfinished.path)
            unfinished.path.rename(root.path)
        return root

    def pristine(self) -> Root:
        """We only ever copy this one, so it may be the user's."""

        def create(path: Path) -> None:
            if not shutil.which("debootstrap"):
                raise Failure("debootstrap was not found: install it")
            command = ("debootstrap", "--variant=minbase", self.name, path, self.mirror)
            run(self.log, *ISOLATED, "--mount-proc", *command)

        return self._root("", create)

    def base(self) -> Root:
        """Ready for apt, and with nothing of PostgreSQL."""

        def create(path: Path) -> None:
            root = self.pristine().copy_to(path)
            self._configure_apt(root)
            root.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755)
            root.write("/etc/postgresql-common/createcluster.conf", "create_main_cluster = false\n")
            root.run("chmod 1777 /dev/shm; apt-get update --error-on=any", online=True)

        return self._root("-base", create)

    def _configure_apt(self, root: Root) -> None:
        settings = output_of_apt("apt-config", "dump")
        inherited = [line for line in settings if line.startswith(INHERITED_APT_SETTINGS)]
        quick = ['Acquire::Languages "none";', 'Dpkg::Use-Pty "0";']
        root.write("/etc/apt/apt.conf.d/50check", "\n".join([*inherited, *quick, ""]))
        root.write("/etc/dpkg/dpkg.cfg.d/check", "force-unsafe-io\n")
        if self.name in ("sid", "unstable"):
            # A new major version waits in experimental. Nothing else is taken from there.
            sources = " ".join(f"src:postgresql-{major}" for major in supported_majors())
            pin = f"Package: {sources}\nPin: release a=experimental\nPin-Priority: 500\n"
            root.write("/etc/apt/preferences.d/check", pin)
            source = f"deb {self.mirror} experimental main\n"
            root.write("/etc/apt/sources.list.d/experimental.list", source)

    def majors(self) -> list[int]:
        """Those that both the suite and pg_upkeep have."""
        offered = self.base().run("apt-cache pkgnames postgresql-server-dev-").split()
        majors = [n for n in supported_majors() if f"postgresql-server-dev-{n}" in offered]
        if not majors:
            raise Failure(f"{self.name} has none of PostgreSQL {supported_majors()}")
        return majors

    def builder(self) -> Root:
        """With what docs/installing.md tells a user to install, and lintian."""

        def create(path: Path) -> None:
            headers = [f"postgresql-server-dev-{major}" for major in self.majors()]
            self.base().copy_to(path).install(*BUILD_TOOLS, *headers)

        return self._root("-builder", create)

    def servers(self) -> Root:
        """With each major version's server, but no cluster and no compiler."""

        def create(path: Path) -> None:
            root = self.base().copy_to(path)
            root.install(*(f"postgresql-{major}" for major in self.majors()))
            if clusters := root.run("pg_lsclusters --no-header"):
                raise Failure(f"installing the servers has made a cluster:\n{clusters}")

        return self._root("-servers", create)
