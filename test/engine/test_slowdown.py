"""max_slowdown on real servers. How well it keeps its limit is for the benchmarks to say."""

import contextlib
import functools
import os
import re
import signal
import time
from pathlib import Path

import psycopg
import pytest
from engine.chores import PENDING_LIST, indexed, many_small_tables
from engine.kit import Database, assert_sound, ends, proof, statement, vacuum
from neighbours.kit import neighbour

from harness import wraparound
from harness.libraries import no_autovacuum_library
from harness.session import wait_for

SPIN = "DO $$ BEGIN LOOP END LOOP; END $$"
OTHER_METHOD = (
    "CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler",
    "SET default_table_access_method = other",
)


def cancel(session, running):
    session.connection.cancel()
    with pytest.raises(psycopg.errors.QueryCanceled):
        running.result()


@contextlib.contextmanager
def occupied(db, sql=SPIN, state="wait_event IS NULL", *before):
    """Another session runs the statement throughout. By default it is always busy."""
    session = db.connect("DO $$ BEGIN END $$", *before)
    running = session.start(sql)
    query = f"SELECT {state} FROM pg_stat_activity WHERE pid = %s AND query = %s"
    db.session.wait_for(query, session.pid, sql)
    try:
        yield
    finally:
        cancel(session, running)


def paces(notices):
    """The reason and the seconds of pauses, from each line on the pace."""
    line = r"pg_upkeep: pace: \d+% of full speed \((.*)\), ([\d.]+) s of pauses"
    found = re.findall(line, "\n".join(notice.text for notice in notices))
    return [(reason, float(seconds)) for reason, seconds in found]


@pytest.mark.parametrize(
    ("typed", "shown"),
    [("15", "15"), ("'15%'", "15"), ("' 7 % '", "7"), ("'100%'", "100"), ("OFF", "0")],
)
def test_setting_takes_a_percentage_as_people_type_it(db, typed, shown):
    before_loading = db.connect(f"SET pg_upkeep.max_slowdown = {typed}", "LOAD 'pg_upkeep'")
    after_loading = db.connect("LOAD 'pg_upkeep'", f"SET pg_upkeep.max_slowdown = {typed}")
    for session in (before_loading, after_loading):
        assert session.value("SHOW pg_upkeep.max_slowdown") == shown


def test_setting_says_what_is_wrong_with_a_value(db):
    session = db.engine(max_slowdown=5)
    for typed in ("0.15", "101", "-1", "''", "'%'", "'15%%'", "'15ms'", "on", "offer", "9" * 30):
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="whole number of percent"):
            session.run(f"SET pg_upkeep.max_slowdown = {typed}")
    assert session.value("SHOW pg_upkeep.max_slowdown") == "5"


def test_it_pauses_only_while_it_is_set_and_the_server_is_busy(db):
    db.wide_table(26 * 1000, "CREATE INDEX ON t (id)")
    session = db.engine(2, max_slowdown=20)

    def pace():
        db.run("UPDATE t SET v = v + 1 WHERE id % 5 = 0")
        notices = session.run(statement(session, "PROCESS_TOAST false"))
        proof(session, notices)
        return paces(notices)

    assert pace() == [("idle server", 0)]
    with occupied(db):
        [(reason, seconds)] = pace()
        assert reason != "idle server"
        assert seconds > 0
        session.run("RESET pg_upkeep.max_slowdown")
        assert pace() == []
    session.run("SET pg_upkeep.max_slowdown = 20")
    wait_for(lambda: pace() == [("idle server", 0)], "full speed")
    assert_sound(db)


def test_pages_go_to_the_disk_at_once_only_while_other_sessions_use_it(own_db):
    db = own_db({"fsync": "on"})
    db.wide_table(26 * 500)
    session = db.engine(0, max_slowdown=30)

    def writebacks():
        db.run("UPDATE t SET v = v + 1 WHERE id % 5 = 0")
        db.run("SELECT pg_buffercache_evict(bufferid) FROM pg_buffercache")
        vacuum(session, "BUFFER_USAGE_LIMIT '256kB'")
        session.run("SELECT pg_stat_force_next_flush()")
        assert session.value("SHOW backend_flush_after") == "0"
        return db.value("SELECT sum(writebacks) FROM pg_stat_io WHERE context = 'vacuum'")

    with occupied(db):
        assert writebacks() == 0
    db.run("CREATE TABLE log ()")
    writer = "DO $$ BEGIN LOOP INSERT INTO log DEFAULT VALUES; COMMIT; END LOOP; END $$"
    with occupied(db, writer, "true"):
        wait_for(writebacks, "a write-back")


