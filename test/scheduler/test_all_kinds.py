"""With "all", the scheduler does every kind of work that autovacuum does, and some more."""

import pytest
from scheduler.kit import FLUSH, Scheduled

from harness.session import wait_for
from harness.wraparound import use_up_multixacts

FORCED = "SELECT sum(autovacuum_count + autoanalyze_count) FROM pg_stat_all_tables"
SIZE = "SELECT pg_relation_size(%s)"


@pytest.fixture
def db(plain_db):
    return plain_db


def test_small_tables_catalogs_toast_and_other_access_methods(db):
    db.run("CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler")
    db.bloated("small", rows=200)
    db.bloated("foreign_method", rows=200, options="USING other")
    db.bloated("unlogged", rows=200, kind="UNLOGGED TABLE")
    db.run(
        "CREATE TABLE toasted (v text STORAGE EXTERNAL)",
        "INSERT INTO toasted VALUES (repeat('x', 900000))",
        "SELECT lo_from_bytea(77777, repeat(md5(''), 30000)::bytea)",
        FLUSH,
        "VACUUM ANALYZE",
        "DELETE FROM small",
        "DELETE FROM foreign_method",
        "DELETE FROM unlogged",
        "DELETE FROM toasted",
        "SELECT lo_unlink(77777)",
        FLUSH,
    )
    db.start_all()

    for table in ("small", "unlogged"):
        job = db.done(table, reason="dead rows")
        assert job.analyzed and job.rows_removed == 100
    assert db.done("toasted", is_toast=True).rows_removed > 400
    for table in ("foreign_method", "pg_largeobject"):
        job = db.done(table, reason="dead rows")
        assert job.vacuumed and job.analyzed and job.rows_removed is None
    for table in ("small", "foreign_method", "pg_largeobject"):
        assert db.value(SIZE, table) == 0 == db.dead_rows(table)
    assert db.value(FORCED) == 0


def test_a_locked_catalog_is_not_taken_for_vacuumed(db):
    db.run("SELECT lo_from_bytea(77777, repeat(md5(''), 30000)::bytea)", "SELECT lo_unlink(77777)")
    holder = db.connect("BEGIN", "LOCK pg_largeobject IN SHARE MODE")
    db.run(FLUSH)
    db.start_all(log_autovacuum_min_duration=0)
    db.wait("queue", "pg_largeobject", state="locked")
    assert db.view("history", "pg_largeobject") == []
    holder.run("COMMIT")
    db.done("pg_largeobject", vacuumed=True)
    assert 'automatic vacuum of table "postgres.pg_catalog.pg_largeobject"' in db.cluster.log()


@pytest.mark.parametrize(("exclude", "home"), [("", "postgres"), ("postgres.*.*", "other")])
def test_a_shared_catalog_is_cleaned_once(db, exclude, home):
    db.run("CREATE DATABASE other", "CREATE DATABASE third", "VACUUM ANALYZE pg_authid")
    db.start_all(exclude=exclude)
    for name in ("other", "third"):
        elsewhere = Scheduled(db.cluster, name)
        db.settle(elsewhere)
        db.settle(elsewhere)

    # The rows are counted for no database.
    db.run("; ".join(f"CREATE ROLE r{n}; DROP ROLE r{n}" for n in range(200)), FLUSH)
    db.settle(elsewhere)
    db.settle(elsewhere)
    assert [job.database_name for job in db.view("history", "pg_authid")] == [home]
    assert db.dead_rows("pg_authid") == 0


def test_settings_for_size_and_truncation_count_if_they_were_chosen(db):
    db.bloated("small", rows=200, percent=100)
    db.bloated("large", percent=100)
    db.start_all(min_table_size="128kB", truncate="off")
    db.done("large")
    db.settle()
    assert db.value(SIZE, "large") > 0 and "small" not in db.vacuumed()


@pytest.mark.parametrize("counter", ["xid", "multixact"])
def test_every_database_is_frozen_before_the_server_forces_it(db, counter):
    db.run(
        "CREATE TABLE empty (id int)",
        "CREATE TABLE disabled (v text) WITH (autovacuum_enabled = off)",
        "CREATE DATABASE closed ALLOW_CONNECTIONS false",
    )
    if counter == "xid":
        db, age = db.aged(170_000_000), "age(datfrozenxid)"
    else:
        db.cluster.stop()
        use_up_multixacts(db.cluster, 340_000_000)
        db, age = Scheduled(db.cluster.start()), "mxid_age(datminmxid)"
    db.start_all()
    db.settle()
    db.settle()
    assert db.view("history", database_name="template0")
    db.session.wait_for(f"SELECT max({age}) < 60000000 FROM pg_database")
    assert db.value(FORCED) == 0 and "autovacuum worker" not in db.cluster.log()
    assert db.view("history", outcome="failed") == []


