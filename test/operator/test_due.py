"""pg_upkeep vacuum --due, with autovacuum itself as the judge."""

import json
import re

import pytest

from harness.session import wait_for

ROWS = "SELECT a, 'x' AS b FROM generate_series(1, {}) a"
WIDE = "SELECT a, repeat('x', 9000) FROM generate_series(1, 100) a"
NO_INSERTS = "autovacuum_vacuum_insert_threshold = -1"

# Each has 1,000 rows: its storage parameters, and what then happens to it.
CASES = {
    "quiet": ("", ""),
    "at_threshold": ("", "DELETE FROM {} WHERE a <= 250"),
    "past_threshold": ("", "DELETE FROM {} WHERE a <= 251"),
    "at_analysis": ("", "DELETE FROM {} WHERE a <= 150"),
    "past_analysis": ("", "DELETE FROM {} WHERE a <= 151"),
    "patient": ("autovacuum_vacuum_scale_factor = 0.9", "DELETE FROM {} WHERE a <= 500"),
    "octal": (
        "autovacuum_vacuum_threshold = '010', autovacuum_vacuum_scale_factor = 0",
        "DELETE FROM {} WHERE a <= 9",
    ),
    "exponent": ("autovacuum_vacuum_threshold = '1e3'", "DELETE FROM {} WHERE a <= 500"),
    "few_inserts": ("", f"INSERT INTO {{}} {ROWS.format(1000)}"),
    "frozen_inserts": ("", f"INSERT INTO {{}} {ROWS.format(1100)}"),
    "inserts": ("", f"INSERT INTO {{}} {ROWS.format(1201)}"),
    "no_inserts": (NO_INSERTS, f"INSERT INTO {{}} {ROWS.format(5000)}"),
    "toast": ("", f"INSERT INTO {{0}} {WIDE}; DELETE FROM {{0}} WHERE length(b) > 1 AND a < 20"),
    "toast_inherits": (
        "autovacuum_vacuum_threshold = 999",
        f"INSERT INTO {{0}} {WIDE}; DELETE FROM {{0}} WHERE length(b) > 1 AND a < 20",
    ),
    "toast_has_its_own": (
        f"autovacuum_vacuum_threshold = 999, toast.{NO_INSERTS}",
        f"INSERT INTO {{0}} {WIDE}; DELETE FROM {{0}} WHERE length(b) > 1 AND a < 20",
    ),
}
CAPPED = {"capped": ("autovacuum_vacuum_max_threshold = 10", "DELETE FROM {} WHERE a <= 11")}

DONE_BY_AUTOVACUUM = """SELECT c.relname FROM pg_class c JOIN pg_stat_all_tables s
    ON relid IN (c.oid, c.reltoastrelid) WHERE relnamespace = 'public'::regnamespace AND {} > 0"""


def due(site, *flags):
    """Each table that is due, with the reason."""
    listed = site.run("vacuum", "--due", "--dry-run", "--format=json", "-npublic", *flags).stdout
    return {table["name"]: table["due_for"] for table in json.loads(listed)["tables"]}


def done(site, *flags):
    """Each table that got a statement, with the words of that which matter here."""
    lines = site.run("vacuum", "--due", "-e", *flags).stderr.splitlines()
    return {
        name: " ".join(re.findall("VACUUM|FREEZE|ANALYZE", line))
        for line in lines
        if re.match("VACUUM|ANALYZE", line)
        for name in re.findall(r"public\.(\w+)", line)
    }


def settle(site, *statements):
    """Run the statements, and wait until the counters have them."""
    before = site.value("SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = 'marker'") or 0
    site.sql("CREATE SCHEMA IF NOT EXISTS aside", "CREATE TABLE IF NOT EXISTS aside.marker ()")
    site.sql(*statements)
    site.sql("INSERT INTO aside.marker DEFAULT VALUES")
    site.await_counters(
        f"SELECT n_tup_ins > {before} FROM pg_stat_user_tables WHERE relname = 'marker'"
    )


