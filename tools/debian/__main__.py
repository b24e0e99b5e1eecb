"""Build the Debian packages, and try them and the Dockerfile in throwaway roots. Needs root."""

import argparse
import functools
import os
import re
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tools.debian.checks import CHECKS, Workshop, build_packages
from tools.debian.root import Failure
from tools.debian.suite import CHECKOUT, Suite, configured_mirror


def suite_name(text: str) -> str:
    name = text.strip().lower()
    if not re.fullmatch(r"[a-z]+", name):
        raise argparse.ArgumentTypeError(f"{text!r} is not the name of a suite, such as trixie")
    return name


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make deb-check", description=__doc__)
    parser.add_argument(
        "--suite",
        type=suite_name,
        default="sid",
        help="the Debian release (default: sid, with any newer PostgreSQL from experimental)",
    )
    parser.add_argument("--mirror", help="a Debian mirror's URL (default: the one that apt uses)")
    parser.add_argument(
        "--roots",
        type=Path,
        metavar="DIR",
        help="keep the roots in DIR, and reuse those that are there."
        " DIR/SUITE may be a minimal root of your own, which is only copied",
    )
    return parser.parse_args()


def passes(title: str, step: Callable[[], object], shop: Workshop) -> bool:
    print(f"{title} ... ", end="", flush=True)
    print(f"\n=== {title}", file=shop.suite.log, flush=True)
    started = time.monotonic()
    shop.scratch.mkdir()
    try:
        step()
    except Failure as failure:
        print(f"FAILED\n{failure}\n", flush=True)
        return False
    finally:
        shutil.rmtree(shop.scratch)
    print(f"ok, {time.monotonic() - started:.0f} s", flush=True)
    return True


def all_pass(shop: Workshop) -> bool:
    """The preparations depend on one another, but every check runs."""
    suite = shop.suite
    if not passes(f"a root of {suite.name}", suite.majors, shop):
        return False
    preparations: dict[str, Callable[[], object]] = {
        f"the servers of {', '.join(map(str, suite.majors()))}": suite.servers,
        "the build tools": suite.builder,
        "make deb": functools.partial(build_packages, shop),
    }
    if not all(passes(title, step, shop) for title, step in preparations.items()):
        return False
    results = [passes(name, functools.partial(check, shop), shop) for name, check in CHECKS.items()]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return all(results)


def main() -> int:
    arguments = parse_arguments()
    if os.geteuid() != 0:
        raise Failure("only root can make a Debian root: run this with sudo")
    mirror = arguments.mirror or configured_mirror()
    os.umask(0o022)

    # Ending by an exception kills the running command, and removes the roots.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))

    log_path = CHECKOUT / "build" / f"deb-check-{arguments.suite}.log"
    log_path.parent.mkdir(exist_ok=True)
    log_path.touch()
    owner = CHECKOUT.stat()  # Under sudo, the user's next `make` must still be able to write here.
    for path in (log_path.parent, log_path):
        os.chown(path, owner.st_uid, owner.st_gid)
    print(f"The commands and their output go to {log_path}")

    # /tmp is often small, and closed to device files.
    parent = os.environ.get("UPKEEP_SCRATCH", "/var/tmp")
    with (
        log_path.open("w") as log,
        tempfile.TemporaryDirectory(prefix="upkeep-debian-", dir=parent) as temporary,
    ):
        work = Path(temporary).resolve()
        roots = (arguments.roots or work).resolve()
        roots.mkdir(mode=0o700, parents=True, exist_ok=True)
        suite = Suite(arguments.suite, mirror, roots, log)
        shop = Workshop(suite, work / "source", work / "packages", work / "scratch")
        return 0 if all_pass(shop) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(str(failure))
