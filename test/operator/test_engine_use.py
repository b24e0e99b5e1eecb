"""The program reports the engine only if the server's count shows that it ran."""

import pytest

ANY_RELEASE_WILL_DO = True
ENGINE = "with the pg_upkeep engine"


def test_tables_that_the_engine_leaves_are_reported_as_stocks(site):
    site.sql(
        "CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler",
        "CREATE TABLE foreign_method USING other AS SELECT 1",
        "CREATE TABLE t AS SELECT 1",
    )
    left = site.run("vacuum", "-t", "foreign_method", "-t", "pg_am").prose
    assert ENGINE not in left and "with stock VACUUM (the engine took none" in left
    assert ENGINE in site.run("vacuum", "-t", "t", "-t", "pg_am").prose
    for flag in ("--dry-run", "--full", "--analyze-only", "--quiet"):
        assert "engine" not in site.run("vacuum", "-t", "t", flag).prose


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_what_a_pooled_backend_did_for_others_is_not_counted(site, mode):
    site.sql(
        "CREATE TABLE t AS SELECT 1",
        "ALTER ROLE postgres SET session_preload_libraries = pg_upkeep",
    )
    site.pooler({"*": (site, "")}, mode)
    first = site.run("vacuum", "-p6432", "-t", "t").prose
    assert (ENGINE if mode == "session" else "Whether the engine ran could not be seen") in first
    assert ENGINE not in site.run("vacuum", "-p6432", "-t", "pg_am").prose


def test_a_database_without_the_engine_is_mentioned(site):
    other = site.new_database()
    site.sql(
        "CREATE ROLE plain LOGIN IN ROLE pg_maintain",
        "CREATE TABLE t AS SELECT 1",
        "ALTER ROLE plain IN DATABASE postgres SET session_preload_libraries = pg_upkeep",
    )
    site.sql("CREATE TABLE t AS SELECT 1", database=other)
    result = site.run("vacuum", "--all", "-Uplain", "-t", "t")
    assert f"Some of the work was done {ENGINE}" in result.prose
