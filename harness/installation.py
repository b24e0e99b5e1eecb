"""Private PostgreSQL installations from conda-forge, with this checkout built into them."""

import asyncio
import contextlib
import fcntl
import functools
import hashlib
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import rattler

CHECKOUT = Path(__file__).resolve().parent.parent
# The private servers. 19 is supported too, but conda-forge lacks it: use `make installcheck`.
SUPPORTED_MAJORS = (17, 18)


@dataclass(frozen=True)
class Installation:
    """A PostgreSQL that is installed somewhere."""

    pg_config: Path

    def config(self, option: str) -> str:
        return subprocess.check_output([self.pg_config, option], text=True).strip()

    @functools.cached_property
    def bindir(self) -> Path:
        return Path(self.config("--bindir"))

    @functools.cached_property
    def version(self) -> str:
        return self.config("--version").split()[1]

    @property
    def major(self) -> int:
        return int(self.version[:2])

    @property
    def pin_wait_event(self) -> str:
        """What a process shows while it waits for others to unpin a page."""
        return "BufferCleanup" if self.major >= 19 else "BufferPin"

    @property
    def delays_under_page_locks(self) -> bool:
        """Whether ANALYZE, and the cleanup of GIN's pending list, sleep with a page locked."""
        last_minor = {17: 11, 18: 6}.get(self.major)
        minor = self.version.partition(".")[2]
        return last_minor is not None and minor.isdecimal() and int(minor) <= last_minor

    def has_extension(self, name: str) -> bool:
        return Path(self.config("--sharedir"), "extension", f"{name}.control").exists()

    def make(self, *arguments: str, directory: Path = CHECKOUT) -> str:
        """Run a makefile of the project against this server, and return its output."""
        inherited = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "MAKELEVEL")}
        result = subprocess.run(
            ["make", "-s", f"-j{os.cpu_count()}", f"PG_CONFIG={self.pg_config}", *arguments],
            cwd=directory,
            env=inherited,
            text=True,
            capture_output=True,
            umask=0o022,
        )
        if result.returncode != 0:
            raise RuntimeError(f"make failed:\n{result.stdout}{result.stderr}")
        return result.stdout


@functools.cache
def state_directory(checkout: Path = CHECKOUT) -> Path:
    """Where this checkout keeps its downloads.

    It is outside the checkout because root runs servers as another user, who may be unable to
    read the checkout. A build that must not meet the usual one, such as that with sanitizers,
    gets another by setting UPKEEP_FLAVOUR.
    """
    base = Path(os.environ.get("UPKEEP_CACHE", f"/var/tmp/pg_upkeep-{os.geteuid()}"))
    base.mkdir(exist_ok=True)
    status = base.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():
        raise RuntimeError(f"{base} is not a directory of yours: set UPKEEP_CACHE to one that is")
    owner = bytes(checkout.resolve()) + os.environ.get("UPKEEP_FLAVOUR", "").encode()
    directory = base / hashlib.sha256(owner).hexdigest()[:8]
    directory.mkdir(exist_ok=True)
    base.chmod(0o755)
    directory.chmod(0o755)
    return directory


@contextlib.contextmanager
def exclusively(name: str) -> Iterator[None]:
    """Keep other processes of this checkout out, and make new files readable by the server."""
    umask = os.umask(0o022)
    try:
        with (state_directory() / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    finally:
        os.umask(umask)


async def _download(specs: Sequence[str], prefix: Path) -> None:
    cache = state_directory().parent / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


def conda_prefix(name: str, specs: Sequence[str]) -> Path:
    """Install packages from conda-forge into a directory of their own, once."""
    prefix = state_directory() / name
    complete = prefix / "specs.txt"
    with exclusively("download"):
        if not complete.exists() or complete.read_text() != "\n".join(specs):
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_download(specs, prefix))
            complete.write_text("\n".join(specs))
    return prefix


@functools.cache
def stock(major: int) -> Installation:
    """The newest minor release of a major version."""
    specs = [f"postgresql {major}.*", *(["pgvector"] if major in SUPPORTED_MAJORS else [])]
    return Installation(conda_prefix(f"postgresql-{major}", specs) / "bin" / "pg_config")


@functools.cache
def with_upkeep(major: int) -> Installation:
    """The same, with the extension and the program of this checkout installed."""
    installation = stock(major)
    with exclusively("build"):
        installation.make("install")
    return installation


def scratch_directory() -> Path:
    """A new directory with a path short enough for a socket, which other users can enter."""
    directory = Path(
        tempfile.mkdtemp(prefix="upkeep-", dir=os.environ.get("UPKEEP_SCRATCH", "/tmp"))
    )
    directory.chmod(0o755)
    return directory
