"""Building, installing and removing."""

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


def test_newer_client_library_and_c_library():
    """Debian's libpq-dev belongs to the newest major version, whichever server is installed."""
    server, newer = installations.stock(17), installations.stock(18)
    headers = Path(newer.config("--includedir"))
    with installations.exclusively("build"):
        server.make(
            "all",
            f"includedir={headers}",
            f"includedir_internal={Path(newer.config('--pkgincludedir'), 'internal')}",
            f"COPT=-Werror -O0 -include {installations.CHECKOUT}/harness/probe/c23_library.h",
        )
