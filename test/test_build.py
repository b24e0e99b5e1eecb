"""Building, installing and removing."""

import pytest

from tools import installation as installations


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
    with pytest.raises(RuntimeError, match=r"needs PostgreSQL 17 or 18, but .* belongs to 14\."):
        installations.stock(14).make("all")


def test_missing_pg_config_gets_a_clear_error(tmp_path):
    with pytest.raises(RuntimeError, match="was not found: set PG_CONFIG"):
        installations.Installation(tmp_path / "pg_config").make("all")


@pytest.mark.parametrize("order", ["pg_upkeep,pg_stat_statements", "pg_stat_statements,pg_upkeep"])
def test_beside_pg_stat_statements(new_cluster, order):
    session = new_cluster({"shared_preload_libraries": order}).connect()
    session.run("CREATE EXTENSION pg_stat_statements", "CREATE TABLE t AS SELECT 1 id")
    notices = session.run("VACUUM (VERBOSE, ANALYZE) t, pg_am")
    assert any(notice.text.startswith("pg_upkeep: workers") for notice in notices)

    # The library that is loaded last sees a statement first.
    calls = session.rows("SELECT calls FROM pg_stat_statements WHERE query LIKE 'VACUUM%'")
    assert calls == ([(1,)] if order.startswith("pg_upkeep") else [])
