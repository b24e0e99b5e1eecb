"""Settings as people type them. A bad one stops the scheduler, and never widens its work."""

import re

import psycopg
import pytest
from engine.kit import Gate
from scheduler.kit import FLUSH, Scheduled

from harness.session import wait_for

ON = {"pg_upkeep.scheduler": "on"}
UNMATCHED = re.compile(r'WARNING:  pg_upkeep: pattern "(.*)" in "pg_upkeep.scheduler_(\w+)" match')


def write_and_reload(db, text):
    """The server may refuse the file, so this does not wait for it to be applied."""
    with (db.cluster.data / "postgresql.conf").open("a") as file:
        file.write(text + "\n")
    db.run("SELECT pg_reload_conf()")


def test_spare_commas_spaces_and_capitals_mean_nothing(db):
    for name in ("ledger", "audit", "orders"):
        db.bloated(name)
    db.start(exclude=' , Public . LEDGER,,\t"audit", ', include="*,", quiet_hours="1:00-2:00, ")
    db.settle()
    assert db.vacuumed() == ["orders"]
    assert db.wait("status", tables_due=0) == ("running", None, 0)


def test_alter_system_takes_a_list_without_quotes(db):
    db.run("ALTER SYSTEM SET pg_upkeep.scheduler_exclude = ledger, 'shop.*'")
    db.configure()
    assert db.connect().value("SHOW pg_upkeep.scheduler_exclude") == "ledger, shop.*"


def test_alter_system_refuses_a_bad_list(db):
    bad = {
        "include": [",", " , ,", "a..b", "a.b.c.d", '"a', "a b", '""', "x" * 200],
        "exclude": ["a.", "a, b c"],
        "quiet_hours": ["9-17", "09:00", "09:00-09:00", "25:00-01:00", "1:60-2:00", ","],
    }
    for name, values in bad.items():
        for value in values:
            with pytest.raises(psycopg.errors.InvalidParameterValue, match="Expected a comma"):
                db.run(f"ALTER SYSTEM SET pg_upkeep.scheduler_{name} = '{value}'")


def test_a_bad_list_shows_in_the_file_settings_before_a_reload(db):
    db.cluster.configure({"pg_upkeep.scheduler_exclude": "a b"})
    assert db.rows("SELECT name FROM pg_file_settings WHERE error IS NOT NULL") == [
        ("pg_upkeep.scheduler_exclude",)
    ]


@pytest.mark.parametrize(
    ("name", "bad", "good"),
    [("exclude", "ledger audit", "ledger"), ("min_table_size", "10 gb", "64kB")],
)
def test_it_idles_from_the_start_until_a_bad_setting_is_mended(db, name, bad, good):
    db.bloated("ledger")
    db.bloated("orders")
    setting = f"pg_upkeep.scheduler_{name}"
    db.cluster.configure(ON | {"pg_upkeep.scheduler_exclude": "ledger", setting: bad}).restart()
    db = Scheduled(db.cluster)
    reason = db.idle(setting).reason
    assert f'"{bad}"' in reason
    db.configure(naptime="20ms")
    assert db.view("history") == db.view("jobs") == db.view("queue") == []

    db.configure(**{name: good})
    db.settle()
    assert db.vacuumed() == ["orders"]
    assert db.cluster.log().count(f"WARNING:  pg_upkeep: scheduler is idle: {reason}") == 1


def test_a_bad_list_troubles_no_parallel_query(db):
    """Each parallel worker checks its leader's settings again."""
    db.configure(exclude="a b")
    session = db.connect("SET debug_parallel_query = on")
    plan = session.rows("EXPLAIN ANALYZE SELECT count(*) FROM pg_class")
    assert "Workers Launched: 1" in str(plan)


