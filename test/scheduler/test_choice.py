"""Which tables the scheduler takes, why, and in which order."""

from horizon.kit import preloaded
from scheduler.kit import FLUSH, Scheduled

from harness.wraparound import AGE_AT_STOP_LIMIT


def test_it_is_off_until_a_reload_and_needs_no_extension(db):
    db.run("DROP EXTENSION pg_upkeep")
    db.bloated()
    assert db.value("SHOW pg_upkeep.scheduler") == "off"
    db.session.wait_for("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'UpkeepScheduler'")
    assert db.dead_rows() == 500

    db.start()
    db.session.wait_for("SELECT pg_stat_get_dead_tuples('t'::regclass) = 0")
    db.run("CREATE EXTENSION pg_upkeep")
    job = db.done()
    assert (job.database_name, job.schema_name, job.reason) == ("postgres", "public", "dead rows")
    assert (job.rows_removed, job.rows_not_removable, job.times_given_way) == (500, 0, 0)
    assert job.pages_scanned == job.table_pages > 30
    assert job.wal_bytes > 0 and job.duration.total_seconds() > 0


def test_it_starts_at_four_fifths_of_the_thresholds_of_autovacuum(db):
    """For 1,000 rows those are 250 dead rows, and 1,200 inserts."""
    for name, dead in (("below", 200), ("above", 201)):
        db.table(name)
        db.run(f"DELETE FROM {name} WHERE id <= {dead}")
    for name, inserts in (("few", 800), ("many", 961)):
        db.table(name)
        db.run(f"INSERT INTO {name} SELECT FROM generate_series(1, {inserts})")
    db.run(FLUSH)
    db.start(autovacuum_analyze_threshold=9999)  # An analysis would move the thresholds.
    db.settle()
    assert sorted(db.vacuumed()) == ["above", "many"]
    assert db.done("many").reason == "inserts"


def test_storage_parameters_and_size(db):
    db.bloated("eager", 10, options="WITH (autovacuum_vacuum_scale_factor = 0.01)")
    db.bloated("patient", 90, options="WITH (autovacuum_vacuum_threshold = 5000)")
    db.bloated("disabled", options="WITH (autovacuum_enabled = false)")
    db.bloated("unlogged", kind="UNLOGGED TABLE")
    db.bloated("temporary", kind="TEMP TABLE")
    db.bloated("small", 100, rows=150)
    db.table("no_inserts", options="WITH (autovacuum_vacuum_insert_threshold = -1)")
    db.run("INSERT INTO no_inserts SELECT FROM generate_series(1, 5000)")
    expected = ["eager", "unlogged"]
    if db.cluster.installation.major >= 18:
        db.bloated("capped", 10, options="WITH (autovacuum_vacuum_max_threshold = 50)")
        expected.insert(0, "capped")
    db.start()
    db.settle()
    assert sorted(db.vacuumed()) == expected
    assert db.view("history", "disabled") == []


def test_a_toast_table_is_judged_by_itself_under_its_owners_name(db):
    for name, options in (("t", ""), ("off", "WITH (autovacuum_enabled = false)")):
        db.run(
            f"CREATE TABLE {name} (body text STORAGE EXTERNAL) {options}",
            f"INSERT INTO {name} SELECT repeat('x', 100000) FROM generate_series(1, 10)",
            f"DELETE FROM {name}",
            FLUSH,
        )
    db.start()
    db.settle()
    assert db.vacuumed() == ["t"]
    job = db.done()
    assert job.is_toast and not job.analyzed
    assert job.relid == db.value("SELECT reltoastrelid FROM pg_class WHERE relname = 't'")


def test_the_toast_table_of_another_access_method_is_left_alone(db):
    """The update stands in for an access method that keeps its TOAST tables in heaps."""
    db.run(
        "CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler",
        "CREATE TABLE t (body text STORAGE EXTERNAL) USING other",
        "INSERT INTO t SELECT repeat('x', 100000) FROM generate_series(1, 10)",
        "UPDATE pg_class SET relam = 2 WHERE oid = (SELECT max(reltoastrelid) FROM pg_class)",
        FLUSH,
    )
    db.start()
    db.settle()
    assert [job for job in db.view("history") if job.schema_name == "pg_toast"] == []


def test_each_leaf_is_vacuumed_once_and_parents_never(db):
    db.run("CREATE TABLE parent (id int, v int, pad char(270)) PARTITION BY LIST (v)")
    for value in range(2):
        db.table(f"leaf{value}")
        db.run(
            f"UPDATE leaf{value} SET v = {value}",
            f"ALTER TABLE parent ATTACH PARTITION leaf{value} FOR VALUES IN ({value})",
        )
    db.run(FLUSH)
    db.start(min_table_size=0)
    db.settle()
    assert sorted(db.vacuumed()) == ["leaf0", "leaf1"]
    assert db.view("queue") == db.view("history", "parent") == []


def test_include_and_exclude_patterns(db):
    db.run("CREATE SCHEMA shop", "CREATE SCHEMA other")
    names = ["orders", "orders_old", "shop.a", "shop.b", "other.c", '"A.b ""*"', '"A.b ""x"', "d"]
    for name in names:
        db.bloated(name)
    db.start(
        include='marker*, ORD*S*, shop . *, "A.b ""*", elsewhere.*.*, post*.public.d',
        exclude="*_old,postgres.shop.b",
    )
    db.settle()
    assert sorted(db.vacuumed()) == ['A.b "*', "a", "d", "orders"]

    db.configure(include="")
    db.done("c")