def test_a_young_database_that_refuses_connections_is_not_entered(db):
    db.start_all()
    db.settle()
    db.settle()
    commits = dict(db.rows("SELECT datname, xact_commit FROM pg_stat_database"))
    assert commits["template0"] == 0 < commits["template1"]


def test_a_quiet_database_is_entered_again_only_when_a_table_has_grown_old(db):
    db.run("CREATE DATABASE quiet")
    with db.cluster.connect("quiet") as quiet:
        quiet.run("CREATE TABLE t () WITH (autovacuum_freeze_max_age = 100000)")
    db.start_all()
    commits = "SELECT xact_commit FROM pg_stat_database WHERE datname = 'quiet'"

    def stays_untouched():
        before = db.value(commits)
        db.settle()
        db.settle()
        return db.value(commits) == before

    wait_for(stays_untouched, "the database to settle")
    before = db.value(commits)
    db.burn_xids(30_000)
    assert stays_untouched() and db.value(commits) == before
    db.burn_xids(60_000)
    db.settle()
    db.settle()
    assert db.view("history", "t", database_name="quiet", reason="xid age", outcome="done")


def test_the_horizon_follows_when_the_oldest_table_is_dropped(db):
    db.run("CREATE TABLE oldest ()")
    db.burn_xids(500)
    others = db.value(
        """SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
           WHERE relkind = 'r' AND relname <> 'oldest'"""
    )
    db.run(f"VACUUM (FREEZE) {others}")
    age = "SELECT age(datfrozenxid) FROM pg_database WHERE datname = 'postgres'"
    db.start_all(exclude="oldest")
    db.settle()
    assert db.value(age) > 500
    db.run("DROP TABLE oldest", FLUSH)
    db.session.wait_for(f"SELECT ({age}) < 500")


def test_partitioned_parents_are_analyzed_as_their_partitions_change(db):
    db.run(
        "CREATE TABLE parent (id int, v int) PARTITION BY RANGE (id)",
        "CREATE TABLE low PARTITION OF parent FOR VALUES FROM (0) TO (1000)",
        "CREATE TABLE middle PARTITION OF parent DEFAULT PARTITION BY HASH (id)",
        "CREATE TABLE high PARTITION OF middle FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
        "CREATE TABLE childless (id int) PARTITION BY RANGE (id)",
        "INSERT INTO parent SELECT generate_series(0, 2999), 1",
        FLUSH,
    )
    db.start_all()
    rows = "SELECT reltuples = %s FROM pg_class WHERE relname = %s"
    db.session.wait_for(rows, 3000, "parent")
    db.session.wait_for(rows, 2000, "middle")
    assert db.done("parent").reason == "changed partitions"

    # The number of rows stays the same.
    db.run("UPDATE parent SET v = 2", FLUSH)
    db.session.wait_for(
        """SELECT most_common_vals::text = '{2}' FROM pg_stats
           WHERE (tablename, attname) = ('parent', 'v')"""
    )
    db.run("DROP TABLE low", FLUSH)
    db.session.wait_for(rows, 2000, "parent")

    db.settle()
    db.settle()
    before = len(db.view("history", "parent"))
    db.run("UPDATE parent SET v = 3 WHERE id < 1020", FLUSH)
    db.settle()
    db.settle()
    assert len(db.view("history", "parent")) == before
    assert db.view("history", "childless") == []


def test_a_parent_by_inheritance_is_analyzed_as_its_children_change(db):
    db.run("CREATE TABLE parent (id int, v int)")
    for child, rows in (("large", 3000), ("small", 100)):
        db.run(f"CREATE TABLE {child} () INHERITS (parent)")
        db.run(f"INSERT INTO {child} SELECT generate_series(1, {rows}), 1", FLUSH)
    db.start_all()
    common = """SELECT most_common_vals::text = %s FROM pg_stats
                WHERE (tablename, attname, inherited) = ('parent', 'v', true)"""
    db.session.wait_for(common, "{1}")
    db.run("UPDATE parent SET v = 2", FLUSH)
    db.session.wait_for(common, "{2}")

    db.settle()
    db.settle()
    before = len(db.view("history", "parent")), len(db.view("history", "small"))
    db.run("UPDATE small SET v = 3", FLUSH)
    db.done("small", before[1] + 1)
    db.settle()
    db.settle()
    assert len(db.view("history", "parent")) == before[0]


