"""Building the packages, and the checks of them. Each check has fresh copies of the roots."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tools.debian import dockerfile
from tools.debian.root import Failure, Root, run
from tools.debian.suite import CHECKOUT, Suite

# The release that users have installed from source, and the major versions that it supports.
FIRST_RELEASE = "09a1b3a"
MAJORS_OF_FIRST_RELEASE = (17, 18)


@dataclass(frozen=True)
class Workshop:
    """What the checks share. The scratch directory is emptied after each of them."""

    suite: Suite
    source: Path
    packages: Path
    scratch: Path

    def fresh(self, root: Root) -> Root:
        """A copy, with the packages in /packages and the scripts in /checks."""
        copy = root.copy_to(Path(tempfile.mkdtemp(dir=self.scratch)))
        copy.copy_in(self.packages, "/packages")
        copy.copy_in(self.source / "debian/tests", "/checks")
        copy.copy_in(self.source / "tools/debian", "/checks")
        return copy

    def package(self, name: str) -> str:
        """Its path in a fresh root."""
        for file in self.packages.glob(f"{name}_*.deb"):
            return f"/packages/{file.name}"
        raise Failure(f"the package {name} was not built")

    def all_packages(self) -> list[str]:
        names = [f"postgresql-{major}-upkeep" for major in self.suite.majors()]
        return [self.package(name) for name in ("pg-upkeep", *names)]


def unpack(shop: Workshop, archive: Path, directory: Path) -> None:
    directory.mkdir(exist_ok=True)
    run(shop.suite.log, "tar", "-xf", archive, "-C", directory, "--strip-components=1")


def builder_with(shop: Workshop, source: Path) -> Root:
    """The build root, with these sources in /build. They belong to nobody, who builds them."""
    root = shop.suite.builder()
    root.run("rm -rf /build")
    root.copy_in(source, "/build")
    root.run("chown -R nobody: /build")
    return root


def build_packages(shop: Workshop) -> None:
    run(shop.suite.log, "make", "-s", "-C", CHECKOUT, "dist", f"DISTDIR={shop.scratch}")
    unpack(shop, next(shop.scratch.glob("*.tar.gz")), shop.source)
    root = builder_with(shop, shop.source)
    root.run("make -C /build deb", user="nobody")
    shutil.copytree(root / "/build/build/deb", shop.packages)


def lintian(shop: Workshop) -> None:
    command = "lintian --display-info --fail-on error,warning /build/build/deb/*.changes"
    shop.suite.builder().run(command, user="nobody")


def autopkgtest(shop: Workshop) -> None:
    """Runs debian/tests. The debugging symbols are installed too, to show that none collide."""
    root = shop.fresh(shop.suite.servers())
    symbols = [f"/packages/{file.name}" for file in shop.packages.glob("*-dbgsym_*")]
    root.install("autopkgtest", "dpkg-dev", *shop.all_packages(), *symbols)
    output = root.run("autopkgtest --no-built-binaries /packages/*.dsc -- null")
    for major in shop.suite.majors():
        for subject in ("The engine", "restore-wal"):
            if f"{subject} works on PostgreSQL {major}." not in output:
                raise Failure(f"{subject} was not tested on PostgreSQL {major}")


def program_alone(shop: Workshop) -> None:
    """The client's root lies within the server's, so that the two can share a socket."""
    client = shop.fresh(shop.suite.base())
    client.install(shop.package("pg-upkeep"))
    major = shop.suite.majors()[0]
    server = shop.fresh(shop.suite.servers())
    server.install(shop.package(f"postgresql-{major}-upkeep"))
    client.path.rename(server / "/client")
    server.run(f"bash /checks/program.sh {major}")


def first_release(shop: Workshop, major: int) -> Path:
    """What its `make install` installs."""
    archive, source = shop.scratch / "first.tar", shop.scratch / "first"
    git = ("git", "-c", f"safe.directory={CHECKOUT}", "-C", CHECKOUT)
    run(shop.suite.log, *git, "archive", "--prefix=first/", "--output", archive, FIRST_RELEASE)
    unpack(shop, archive, source)
    root = builder_with(shop, source)

    # That release is older than this system. It would take the headers of a newer libpq-dev for
    # the server's, and does not expect the C library's bsearch to be a macro.
    root.write("/build/older.h", "#include <stdlib.h>\n#undef bsearch\n")
    headers = f"/usr/include/postgresql/{major}/server"
    flags = (
        "-O0 -g0 -U_FORTIFY_SOURCE -include /build/older.h"
        " -idirafter /usr/include/postgresql -idirafter /usr/include/postgresql/internal"
    )
    root.run(
        f"make -s -C /build -j$(nproc) install PG_CONFIG=/usr/lib/postgresql/{major}/bin/pg_config"
        f" DESTDIR=/build/stage includedir={headers} includedir_internal={headers} COPT='{flags}'",
        user="nobody",
    )
    root.run("chown -R root: /build/stage")
    return root / "/build/stage"


def upgrade_and_purge(shop: Workshop) -> None:
    for major in shop.suite.majors():
        root = shop.fresh(shop.suite.servers())
        origin = "/first-release" if major in MAJORS_OF_FIRST_RELEASE else ""
        if origin:
            root.copy_in(first_release(shop, major), origin)
        root.run(f"bash /checks/lifecycle.sh {major} {origin}")


def dockerfile_commands(shop: Workshop) -> None:
    """A root with Debian's servers stands in for the official image, and gets its variables."""
    major = shop.suite.majors()[0]
    servers = shop.suite.servers()
    variables = {
        "PG_MAJOR": str(major),
        "PG_VERSION": servers.run(f"dpkg-query -Wf '${{Version}}' postgresql-{major}"),
        "PATH": f"/usr/sbin:/usr/bin:/usr/lib/postgresql/{major}/bin",
    }

    def root_like(image: str) -> Root:
        if image != f"postgres:{major}":
            raise Failure(f"the Dockerfile starts from {image}, not from postgres:{major}")
        root = shop.fresh(servers)
        root.run("rm -rf /packages /var/lib/apt/lists/*")
        return root

    image = dockerfile.build(shop.source, {"PG_MAJOR": str(major)}, root_like, variables)
    image.run("/checks/engine", variables=variables)


# lintian comes first, since it reads what the build has left in its root.
CHECKS = {
    "lintian": lintian,
    "autopkgtest: the engine and restore-wal": autopkgtest,
    "the program without a server": program_alone,
    "upgrade and purge": upgrade_and_purge,
    "the Dockerfile's commands": dockerfile_commands,
}
