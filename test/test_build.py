"""Building, installing and removing."""

import subprocess
from pathlib import Path

import pytest

from harness import installation as installations


def files_under(directory):
    return sorted(path.name for path in directory.rglob("*") if path.is_file())


def test_install_and_uninstall_with_destdir(installation, tmp_path):
    with installations.exclusively("build"):
        installation.make("install", f"DESTDIR={tmp_path}")
        installed = files_under(tmp_path)
        installation.make("uninstall", f"DESTDIR={tmp_path}")
    assert {"pg_upkeep", "pg_upkeep.so", "pg_upkeep.control"} < set(installed)
    assert files_under(tmp_path) == []


def test_other_major_version_gets_a_clear_error():
    with pytest.raises(
        RuntimeError, match=r"needs PostgreSQL 17, 18 or 19, but .* belongs to 14\."
    ):
        installations.stock(14).make("all")


def test_first_release_of_17_gets_a_clear_error():
    prefix = installations.conda_prefix("postgresql-17.0", ["postgresql ==17.0"])
    with pytest.raises(RuntimeError, match=r"needs 17\.2 or later, but .* belongs to 17\.0"):
        installations.Installation(prefix / "bin" / "pg_config").make("all")


def test_missing_pg_config_gets_a_clear_error(tmp_path):
    with pytest.raises(RuntimeError, match="was not found: set PG_CONFIG"):
        installations.Installation(tmp_path / "pg_config").make("all")


def test_a_packagers_build(tmp_path):
    """Four things that a distribution does, in one build because each build is slow."""
    server, newer = installations.stock(17), installations.stock(18)
    checkout, stage = installations.CHECKOUT, tmp_path / "stage"
    server.make(
        "install",
        f"DESTDIR={stage}",
        # pg_buildext builds outside the source tree.
        f"--file={checkout}/Makefile",
        f"VPATH={checkout}",
        # Debian's libpq-dev belongs to the newest major version, whichever server is installed.
        f"includedir={newer.config('--includedir')}",
        f"includedir_internal={Path(newer.config('--pkgincludedir'), 'internal')}",
        # Its C library may be newer than ours.
        f"COPT=-Werror -O0 -include {checkout}/harness/probe/c23_library.h",
        # What a cross-compiler makes cannot run here.
        "LDFLAGS_EX=-Wl,--dynamic-linker=/nonexistent",
        directory=tmp_path,
    )
    assert {"pg_upkeep", "pg_upkeep.so"} < set(files_under(tmp_path / "build"))
    with pytest.raises(FileNotFoundError):
        subprocess.run([next(stage.rglob("bin/pg_upkeep")), "--version"])
    assert r"\-\-spool\-size" in next(stage.rglob("pg_upkeep.1")).read_text()