def test_a_bad_list_that_was_stored_before_the_library_was_loaded(new_cluster):
    db = Scheduled(new_cluster(ON))
    db.run("ALTER SYSTEM SET pg_upkeep.scheduler_include = 'orders invoices'")
    db.run("CREATE EXTENSION pg_upkeep")
    db.idle("shared_preload_libraries")
    db.cluster.configure({"shared_preload_libraries": "pg_upkeep"}).restart()
    Scheduled(db.cluster).idle("orders invoices")


def test_a_bad_edit_stops_the_jobs(db):
    edits = {
        "pg_upkeep.scheduler_exclude = 'other t'": "invalid value",
        "pg_upkeep.scheduler_include = ','": "invalid value",
        "pg_upkeep.scheduler_quiet_hours = '10pm-6am'": "22:00-06:00",
        "pg_upkeep.scheduler_pause_hours = 'Sat-Sun'": "times after each day",
        "pg_upkeep.scheduler_max_workers = 0": "invalid value",
        "pg_upkeep.scheduler = 'no way'": "invalid value",
        "pg_upkeep.scheduler_excluded = 't'": "unrecognized configuration parameter",
        "pg_upkeep.exclude = 't'": "unrecognized configuration parameter",
        "upkeep.scheduler_exclude = 't'": "unrecognized configuration parameter",
        "scheduler_exclude = 't'": "unrecognized configuration parameter",
        "pg_upkeep.scheduler_exclude = other, t": "syntax error in file",
        "work_mem = = 1\npg_upkeep.scheduler_exclude = 't'": "is not in effect",
        "wrok_mem = 1\npg_upkeep.scheduler_exclude = 't'": "is not in effect",
    }
    db.bloated()
    gate = Gate(db, "cutoffs")
    db.start(exclude="pg_am")
    file = db.cluster.data / "postgresql.conf"
    sound = file.read_text()
    for count, (edit, reason) in enumerate(edits.items(), 1):
        gate.wait()
        write_and_reload(db, edit)
        db.idle(reason)
        job = db.wait("history", "t", count)
        assert (job.outcome, job.message) == (
            "stopped",
            "a setting of the scheduler became invalid",
        )
        # A job for another table, such as one of information_schema, may take longer to stop.
        wait_for(lambda: db.view("jobs") == db.view("queue") == [], "the views to empty")
        file.write_text(sound)
        db.configure()
    gate.open()
    db.done()


def test_mistakes_that_do_not_concern_it_stop_nothing(db):
    db.bloated()
    gate = Gate(db, "cutoffs")
    db.configure(max_workers="many", exclude="a b")
    db.start(max_workers=1, exclude="pg_am")
    gate.wait()
    write_and_reload(db, "other.scheduler = on\npg_upkeep.enabeld = on\nwork_mem = = 1")
    wait_for(lambda: "scheduler LOG:  syntax error" in db.cluster.log(), "the launcher to reload")
    gate.open()
    db.done()
    assert [job.outcome for job in db.view("history", "t")] == ["done"]


def test_a_bad_setting_is_reported_while_it_is_off(db):
    assert db.wait("status", state="off").tables_due is None
    db.configure(**{"pg_upkeep.scheduler": "enabled"})
    wait_for(lambda: '"enabled"' in (db.view("status")[0].reason or ""), "the reason")
    assert 'scheduler is off: invalid value for parameter "pg_upkeep.scheduler"' in db.cluster.log()


def test_a_pattern_that_matches_nothing_draws_one_warning(db):
    db.run("CREATE DATABASE other", 'CREATE TABLE "Ledger" ()', "CREATE TABLE small ()")
    db.run("CREATE TABLE parent (a int) PARTITION BY LIST (a)")
    Scheduled(db.cluster, "other").run("CREATE TABLE elsewhere ()")
    db.start(exclude="Ledger , small, parent, elsewhere, other.elsewhere", include="*, ord%")
    db.settle()
    db.configure(naptime="20ms")
    db.settle()
    expected = [("ord%", "include"), ("Ledger", "exclude"), ("other.elsewhere", "exclude")]
    assert UNMATCHED.findall(db.cluster.log()) == expected

    db.run("ALTER TABLE small RENAME TO renamed", FLUSH)
    wait_for(lambda: UNMATCHED.findall(db.cluster.log())[3:], "another warning")
    assert UNMATCHED.findall(db.cluster.log()) == [*expected, ("small", "exclude")]