def test_wraparound_comes_before_bloat_and_overrides_a_disabled_table(db):
    db.table("old", options="WITH (autovacuum_enabled = off, autovacuum_freeze_max_age = 100000)")
    db.bloated("least", 30)
    db.bloated("most", 90)
    db.run("CREATE DATABASE other")
    other = Scheduled(db.cluster, "other")
    other.bloated("half", 50)
    db = db.aged(90_000)
    db.start(max_workers=1, naptime="1h")
    db.done("least")
    assert db.vacuumed() == ["old", "most", "half", "least"]
    assert db.done("old").reason == "xid age"
    assert db.value("SELECT age(relfrozenxid) FROM pg_class WHERE relname = 'old'") <= 50_010


def test_multixact_age(db):
    db.table(options="WITH (autovacuum_multixact_freeze_max_age = 10000)")
    db.run("CREATE TABLE locked AS SELECT 1")
    db.start()
    db.run(
        """DO $$ BEGIN FOR i IN 1..9500 LOOP
               PERFORM FROM locked FOR SHARE;
               BEGIN PERFORM FROM locked FOR UPDATE; EXCEPTION WHEN others THEN RAISE; END;
               COMMIT;
           END LOOP; END $$"""
    )
    assert db.done().reason == "multixact age"
    assert db.value("SELECT mxid_age(relminmxid) FROM pg_class WHERE relname = 't'") < 8000


def test_it_works_while_xids_are_refused_and_advances_the_horizon(new_db, installation):
    db = new_db(preloaded(installation, autovacuum=False))
    db.bloated()
    db = db.aged(AGE_AT_STOP_LIMIT)
    db.run(
        "VACUUM (FREEZE) "
        + db.value(
            """SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
               WHERE relkind = 'r' AND relname <> 't'"""
        )
    )
    age = "SELECT age(datfrozenxid) FROM pg_database WHERE datname = 'postgres'"
    assert db.value(age) > 2_000_000_000
    db.start()
    job = db.done()
    assert job.reason == "xid age" and not job.analyzed
    assert db.value(age) == 0


def test_a_table_is_not_vacuumed_again_until_the_removal_cutoff_moves(db):
    names = ["a", "b", "c"]
    for name in names:
        db.table(name)
    snapshot = db.snapshot()
    for name in names:
        db.delete(name)
    db.start()
    for name in names:
        assert db.done(name).rows_not_removable == 500
        db.wait("queue", name, state="horizon pinned")
        db.delete(name, 70)
    db.settle()
    db.settle()
    assert sorted(db.vacuumed()) == names

    snapshot.run("COMMIT")
    for name in names:
        assert db.done(name, 2, vacuumed=True).rows_removed == 700


def test_an_old_table_is_not_vacuumed_again_while_the_removal_cutoff_is_held(new_db):
    db = new_db({"max_prepared_transactions": 1})
    db.table(options="WITH (autovacuum_freeze_max_age = 100000)")
    db.run("BEGIN", "SELECT pg_current_xact_id()", "PREPARE TRANSACTION 'pin'")
    db = db.aged(90_000)
    db.start()
    db.wait("queue", "t", reason="xid age", state="horizon pinned")
    db.settle()
    assert db.vacuumed() in ([], ["t"])

    db.run("ROLLBACK PREPARED 'pin'")
    db.session.wait_for("SELECT age(relfrozenxid) < 60000 FROM pg_class WHERE relname = 't'")


def test_after_a_crash_the_visibility_map_stands_in_for_the_counters(db):
    db.bloated("bloated")
    db.table("clean")
    db.table("touched")
    db.run("DELETE FROM touched WHERE id <= 20")
    db.cluster.restart("immediate")
    db = Scheduled(db.cluster)
    assert db.dead_rows("bloated") == 0

    db.start()
    db.settle()
    job = db.done("bloated")
    assert (job.reason, job.analyzed) == ("visibility map", True)
    assert db.done("touched").reason == "no statistics"
    assert db.dead_rows("touched") == 20
    assert db.vacuumed() == ["bloated"]
    assert db.view("history", "clean") == []


def test_who_analyzes(new_db):
    db = new_db({"autovacuum": "on", "autovacuum_naptime": "1h"})
    db.bloated("vacuumed")
    db.bloated("changed", 15)
    db.start()
    db.settle()
    assert db.done("vacuumed").analyzed
    assert db.value("SELECT pg_stat_get_mod_since_analyze('vacuumed'::regclass)") == 0
    assert db.view("history", "changed") == []

    db.configure(autovacuum="off")
    job = db.done("changed")
    assert (job.reason, job.vacuumed, job.analyzed) == ("changed rows", False, True)
    assert db.value("SELECT reltuples FROM pg_class WHERE relname = 'changed'") == 850


def test_an_idle_database_is_not_connected_to_again(db):
    commits = "SELECT xact_commit FROM pg_stat_database WHERE datname = 'template1'"
    db.start()
    db.settle()
    db.settle()
    before = db.value(commits)
    db.settle()
    db.settle()
    assert db.value(commits) == before > 0


def test_age_brings_it_back_only_to_idle_databases_with_a_large_table(db):
    commits = "SELECT xact_commit FROM pg_stat_database WHERE datname = 'template1'"
    db.run("CREATE DATABASE other")
    other = Scheduled(db.cluster, "other")
    other.table("old", options="WITH (autovacuum_freeze_max_age = 100000)")
    other.run(FLUSH)
    db.start(min_table_size="200kB")
    db.settle()
    db.settle()
    before = db.value(commits)
    assert db.vacuumed() == []

    db.run(
        """DO $$ BEGIN FOR i IN 1..95000 LOOP
               PERFORM pg_current_xact_id(); COMMIT;
           END LOOP; END $$"""
    )
    assert db.done("old").reason == "xid age"
    db.settle()
    assert db.value(commits) == before > 0
