"""Patterns, exclusions and standbys: one command line for a fleet."""

import json
import re

import pytest

TABLES = ["log_1", "log_22", "log_333", "orders", '"Log_X"', "other.log_1", "other.audit"]


@pytest.fixture(scope="module")
def fleet(new_lasting_site):
    site = new_lasting_site()
    for database in ("shop_a", "shop_b", "Sales"):
        site.sql(f'CREATE DATABASE "{database}"')
        site.sql(
            "CREATE SCHEMA other",
            *(f"CREATE TABLE {name} (a int)" for name in TABLES),
            database=database,
        )
    site.sql(
        "CREATE VIEW log_view AS SELECT 1",
        "CREATE TABLE events (a int) PARTITION BY LIST (a)",
        "CREATE TABLE first PARTITION OF events FOR VALUES IN (1)",
        "CREATE TABLE rest PARTITION OF events DEFAULT",
        "INSERT INTO events VALUES (1), (2)",
        database="shop_a",
    )
    return site


def chosen(site, *flags, code=0):
    listed = site.run("vacuum", "--dry-run", *flags, code=code).stdout
    return sorted(re.findall(r"^  (\S+\.(?:public|other)\.\S+)", listed, re.M))


def names(tables):
    return " ".join(sorted(name.split(".", 1)[1].removeprefix("public.") for name in tables))


def databases(tables):
    return sorted({name.split(".")[0] for name in tables})


def test_patterns_of_tables_and_schemas(fleet):
    for flags, expected in [
        (["-t", "LOG_*"], "log_1 log_22 log_333 other.log_1"),
        (["-t", "log_1"], "log_1"),
        (["-t", "public.log_?"], "log_1"),
        (["-t", '"Log"*, ev*'], '"Log_X" first rest'),
        (["-t", "log_[0-9]{2,3},orders"], "log_22 log_333 orders"),
        (["-Z", "-t", "log_(22|333)(a)"], "log_22 log_333"),
        (["-t", "*.other.a*", "-t", "shop_a.public.orders"], "orders other.audit"),
        (["-n", "oth*"], "other.audit other.log_1"),
        (["-N", "pub*"], "other.audit other.log_1"),
        (["-t", "log_*", "--exclude-table=log_1"], "log_22 log_333"),
        (["--exclude-table", "*log*, Events,", "--exclude-table=other.*"], '"Log_X" orders'),
    ]:
        assert names(chosen(fleet, "shop_a", *flags)) == expected, flags
    assert chosen(fleet, "-a", "-t", "shop_a.public.orders") == ["shop_a.public.orders"]
    assert databases(chosen(fleet, "-a", "--exclude-table=shop_?.*.*")) == ['"Sales"']


def test_an_excluded_partition_is_not_analyzed_through_its_parent(fleet):
    result = fleet.run("vacuum", "shop_a", "-z", "-tevents", "--exclude-table=rest")
    analyzed = "SELECT array_agg(tablename ORDER BY 1) FROM pg_stats WHERE schemaname = 'public'"
    expected = {"events", "first"} if fleet.major >= 18 else {"first"}
    assert set(fleet.value(analyzed, database="shop_a")) == expected
    assert ("excluded partitions" in result.prose) == (fleet.major < 18)


def test_patterns_of_databases(fleet):
    for flags, expected in [
        (["-d", "shop_*"], ["shop_a", "shop_b"]),
        (['shop_b|"Sales"'], ['"Sales"', "shop_b"]),
        (["*", "--exclude-database=shop_a,Sales"], ["shop_b"]),
        (["-a", "--exclude-database", "SHOP_?"], ['"Sales"']),
    ]:
        assert databases(chosen(fleet, *flags)) == expected, flags


def test_a_name_is_never_taken_for_a_pattern(fleet):
    fleet.sql('CREATE DATABASE "shop_?"')
    fleet.sql('CREATE TABLE "log_*" ()', 'CREATE SCHEMA "oth*"', database="shop_?")
    try:
        odd = ['"shop_?".public."log_*"']
        assert chosen(fleet, "shop_?") == chosen(fleet, "-a", "-t", "log_*") == odd
        assert chosen(fleet, "-a", "-n", "oth*") == []
        fleet.sql('ALTER DATABASE "shop_?" ALLOW_CONNECTIONS false')
        assert "refuses connections" in fleet.run("vacuum", "shop_?", code=1).stderr
    finally:
        fleet.sql('DROP DATABASE "shop_?" (FORCE)')


def test_patterns_that_are_bad_or_match_nothing(fleet):
    for flags, cause in [
        (["-t", "absent*"], "there is no table absent*"),
        (["-N", "absent*"], "there is no schema absent*"),
        (["-d", "absent*"], "no database is named or matches absent*"),
        (["-t", "a[b"], "invalid regular expression"),
        (["--exclude-table=a[b"], "invalid regular expression"),
        (["-a", "--exclude-database=a(b"], "invalid regular expression"),
        (["--exclude-table=a.b.c.d"], "too many dots"),
        (["--exclude-table="], "needs a value"),
        (["--exclude-database", "password=sesame"], "takes a name or a pattern"),
        (["--exclude-database=postgres"], "is excluded"),
        (["--full", "--exclude-table=absent"], "--exclude-table=absent matches nothing"),
    ]:
        result = fleet.run("vacuum", *flags, code=1)
        assert cause in result.stderr and result.stdout == "", flags

    idle = ["vacuum", "shop_b", "-torders", "--exclude-table=x*", "--exclude-database=x'; --"]
    assert fleet.run(*idle).stderr.count("matches nothing") == 2
    assert fleet.run(*idle, "-q").output == ""


def test_a_database_that_the_provider_has_closed_can_be_left_out(fleet):
    fleet.sql("CREATE ROLE cron LOGIN", "CREATE DATABASE provider")
    fleet.sql("REVOKE CONNECT ON DATABASE provider FROM PUBLIC")
    nightly = ["vacuum", "-aq", "-Ucron", "-Npublic,other"]
    advice = re.search(r"--exclude-database=\w+", fleet.run(*nightly, code=2).stderr)
    assert fleet.run(*nightly, advice[0]).output == ""


def test_a_standby_can_be_skipped(site):
    site.sql("CREATE TABLE t ()")
    standby = site.standby()
    assert "standby" in standby.run("vacuum", code=1).stderr
    assert "is a standby" in standby.run("vacuum", "--skip-standby").stdout
    assert standby.run("vacuum", "-aq", "--skip-standby", "--engine=on").output == ""
    report = json.loads(standby.run("vacuum", "--skip-standby", "--format=json").stdout)
    assert report["standby"] and report["complete"] and report["tables"] == []
    standby.sql("SELECT pg_promote()")
    assert "Done: 1 table" in standby.run("vacuum", "-tt", "--skip-standby").stdout