def test_waiting_sessions_and_other_vacuums_are_not_spared(db):
    db.wide_table(26 * 1000)
    db.run(
        """CREATE FUNCTION spin(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
               WHILE current_setting('my.spin', true) = 'on' LOOP END LOOP;
               RETURN id;
           END $$""",
        "CREATE TABLE vacuumed (id int)",
        "CREATE INDEX ON vacuumed USING brin (spin(id)) WITH (pages_per_range = 1)",
        "INSERT INTO vacuumed SELECT generate_series(1, 1000)",
        "CREATE TABLE analyzed AS SELECT 1 id",
        "CREATE INDEX ON analyzed (spin(id))",
        "SELECT pg_advisory_lock(1)",
    )
    db.connect("BEGIN", "SELECT 1")
    spinning = "SET my.spin = on"
    under_way = "pid IN (SELECT pid FROM pg_stat_progress_{})".format
    with (
        occupied(db, "SELECT pg_sleep(1000)", "wait_event = 'PgSleep'"),
        occupied(db, "SELECT pg_advisory_lock(1)", "wait_event = 'advisory'"),
        occupied(db, "VACUUM vacuumed", under_way("vacuum"), spinning),
        occupied(db, "ANALYZE analyzed", under_way("analyze"), spinning),
    ):
        notices = db.engine(max_slowdown=1).run("VACUUM (VERBOSE, FREEZE, ANALYZE) t")
    assert paces(notices) == [("idle server", 0)] * 3


def test_run_of_small_tables_pauses_and_shares_the_limit_with_another_vacuum(db):
    """Half of 1% is below the floor, which a vacuum that is alone never reaches."""
    tables = many_small_tables(db)
    db.wide_table(26 * 200)
    slow = "SET vacuum_cost_delay = 100; SET vacuum_cost_limit = 1"

    def reasons():
        found = paces(db.engine(max_slowdown=1).run(f"VACUUM (VERBOSE, FREEZE) {tables}"))
        assert sum(seconds for _, seconds in found) > 0
        return {reason for reason, _ in found}

    with occupied(db):
        assert "slowest pace" not in reasons()
        with occupied(db, "VACUUM t", "wait_event = 'VacuumDelay'", slow):
            assert "slowest pace" in reasons()


def bloated(*before):
    return (*before, *indexed("btree (id)", 150000))


ANALYZED = ("CREATE TABLE t AS SELECT g id, md5(g::text) FROM generate_series(1, 60000) g",)
VACUUM = "VACUUM (INDEX_CLEANUP ON) t"

# The table, the statement, its workers, and the phase in which it must pause.
WORK = {
    "heap": (bloated(), VACUUM, 0, "scanning heap"),
    "heap, in a worker": (bloated(), VACUUM, 1, "scanning heap"),
    "btree": (bloated(), VACUUM, 0, "vacuuming indexes"),
    "gist": (indexed("gist (point(id, id))", 150000), VACUUM, 0, "vacuuming indexes"),
    "gin cleanup": (PENDING_LIST, VACUUM, 0, "cleaning up indexes"),
    "stock vacuum": (bloated(*OTHER_METHOD), VACUUM, 0, "scanning heap"),
    "analyze": (ANALYZED, "ANALYZE t", 0, "computing statistics"),
    "vacuum's analyze": (ANALYZED, "VACUUM ANALYZE t", 0, "computing statistics"),
}
PAUSED = """
    SELECT a.pid FROM pg_stat_activity a
    JOIN (SELECT pid, phase FROM pg_stat_progress_vacuum WHERE indexes_processed = 0
          UNION ALL SELECT pid, phase FROM pg_stat_progress_analyze) p
      ON p.pid = coalesce(a.leader_pid, a.pid)
    WHERE wait_event = 'UpkeepPace' AND phase = %s AND (a.pid <> %s) = %s
"""


def has_stopped(pid):
    with contextlib.suppress(FileNotFoundError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] in "TZ"
    return True


def stop_in_a_pause(db, session, phase, running):
    """Returns a process that we have stopped while it was pausing, unless the statement ends."""
    terms = (phase, session.pid, bool(session.workers))
    while not running.done():
        if pid := db.value(PAUSED, *terms):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
                wait_for(functools.partial(has_stopped, pid), "the signal")
                if db.value(PAUSED, *terms) == pid:
                    return pid
                os.kill(pid, signal.SIGCONT)
    return None


@pytest.mark.parametrize("kind", WORK)
def test_all_work_pauses_without_a_buffer_lock_and_can_be_cancelled(db, kind):
    setup, sql, workers, phase = WORK[kind]
    session = db.engine(workers, max_slowdown=4)

    # On a loaded machine we may miss all the pauses of one statement.
    for _ in range(8):
        db.run("DROP TABLE IF EXISTS t; DROP EXTENSION IF EXISTS bloom")
        db.run("DROP ACCESS METHOD IF EXISTS other", *setup, "CHECKPOINT")
        with occupied(db):
            running = session.start(sql)
            if pid := stop_in_a_pause(db, session, phase, running):
                break
    assert pid, "it never paused"

    try:
        assert ends(db.connect().start("UPDATE t SET id = id WHERE id % 200 = 1"))
        session.connection.cancel()
    finally:
        os.kill(pid, signal.SIGCONT)
    with pytest.raises(psycopg.errors.QueryCanceled):
        running.result()
    assert session.value("SHOW backend_flush_after") == "0"

    # Its delay points would sleep for minutes if a pause were left open.
    session.run(
        "CREATE TABLE g (a int[]); CREATE INDEX gi ON g USING gin (a)",
        "INSERT INTO g SELECT ARRAY[n] FROM generate_series(1, 20000) n",
    )
    assert ends(session.start("SELECT gin_clean_pending_list('gi')"))