def test_a_parent_with_a_foreign_partition_is_left_alone(db):
    db.run(
        "CREATE FOREIGN DATA WRAPPER nothing",
        "CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing",
        "CREATE TABLE parent (id int) PARTITION BY RANGE (id)",
        "CREATE TABLE here PARTITION OF parent FOR VALUES FROM (0) TO (1000)",
        "CREATE FOREIGN TABLE there PARTITION OF parent DEFAULT SERVER nowhere",
        "INSERT INTO here SELECT generate_series(0, 999)",
        FLUSH,
    )
    db.start_all()
    db.done("here", analyzed=True)
    db.settle()
    db.settle()
    assert db.view("history", "parent") == []


def test_orphaned_temporary_tables_are_dropped_and_others_are_not(db):
    # The first session after the crash must not take over this one's schema, which would empty it.
    sessions = [db.connect() for _ in range(12)]
    sessions[-1].run("CREATE TEMP TABLE orphan (id serial, v text)", "CHECKPOINT")
    db.cluster.restart("immediate")
    db = Scheduled(db.cluster)
    db.run("CREATE TEMP TABLE mine AS SELECT generate_series(1, 5000)", FLUSH)
    db.start_all(pause_hours="0:00-24:00")

    job = db.done("orphan", reason="orphaned")
    assert not job.vacuumed and not job.analyzed
    db.configure(pause_hours="")
    db.settle()
    assert db.rows("SELECT relname FROM pg_class WHERE relpersistence = 't'") == [("mine",)]
    assert db.view("history", "mine") == []
    assert "dropping orphan temp table" in db.cluster.log()


def test_brin_ranges_are_summarized_where_the_index_asks_for_it(db):
    db.run(
        "CREATE TABLE t (id int, pad char(900)) WITH (autovacuum_enabled = off)",
        "CREATE INDEX asks ON t USING brin (id) WITH (pages_per_range = 2, autosummarize = on)",
        "CREATE INDEX silent ON t USING brin (id) WITH (pages_per_range = 2)",
        "INSERT INTO t SELECT generate_series(1, 8 * 21), ''",
        FLUSH,
    )
    db.start_all()
    assert not db.done(reason="BRIN ranges").vacuumed
    db.settle()
    assert len(db.view("history", "t")) == 1

    # The first range was summarized as the index was built, and the last is still filling.
    left = "SELECT brin_summarize_new_values(%s)"
    assert (db.value(left, "asks"), db.value(left, "silent")) == (1, 10)


def test_an_analysis_empties_the_pending_list_of_a_gin_index(db):
    db.run(
        "CREATE TABLE t (v int[])",
        "CREATE INDEX pending ON t USING gin (v)",
        "VACUUM ANALYZE t",
        "INSERT INTO t SELECT ARRAY[generate_series(1, 500)]",
        FLUSH,
    )
    db.start_all()
    job = db.done(reason="changed rows")
    assert job.analyzed and not job.vacuumed
    assert db.value("SELECT gin_clean_pending_list('pending')") == 0


def test_a_small_table_is_found_after_a_crash_has_reset_the_counters(db):
    db.bloated(rows=200)
    db.cluster.restart("immediate")
    db = Scheduled(db.cluster)
    db.start_all()
    assert db.done(reason="visibility map").rows_removed == 100

    # The counters of a new table are complete, until they are reset.
    db.run("CREATE TABLE fresh AS SELECT 1", FLUSH)
    db.settle()
    assert db.view("history", "fresh") == []
    db.run("SELECT pg_stat_reset_single_table_counters('fresh'::regclass)")
    db.settle()
    db.settle()
    assert db.view("history", "fresh")


def test_it_starts_early_only_if_autovacuum_is_on(db):
    # The threshold is 250 rows. An analysis would lower it.
    db.bloated(percent=22, options="WITH (autovacuum_analyze_threshold = 1000)")
    db.start_all()
    db.settle()
    assert "t" not in db.vacuumed()
    db.configure(autovacuum="on", autovacuum_naptime="1d")
    db.done(reason="dead rows")