def family(db):
    """A table with a partition two levels down, whose TOAST table is due as well."""
    db.run(
        "CREATE TABLE ledger (id int, pad char(270), body text STORAGE EXTERNAL) "
        "PARTITION BY RANGE (id)",
        "CREATE TABLE middle PARTITION OF ledger DEFAULT PARTITION BY RANGE (id)",
        "CREATE TABLE leaf PARTITION OF middle DEFAULT",
        "INSERT INTO ledger SELECT g, '', repeat('x', 3000) FROM generate_series(1, 1000) g",
        "DELETE FROM ledger",
        FLUSH,
    )


def test_wildcards_and_inheritance_do_not_reach_children(db):
    """In 0.1.0 these lists already had this meaning."""
    family(db)
    db.run("CREATE SCHEMA hot", "ALTER TABLE leaf SET SCHEMA hot")
    db.bloated("hot.child")
    db.run("CREATE TABLE ancestor ()", "ALTER TABLE hot.child INHERIT ancestor")
    db.start(include="public.*, ancestor, led*")
    db.settle()
    assert db.vacuumed() == []
    assert UNMATCHED.findall(db.cluster.log()) == [("led*", "include")]

    db.configure(include="", exclude="public.*, ancestor")
    db.done("leaf")
    db.done("child")


def test_a_name_covers_partitions_and_their_toast_tables(db):
    family(db)
    db.bloated("orders")
    db.start(exclude="*.ledger")
    db.settle()
    assert db.vacuumed() == ["orders"]

    toast = db.value("SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = 'leaf'")
    db.configure(include="ledger, marker*", exclude=toast)
    assert not db.done("leaf").is_toast
    db.settle()
    assert db.vacuumed() == ["orders", "leaf"]

    db.configure(exclude="*toast*")
    db.done("leaf", is_toast=True)


def test_a_pattern_covers_a_name_that_the_server_cut_short(db):
    names = ["a" * 70, "b" * 62 + "é"]
    for name in names:
        db.bloated(name)
    db.bloated("c" * 62)
    db.start(exclude=", ".join([*names, "c" * 70]))
    db.settle()
    assert db.vacuumed() == ["c" * 62]


def test_a_pattern_in_utf8_covers_a_name_in_another_encoding(db):
    db.run("CREATE DATABASE win ENCODING 'WIN1252' TEMPLATE template0")
    rows = "AS SELECT g::char(900) FROM generate_series(1, 1000) g"
    with db.cluster.connect("win", client_encoding="UTF8") as session:
        session.run(
            f"CREATE TABLE café {rows}",
            f"DO $$ BEGIN EXECUTE format('CREATE TABLE %I {rows}', 'odd' || chr(129)); END $$",
        )
    db.start(exclude="café")
    db.done("odd?")
    db.settle()
    assert db.vacuumed() == ["odd?"]


@pytest.mark.parametrize(
    "change", [{"exclude": "leaf"}, {"exclude": "ledger"}, {"include": "marker*"}], ids=str
)
def test_an_exclusion_reaches_jobs_that_are_running_or_queued(db, change):
    family(db)
    gate = Gate(db, "cutoffs")
    db.start(max_workers=1, naptime="1h")
    gate.wait()
    db.wait("queue", "leaf", state="ready")
    db.configure(**change)
    assert db.wait("history", "leaf", outcome="stopped").message == "the table was excluded"
    gate.open()
    db.configure(naptime="30ms")
    db.settle()
    assert db.vacuumed() == []
