"""Runs over many tables stay linear, and the logs and the wrap limits still follow."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from horizon.kit import Horizon, preloaded

from harness.session import wait_for
from harness.wraparound import (
    AGE_AT_STOP_LIMIT,
    XIDS_PER_SEGMENT,
    set_age,
    set_next_xid,
    use_up_multixacts,
)


def create_many(db, count, commit=True):
    """Tables with TOAST tables. With commit, each is younger than the one before."""
    db.run(
        f"""DO $$ BEGIN FOR i IN 1..{count} LOOP
                EXECUTE format('CREATE TABLE t%s (a int, b text)', i);
                {"COMMIT;" if commit else ""}
            END LOOP; END $$"""
    )
    return [f"t{n}" for n in range(1, count + 1)]


def aged(db, change, value):
    """Restart in the future."""
    cluster = db.cluster
    cluster.stop()
    change(cluster, value)
    cluster.configure(preloaded(cluster.installation, autovacuum=False))
    return Horizon(cluster.start(), db.name)


class Budget:
    """Within a `with` block the scans are a few, plus three for each second that passes."""

    def __init__(self, db, few=8):
        self.db, self.few = db, few

    def __enter__(self):
        self.started, self.before = time.monotonic(), self.db.counts()
        return self

    def __exit__(self, error, *_):
        self.spent = self.db.counts() - self.before
        assert error or self.spent["scans"] <= self.few + 3 * (time.monotonic() - self.started)


def test_oldest_first_advances_in_every_statement_without_a_scan_for_each(db):
    db.run("CREATE MATERIALIZED VIEW t0 AS SELECT 'x'::text")
    names = ["t0", *create_many(db, 600)]
    db.leave_oldest(r"t\d+")
    with Budget(db) as budget:
        for name in names:
            db.run(f"VACUUM (FREEZE) {name}")
            assert db.position() == db.oldest()
    assert budget.spent["steps"] > 0
    db.assert_as_stock()


@pytest.mark.parametrize("order", ["creation", "shuffled"])
@pytest.mark.parametrize("ages", ["equal", "distinct"])
def test_four_sessions_in_any_order(db, order, ages):
    names = create_many(db, 550, commit=ages == "distinct")
    db.leave_oldest(r"t\d+")
    if order == "shuffled":
        random.Random(1).shuffle(names)

    sessions = [db.connect() for _ in range(4)]
    before = db.position()
    with Budget(db), ThreadPoolExecutor(4) as pool:
        shares = [[f"VACUUM (FREEZE) {name}" for name in names[n::4]] for n in range(4)]
        list(pool.map(lambda session, share: session.run(*share), sessions, shares))
    assert db.position() > before
    db.assert_as_stock()


def test_steps_agree_with_the_catalog_whatever_happens_to_the_tables(db):
    names = create_many(db, 250)
    for name in names[::3]:
        db.run(f"INSERT INTO {name} VALUES (1)")
    db.leave_oldest(r"t\d+")
    chance = random.Random(2)
    disturbances = [
        "VACUUM {}",
        "VACUUM (FULL) {}",
        "VACUUM (FREEZE, PROCESS_MAIN off) {}",
        "VACUUM (FREEZE, PROCESS_TOAST off) {}",
        "TRUNCATE {}",
    ]
    before = db.counts()
    for place, name in enumerate(names):
        if chance.random() < 0.1:
            db.run(chance.choice(disturbances).format(chance.choice(names[place : place + 4])))
        db.run(f"VACUUM (FREEZE) {name}")
        assert db.position() == db.oldest()
    assert (db.counts() - before)["steps"] > 0


def test_a_step_does_not_pass_what_an_old_transaction_creates_or_rewrites(db):
    """Its tables are invisible to the census, and older than some that the census sees."""
    names = create_many(db, 250)
    db.tables("rewritten")
    old = db.connect("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT pg_current_xact_id()")
    db.tables("t998", "t999")
    db.leave_oldest(r"t\d+")
    old.run("CREATE TABLE unseen (a int)", "TRUNCATE rewritten")
    before = db.counts()
    for name in [*names, "t998", "t999"]:
        if name == names[-2]:
            old.run("COMMIT")
        db.run(f"VACUUM (FREEZE) {name}")
        assert db.position() == db.oldest()
    assert (db.counts() - before)["steps"] > 0


def test_a_step_does_not_pass_the_transactions_that_were_running_at_the_census(db):
    """Tables can be younger than those, as when a standby's feedback sets the cutoff back."""
    create_many(db, 250)
    db.leave_oldest("t1")
    old = db.connect("BEGIN", "CREATE TABLE unseen AS SELECT 1 a")
    db.burn_xids(10)
    db.run(
        """UPDATE pg_class SET relfrozenxid = pg_current_xact_id()::xid
           WHERE relkind IN ('r', 't') AND relname <> 't1'""",
        f"ALTER DATABASE {db.name} CONNECTION LIMIT 100",  # This makes a new census necessary.
    )
    assert db.cost("VACUUM pg_am").get("scans")
    old.run("COMMIT")
    db.run("VACUUM (FREEZE) t1")
    assert db.position()[0] == db.frozen_xid("unseen")


