"""A table that the engine does not take gets the statement's options and the session's settings."""

import pytest

FROZEN_PAGES = "SELECT all_frozen FROM pg_visibility_map_summary('t')"


def fill(db, pages):
    db.run(
        "CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler",
        "CREATE UNLOGGED TABLE t (id int, pad text) USING other WITH (fillfactor = 10)",
        f"INSERT INTO t SELECT g, repeat('x', 500) FROM generate_series(1, {pages}) g",
        "VACUUM t",
    )


def vacuum_by_stock(session, options=""):
    text = "\n".join(notice.text for notice in session.run(f"VACUUM (VERBOSE {options}) t"))
    assert "is left to stock VACUUM" in text
    return text


def test_options_reach_stock(db):
    fill(db, 100)
    session = db.engine()
    assert " 1 scanned" in vacuum_by_stock(session)
    assert " 100 scanned" in vacuum_by_stock(session, ", DISABLE_PAGE_SKIPPING")
    assert db.value(FROZEN_PAGES) == 0
    assert 'analyzing "public.t"' in vacuum_by_stock(session, ", FREEZE, ANALYZE")
    assert db.value(FROZEN_PAGES) == 100


def test_stock_and_analyze_get_the_ring_that_was_asked_for(own_db):
    db = own_db()
    fill(db, 100)
    db.run("CREATE TABLE ours AS TABLE t", "SELECT pg_stat_force_next_flush()")
    session = db.engine()

    def uses_ring(statement):
        hits = "SELECT sum(hits) FROM pg_stat_io WHERE context = 'vacuum'"
        before = session.value(hits)
        session.run(statement, "SELECT pg_stat_force_next_flush()")
        return session.value(hits) > before

    for options, table in (("FREEZE", "t"), ("ANALYZE, PROCESS_MAIN false", "ours")):
        assert uses_ring(f"VACUUM ({options}) {table}")
        assert not uses_ring(f"VACUUM ({options}, BUFFER_USAGE_LIMIT 0) {table}")


def test_stock_freezes_eagerly_as_the_setting_says(db):
    if db.cluster.installation.major < 18:
        pytest.skip("eager freezing is new in 18")
    fill(db, 9000)
    db.burn_xids(10)
    vacuum_by_stock(db.engine(vacuum_freeze_min_age=0, vacuum_max_eager_freeze_failure_rate=0))
    assert db.value(FROZEN_PAGES) <= 1
    vacuum_by_stock(db.engine(vacuum_freeze_min_age=0))
    assert db.value(FROZEN_PAGES) >= 1799
