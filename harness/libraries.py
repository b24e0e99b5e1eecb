"""Builds the libraries that are loaded into a server to hold it, watch it or make it fail."""

import functools
import os
import shutil
import subprocess
import zlib
from pathlib import Path

from harness.cluster import Cluster
from harness.installation import CHECKOUT, Installation, exclusively, state_directory


@functools.cache
def build(installation: Installation, source: str, name: str, *variables: str) -> Path:
    """Build a library of the checkout without installing it. The server can read the result."""
    flavour = (installation, installation.version, variables, os.getenv("COPT"))
    key = f"{name}-{zlib.crc32(repr(flavour).encode())}"
    directory = CHECKOUT / "build" / "tests" / key
    library = state_directory() / key / f"{name}.so"
    with exclusively("build"):
        directory.mkdir(parents=True, exist_ok=True)
        library.parent.mkdir(exist_ok=True)
        place = [f"VPATH=../../../{source}", "top=../../.."]
        installation.make(f"-f../../../{source}/Makefile", *place, *variables, directory=directory)
        built = directory / library.name
        if not library.exists() or library.stat().st_mtime < built.stat().st_mtime:
            shutil.copy(built, library.with_suffix(".new"))
            library.with_suffix(".new").rename(library)
    return library


def probe_library(installation: Installation) -> Path:
    return build(installation, "harness/probe", "upkeep_probe")


def no_autovacuum_library(installation: Installation) -> Path:
    return build(installation, "harness/probe/no_autovacuum", "no_autovacuum")


def preload(cluster: Cluster, name: str, **environment: str) -> None:
    """Have the server run with one of the libraries in harness/probe."""
    library = cluster.directory / f"{name}.so"
    source = CHECKOUT / f"harness/probe/{name}.c"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True, umask=0o022
    )
    cluster.environment |= {"LD_PRELOAD": str(library), **environment}