def test_a_step_passes_no_xid_in_a_table_that_starts_older_than_its_creator(db):
    """Between statements, a READ COMMITTED transaction holds back only its own XID."""
    names = create_many(db, 250)
    older = db.connect("BEGIN", "SELECT pg_current_xact_id()")
    db.tables("t998")
    creator = db.connect("BEGIN", "CREATE TABLE unseen AS SELECT 1 a")
    older.run("COMMIT")
    db.tables("t999")
    db.leave_oldest(r"t\d+")
    before = db.counts()
    db.run(*(f"VACUUM (FREEZE) {name}" for name in names[:-1]))
    creator.run("COMMIT")
    db.run(*(f"VACUUM (FREEZE) {name}" for name in [names[-1], "t998", "t999"]))

    assert (db.counts() - before)["steps"] > 0
    assert db.position()[0] <= db.value("SELECT xmin::text::bigint FROM unseen")


def test_a_step_does_not_pass_a_witness_that_is_now_in_the_future(db):
    names = create_many(db, 250)
    db.leave_oldest(r"t\d+")
    db.run(*(f"VACUUM (FREEZE) {name}" for name in names[:10]))
    before = db.position()
    db.run(
        "UPDATE pg_class SET relfrozenxid = '900000' WHERE relname = 't11'",
        "VACUUM (FREEZE, PROCESS_MAIN off) t11",
    )
    assert db.position() == before


def test_a_step_does_not_pass_a_table_that_the_census_left_out(db):
    """Its 1,024 witnesses are of one age. Then they all become younger than the next table."""
    create_many(db, 512, commit=False)
    db.tables("t999")
    db.leave_oldest(r"t\d+")
    db.run(
        f"""UPDATE pg_class SET relfrozenxid = '{db.frozen_xid("t999") + 1}'
            WHERE relfrozenxid = '{db.frozen_xid("t1")}'""",  # Vacuums would outlast the census.
        "VACUUM pg_am",
    )
    assert db.position()[0] == db.frozen_xid("t999")


def test_no_step_is_taken_from_a_census_that_saw_a_table_in_the_future(db):
    names = create_many(db, 250)
    db.leave_oldest(r"t\d+")
    before, counts = db.position(), db.counts()
    db.run("UPDATE pg_class SET relfrozenxid = '900000' WHERE relname = 't200'")

    # A census belongs to one version of the database's row, so this forces a new one.
    db.run(f"ALTER DATABASE {db.name} CONNECTION LIMIT 100")
    db.run(*(f"VACUUM (FREEZE) {name}" for name in names[:10]))
    assert (db.position(), (db.counts() - counts)["steps"]) == (before, 0)


def test_a_step_is_written_only_over_the_value_that_was_judged(db):
    """An UPDATE does not take the lock on the horizon, so it can come between the two."""
    names = create_many(db, 250)
    db.leave_oldest(r"t\d+")
    session = db.connect()
    for first, second, ahead in zip(names[0::3], names[1::3], names[2::3], strict=False):
        session.run(f"VACUUM (FREEZE) {first}")
        wanted = db.frozen_xid(ahead) + 1
        scans = db.counts()["scans"]
        updater = db.connect(
            "BEGIN",
            f"UPDATE pg_database SET datfrozenxid = '{wanted}' WHERE datname = '{db.name}'",
        )
        running = session.start(f"VACUUM (FREEZE) {second}")
        db.wait_for_event("transactionid", session.pid)
        is_step = db.counts()["scans"] == scans  # Otherwise the census had just expired.
        updater.run("COMMIT")
        running.result()
        assert db.position()[0] == wanted
        if is_step:
            return
        session.run(f"VACUUM (FREEZE) {ahead}")
    pytest.fail("no statement took a step")


def create_many_with_multixacts(db, count):
    """Each table is younger than the one before, on both counters."""
    db.run(
        "CREATE TABLE locked AS SELECT 1 a",
        f"""DO $$ BEGIN FOR i IN 1..{count} LOOP
                EXECUTE format('CREATE TABLE t%s (a int, b text)', i);
                PERFORM FROM locked FOR SHARE;
                BEGIN PERFORM FROM locked FOR UPDATE; EXCEPTION WHEN others THEN RAISE; END;
                COMMIT;
            END LOOP; END $$""",
    )
    db.leave_oldest(r"t\d+")
    return [f"t{n}" for n in range(1, count + 1)]