def test_timer_ends_with_a_statement_that_succeeds_or_fails(db):
    """It would wake the session a hundred times a second."""
    db.wide_table(26)
    session = db.engine(max_slowdown=10)

    def sleeps():
        status = Path(f"/proc/{session.pid}/status").read_text()
        return int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)[1])

    def wake_ups():
        session.run("SELECT pg_sleep(0)")
        before = sleeps()
        session.run("SELECT pg_sleep(0.3)")
        return sleeps() - before

    assert paces(session.run("ANALYZE VERBOSE t"))
    assert wake_ups() < 15
    with pytest.raises(psycopg.errors.UndefinedColumn):
        session.run("VACUUM ANALYZE t (missing)")
    assert wake_ups() < 15


def test_analyze_pauses_within_its_sample_only_where_it_holds_no_lock(db):
    """An older server's delay point there holds a page's lock, so it gets short sleeps."""
    db.wide_table(26 * 2000)
    session = db.engine(max_slowdown=10)
    sampling = """SELECT wait_event, sample_blks_scanned < sample_blks_total
                  FROM pg_stat_activity JOIN pg_stat_progress_analyze USING (pid)"""

    # The two views are read at different moments, so the second look confirms the first.
    def waits():
        seen = set()
        running = session.start("ANALYZE t")
        while not running.done():
            first, second = db.rows(sampling), db.rows(sampling)
            if first and second and first[0][1] and second[0][1]:
                seen.add(first[0][0])
        running.result()
        return seen & {"VacuumDelay", "UpkeepPace"}

    with occupied(db):
        if not db.cluster.installation.delays_under_page_locks:
            assert wait_for(lambda: "UpkeepPace" in waits(), "a pause within the sample")
        else:
            assert wait_for(waits, "a sleep within the sample") == {"VacuumDelay"}


def test_engine_and_stock_are_both_paced_beside_another_hook(db):
    db.wide_table(26 * 1000, *OTHER_METHOD, "CREATE TABLE theirs AS TABLE t")
    library = neighbour(db.cluster.installation, "one")
    session = db.connect(f"LOAD '{library}'", "LOAD 'pg_upkeep'", "SET pg_upkeep.max_slowdown = 8")
    with occupied(db):
        notices = session.run("VACUUM (VERBOSE, FREEZE, PROCESS_TOAST false) t, theirs")
    assert "another extension must get the statement" in "".join(each.text for each in notices)
    assert [seconds > 0 for _, seconds in paces(notices)] == [True, True]


@pytest.mark.parametrize(
    "statements",
    [
        ["VACUUM (VERBOSE, FULL, ANALYZE) t"],
        ["BEGIN", "ANALYZE VERBOSE t"],
        ["SET pg_upkeep.enabled = off", "VACUUM (VERBOSE, ANALYZE) t"],
    ],
)
def test_what_is_not_paced(db, statements):
    db.wide_table(26)
    notices = db.engine(max_slowdown=1).run(*statements)
    assert 'analyzing "public.t"' in [notice.text for notice in notices]
    assert paces(notices) == []


@pytest.mark.parametrize("busy", [False, True])
def test_stock_still_pays_the_users_cost_delay(db, busy):
    db.run(*OTHER_METHOD)
    db.wide_table(26 * 300, "CHECKPOINT")
    session = db.engine(max_slowdown=50, vacuum_cost_delay=20, vacuum_cost_limit=200)
    with occupied(db) if busy else contextlib.nullcontext():
        started = time.monotonic()
        assert paces(session.run("VACUUM (VERBOSE, FREEZE) t"))
        assert time.monotonic() - started > 0.8 * 300 * 20 / 200 * 0.020


def test_failsafe_ignores_the_limit(own_db, installation):
    early = {"autovacuum_freeze_max_age": 100000, "vacuum_failsafe_age": 0}
    db = own_db(early | {"shared_preload_libraries": no_autovacuum_library(installation)})
    db.wide_table(26 * 2000, *OTHER_METHOD, "CREATE TABLE theirs AS TABLE t")
    db.cluster.stop()
    wraparound.set_age(db.cluster, 110000)
    db = Database(db.cluster.start())
    with occupied(db):
        notices = db.engine(1, max_slowdown=1).run("VACUUM (VERBOSE, PROCESS_TOAST off) t, theirs")
    assert paces(notices) == [("failsafe", 0)] * 2