def test_due_tables_are_those_that_autovacuum_takes(site):
    cases = CASES | (CAPPED if site.major >= 18 else {})
    settle(
        site,
        *(
            f"CREATE TABLE {name} WITH (fillfactor = 100{', ' * bool(options)}{options})"
            f" AS {ROWS.format(1000)}; ALTER TABLE {name} ALTER b SET STORAGE EXTERNAL"
            for name, (options, _) in cases.items()
        ),
    )
    settle(site, "VACUUM (FREEZE, ANALYZE)")
    settle(site, *(change.format(name) for name, (_, change) in cases.items() if change))

    vacuums, analyses = due(site), due(site, "-Z")
    assert vacuums["past_threshold"] == "dead rows" and vacuums["inserts"] == "inserts"
    assert vacuums["toast"] == "TOAST dead rows" and analyses["past_analysis"] == "changed rows"
    assert ("frozen_inserts" in vacuums) == (site.major >= 18)
    assert not {"toast", "toast_has_its_own"} & set(due(site, "--no-process-toast"))

    # A worker goes through all its tables before it ends.
    site.cluster.reload({"autovacuum_naptime": 1, "autovacuum_max_workers": 1})
    with site.connect() as session:

        def taken(counter):
            return {name for (name,) in session.rows(DONE_BY_AUTOVACUUM.format(counter))}

        wait_for(lambda: taken("autovacuum_count") >= set(vacuums), "the vacuums")
        wait_for(lambda: taken("autoanalyze_count") >= set(analyses), "the analyses")
        assert taken("autoanalyze_count") == set(analyses)

        # An analysis changes the number of rows, and so the next round's thresholds.
        assert taken("autovacuum_count") - set(vacuums) <= set(analyses)
    assert not {"at_threshold", "patient", "exponent", "few_inserts", "no_inserts"} & set(vacuums)


def test_only_the_due_part_is_done_and_then_nothing_is_due(site):
    names = ["quiet", "changed", "dead", "both_of_them", "switched_off", "aged"]
    settle(
        site,
        *(f"CREATE TABLE {name} AS {ROWS.format(1000)}" for name in names),
        "ALTER TABLE dead SET (autovacuum_analyze_threshold = 9999)",
        "ALTER TABLE switched_off SET (autovacuum_enabled = off)",
        "CREATE TABLE parent (a int, b text) PARTITION BY RANGE (a)",
        "CREATE TABLE leaf PARTITION OF parent DEFAULT",
    )
    assert due(site, "-Z")["parent"] == "partitions"
    settle(site, "VACUUM ANALYZE")
    site.set_age(200_000)
    settle(
        site,
        "ALTER TABLE aged SET (autovacuum_freeze_max_age = 100000)",
        "CREATE TABLE empty (b text)",
        f"CREATE TABLE young AS {ROWS.format(10)}",
    )
    settle(site, f"ANALYZE {', '.join(names)}, parent")
    settle(
        site,
        "DELETE FROM changed WHERE a <= 200",
        *(f"DELETE FROM {name} WHERE a <= 500" for name in names[2:5]),
        f"INSERT INTO parent {ROWS.format(100)}",
    )
    assert done(site, "-z") == {
        "changed": "ANALYZE",
        "dead": "VACUUM",
        "both_of_them": "VACUUM ANALYZE",
        "switched_off": "VACUUM ANALYZE",
        "aged": "VACUUM FREEZE",
        "leaf": "ANALYZE",
        "parent": "ANALYZE",
    }
    assert site.table_age("aged") < 100
    settle(site)
    result = site.run("vacuum", "--due", "-z", "-npublic")
    assert "Not due: 10 tables." in result.stdout and "Done: 0 tables" in result.stdout

    # A crash empties the counters, so only a table without any page is known to be clean.
    settle(site, "DELETE FROM quiet")
    site.cluster.restart("immediate")
    assert due(site) == dict.fromkeys([*names, "young", "leaf"], "no counters")
    site.run("vacuum", "--due", "-npublic")
    assert site.value("SELECT pg_relation_size('quiet')") == 0
    settle(site)
    assert due(site) == {}


def test_after_a_switch_back_the_counters_of_the_first_turn_are_not_trusted(site):
    if site.major < 15:
        pytest.skip("this server discards its counters when it becomes a standby")
    settle(site, f"CREATE TABLE t AS {ROWS.format(1000)}")
    settle(site, "VACUUM ANALYZE t")
    assert due(site) == {}

    first, second = site.cluster, site.standby().cluster
    second.wait_for_replay(first)
    first.stop()
    second.connect().run("SELECT pg_promote()", "DELETE FROM t WHERE a <= 500")
    (first.data / "standby.signal").touch()
    first.configure({"primary_conninfo": f"host={second.directory} user=postgres"}).start()
    first.wait_for_replay(second)

    # The server tells the time of a file in whole seconds.
    session = first.connect()
    session.wait_for(
        "SELECT date_trunc('second', now()) > pg_stat_get_last_analyze_time(%s)",
        session.value("SELECT 't'::regclass::oid"),
    )
    session.run("SELECT pg_promote()")
    assert session.value("SELECT pg_stat_get_vacuum_count('t'::regclass)") == 1
    assert due(site) == {"t": "no counters"}
    site.run("vacuum", "--due", "-npublic")
    assert due(site) == {}
    assert "due for" not in site.run("vacuum", "--due", "--dry-run", "-npublic").stdout