def test_a_run_over_distinct_multixact_ages_is_linear_and_ends_as_stock(own_db):
    db = own_db()
    names = create_many_with_multixacts(db, 400)
    db.freeze_other_databases()
    end = db.value("SELECT relminmxid::text::bigint FROM pg_class WHERE relname = 'pg_am'")

    # Eight scans make it a run, and each of the others takes a quarter off the age.
    with Budget(db, few=40) as budget:
        for place, name in enumerate(names):
            db.run(f"VACUUM (FREEZE) {name}")
            (xid, multixact), oldest = db.position(), db.oldest()
            assert xid == oldest[0]
            assert 0 <= oldest[1] - multixact <= (0 if place < 4 else (end - multixact) / 4)
    assert budget.spent["postponements"] > 0
    assert db.position()[1] == end
    db.run("CHECKPOINT")
    assert db.value("SELECT oldest_multi_xid::text::bigint FROM pg_control_checkpoint()") == end


def test_a_later_vacuum_makes_up_for_a_postponed_advance(db):
    names = iter(create_many_with_multixacts(db, 250))
    while not db.cost(f"VACUUM (FREEZE) {next(names)}").get("postponements"):
        pass
    assert db.position()[1] < db.oldest()[1]
    wait_for(lambda: db.cost("VACUUM pg_am").get("scans"), "the census to expire")
    assert db.position() == db.oldest()


def test_the_commit_log_is_truncated_when_the_horizon_leaves_a_segment(own_db):
    db = own_db()
    names = create_many(db, 250)
    db = aged(db, set_next_xid, XIDS_PER_SEGMENT + 100)
    db.tables("t998", "t999")
    db.freeze_other_databases()
    db.leave_oldest(r"t\d+")

    first_segment = db.cluster.data / "pg_xact" / "0000"
    db.run(*(f"VACUUM (FREEZE) {name}" for name in names[:-1]))
    assert first_segment.exists()
    db.run(f"VACUUM (FREEZE) {names[-1]}")
    assert not first_segment.exists()
    assert db.position()[0] == db.frozen_xid("t998")


def test_the_multixact_limits_follow(own_db):
    db = own_db()
    db.tables("old")
    db.make_multixact()
    db.freeze_other_databases()
    db.leave_oldest("old")
    db.run("VACUUM (FREEZE) old", "CHECKPOINT")
    assert db.value("SELECT oldest_multi_xid::text FROM pg_control_checkpoint()") == "2"


def test_past_the_freeze_limit_a_run_is_still_linear(own_db):
    db = own_db()
    names = create_many(db, 400)
    db = aged(db, set_age, 300_000_000)
    with Budget(db):
        db.run(*(f"VACUUM (FREEZE) {name}" for name in names))
    db.run("VACUUM (FREEZE)")
    db.assert_as_stock()


def test_writes_return_with_the_very_step_that_allows_them(own_db):
    db = own_db()
    names = create_many(db, 250)
    db.freeze_other_databases()
    db.leave_oldest(r"t\d+")
    db = aged(db, set_next_xid, db.frozen_xid("t100") + 2**31 - 1 - 3_000_000)

    db.run(*(f"VACUUM (FREEZE) {name}" for name in names[:99]))
    with pytest.raises(psycopg.errors.ProgramLimitExceeded):
        db.run("SELECT pg_current_xact_id()")
    db.run("VACUUM (FREEZE) t100", "SELECT pg_current_xact_id()")


def test_multixacts_return_with_the_very_statement_that_allows_them(own_db):
    db = own_db()
    names = create_many_with_multixacts(db, 250)
    db.freeze_other_databases()
    position = db.value("SELECT relminmxid::text::bigint FROM pg_class WHERE relname = 't100'")
    db = aged(db, use_up_multixacts, position + 2**31 - 1 - 3_000_000)

    db.run(*(f"VACUUM (FREEZE) {name}" for name in names[:99]))
    with pytest.raises(psycopg.errors.ProgramLimitExceeded):
        db.make_multixact()
    db.run("ROLLBACK", "VACUUM (FREEZE) t100")
    db.make_multixact()


def test_a_half_dropped_oldest_database_stops_counting_at_the_next_vacuum(own_db):
    db = own_db()
    db.run("CREATE DATABASE forgotten")
    db = aged(db, set_age, AGE_AT_STOP_LIMIT - 5_000_000)
    db.freeze_other_databases()
    db.run("VACUUM (FREEZE)")
    assert "must be vacuumed within" in db.run("SELECT pg_current_xact_id()")[0].text

    db.run("UPDATE pg_database SET datconnlimit = -2 WHERE datname = 'forgotten'", "VACUUM pg_am")
    assert not db.run("SELECT pg_current_xact_id()")
