"""A role without rights can neither hold off freezing nor read data through the scheduler."""

import psycopg
import pytest
from engine.kit import ANY_WORKER, Gate
from scheduler.kit import Scheduled, repeatedly

from harness.session import wait_for

FREEZE_EARLY = "WITH (autovacuum_freeze_max_age = 100000)"
LOCK_FIRST = [
    "COMMENT ON TABLE t IS 'mine'",
    "CREATE TRIGGER mine BEFORE UPDATE ON t EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    "CREATE TEMP TABLE mine PARTITION OF t DEFAULT",
]
WAITED = "SELECT 1 FROM pg_locks WHERE pid = %s AND waitstart < now() - %s::interval"


@pytest.fixture
def old(db):
    """A database whose table t is due against wraparound."""
    db.run("CREATE ROLE stranger LOGIN")
    db.table(rows=3000, options=FREEZE_EARLY)
    return db.aged(90_000)


@pytest.mark.parametrize("statement", LOCK_FIRST, ids=["comment", "trigger", "partition"])
def test_a_lock_request_does_not_cancel_freezing(old, statement):
    gate = Gate(old, "cutoffs")
    worker_gate = Gate(old, "scanned", ANY_WORKER)
    old.start(**{"pg_upkeep.min_parallel_size": 0})
    gate.wait()
    stranger = old.connect(user="stranger")
    attempt = stranger.start(statement)
    old.session.wait_for(WAITED, stranger.pid, "0.5 s")
    gate.open()
    worker_gate.wait()
    worker_gate.open()
    job = old.wait("history", "t")
    assert (job.reason, job.outcome) == ("xid age", "done")
    assert isinstance(attempt.exception(), psycopg.Error)


@pytest.mark.parametrize(
    ("membership", "statements"),
    [
        ("SUPERUSER", ["ALTER TABLE t ADD more int"]),
        ("NOINHERIT IN ROLE keeper", ["SET ROLE keeper", "ALTER TABLE t ADD more int"]),
        ("IN ROLE pg_maintain", ["ANALYZE t"]),
    ],
    ids=["superuser", "owner", "maintainer"],
)
def test_freezing_gives_way_to_a_role_with_a_say_over_the_table(old, membership, statements):
    old.run("CREATE ROLE keeper", "ALTER TABLE t OWNER TO keeper")
    old.run(f"CREATE ROLE visitor LOGIN {membership}")
    gate = Gate(old, "cutoffs")
    old.start()
    gate.wait()
    old.connect(*statements, user="visitor")
    job = old.wait("history", "t")
    assert (job.reason, job.outcome) == ("xid age", "gave way")


def test_a_session_counts_as_the_role_that_it_has_set(old):
    """An application may log in as one powerful role, and act as each of its users."""
    gate = Gate(old, "cutoffs")
    old.start()
    gate.wait()
    stranger = old.connect("SET ROLE stranger")
    attempt = stranger.start(LOCK_FIRST[0])
    wait_for(lambda: attempt.done() or old.value(WAITED, stranger.pid, "0.5 s"), "a long wait")
    gate.open()
    assert old.wait("history", "t").outcome == "done"
    assert isinstance(attempt.exception(), psycopg.errors.InsufficientPrivilege)


def test_a_grant_counts_at_once(old):
    gate = Gate(old, "cutoffs")
    old.start()
    gate.wait()
    stranger = old.connect(user="stranger")
    attempt = stranger.start(LOCK_FIRST[0])
    old.session.wait_for(WAITED, stranger.pid, "0.5 s")
    old.run("GRANT pg_maintain TO stranger")
    assert old.wait("history", "t").outcome == "gave way"
    attempt.exception()


@pytest.mark.parametrize("index", ["pg_authid_oid_index", "pg_auth_members_member_role_index"])
def test_jobs_give_way_while_a_catalog_of_roles_is_reindexed(old, index):
    """A launcher that starts later than the first session looks up roles through these indexes."""
    old.value("SELECT pg_terminate_backend(%s, 60000)", wait_for(old.launcher, "the launcher"))
    old.bloated("plain")
    old.start(autovacuum_vacuum_cost_delay=100, autovacuum_vacuum_cost_limit=1)
    old.session.wait_for("SELECT count(*) = 2 FROM pg_stat_progress_vacuum")
    stranger, locker = old.connect("TABLE pg_am", user="stranger"), old.connect("TABLE plain")
    old.view("history")
    old.connect("BEGIN", f"REINDEX INDEX {index}")
    stranger.start(LOCK_FIRST[0])
    old.session.wait_for(WAITED, stranger.pid, "0.5 s")
    locker.run("SET lock_timeout = '20s'", "BEGIN", "LOCK plain")
    assert old.wait("history", "plain").outcome == "gave way"


@pytest.mark.parametrize("mode", ["SHARE UPDATE EXCLUSIVE", "ACCESS EXCLUSIVE"])
def test_freezing_queues_for_a_lock_that_is_never_free(old, mode):
    """As with a stranger's failing commands, one request always waits behind another."""
    holder, waiter = old.connect("BEGIN", f"LOCK t IN {mode} MODE"), old.connect()
    old.start()
    assert old.wait("queue", "t", state="locked").reason == "xid age"

    queued = """SELECT pid FROM pg_locks JOIN upkeep.scheduler_jobs USING (pid)
                WHERE relation = 't'::regclass AND NOT granted"""
    while old.value("SELECT age(relfrozenxid) > 80000 FROM pg_class WHERE relname = 't'"):
        old.session.wait_for(queued)
        waiting = waiter.start("BEGIN", f"LOCK t IN {mode} MODE")
        old.session.wait_for(WAITED, waiter.pid, "0")
        holder.run("COMMIT")
        waiting.result()
        holder, waiter = waiter, holder
    assert old.wait("history", "t").outcome == "done"
    assert "ERROR" not in old.cluster.log()


def test_a_deadlock_with_freezing_is_detected(old):
    """The job does not give way to this role, which has its rights only through a function."""
    old.run(
        """CREATE FUNCTION act(text) RETURNS void SECURITY DEFINER LANGUAGE plpgsql
           AS 'BEGIN EXECUTE $1; END'"""
    )
    moving = "SELECT act('ALTER INDEX t_id_idx SET TABLESPACE pg_default')"
    user = old.connect("BEGIN", moving, user="stranger")
    old.start()
    old.wait_for_event("relation")
    try:
        user.run("SELECT act('LOCK t')", "COMMIT")
    except psycopg.errors.DeadlockDetected:
        user.run("ROLLBACK")
    old.done()
    assert "deadlock detected" in old.cluster.log()


def test_the_analysis_after_freezing_gives_way(db):
    db.bloated(options=FREEZE_EARLY)
    db.run(
        """CREATE FUNCTION held(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN $1; END'""",
        "CREATE INDEX ON t (held(id))",
    )
    db = db.aged(90_000)
    db.connect("SELECT pg_advisory_lock(1)")
    db.start()
    db.wait_for_event("advisory")
    db.run("COMMENT ON TABLE t IS 'ours'")
    job = db.wait("history", "t")
    assert (job.reason, job.outcome, job.vacuumed) == ("xid age", "gave way", True)


@pytest.mark.parametrize(
    "statement",
    [
        "DROP DATABASE other",
        "ALTER DATABASE other RENAME TO mine",
        "ALTER DATABASE other SET TABLESPACE pg_default",
        "CREATE DATABASE mine TEMPLATE other",
    ],
)
def test_a_failing_command_on_the_database_cancels_nothing(db, statement):
    """Each attempt holds the database's lock for a moment, and the launcher looks often."""
    db.run("CREATE ROLE stranger LOGIN CREATEDB", "CREATE DATABASE other")
    other = Scheduled(db.cluster, "other")
    other.bloated()
    gate = Gate(other, "scanned")
    db.start()
    gate.wait()

    stranger = db.connect(user="stranger")

    def attempt():
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            stranger.run(statement)

    with repeatedly(attempt, pause=0):
        for _ in range(10):
            db.done(db.marker())
    gate.open()
    assert db.wait("history", "t").outcome == "done"


@pytest.mark.parametrize(
    "statement",
    [
        "DROP DATABASE other",
        "ALTER DATABASE other RENAME TO mine",
        "ALTER DATABASE other SET TABLESPACE spare",
        "CREATE DATABASE mine TEMPLATE other",
    ],
)
def test_freezing_leaves_a_database_that_its_owner_needs(db, statement):
    db.run(
        "CREATE ROLE owner LOGIN CREATEDB",
        "CREATE DATABASE other OWNER owner",
        "SET allow_in_place_tablespaces = on",
        "CREATE TABLESPACE spare OWNER owner LOCATION ''",
    )
    Scheduled(db.cluster, "other").table(rows=20000, options=FREEZE_EARLY)
    db = db.aged(90_000)
    db.start(autovacuum_vacuum_cost_delay=100, autovacuum_vacuum_cost_limit=1)
    db.session.wait_for("SELECT 1 FROM pg_stat_progress_vacuum")
    db.connect(statement, user="owner")
    job = db.wait("history", "t")
    assert (job.reason, job.outcome) == ("xid age", "gave way")


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("RETURN $1::int", "22P02"),
        ("RAISE 'bad %', $1 USING DETAIL = $1, HINT = $1", "P0001"),
        ("RAISE data_corrupted USING MESSAGE = $1", "XX001"),
    ],
    ids=["cast", "raise", "disguised"],
)
def test_only_a_superuser_reads_an_error_that_may_quote_a_row(db, body, code):
    function = """CREATE OR REPLACE FUNCTION f(text) RETURNS int IMMUTABLE LANGUAGE plpgsql
                  AS $$ BEGIN {}; END $$"""
    db.bloated()
    db.run(
        "UPDATE t SET pad = 'secret'",
        function.format("RETURN 1"),
        "CREATE INDEX ON t (f(pad))",
        function.format(body),
        "CREATE ROLE monitor LOGIN IN ROLE pg_monitor",
    )
    db.start(naptime="1h")
    assert "secret" in db.wait("history", "t", outcome="failed").message
    assert "secret" in db.wait("queue", "t").last_error

    monitor = db.connect(user="monitor")
    masked = f"error with SQLSTATE {code}; see the server log"
    assert monitor.value("SELECT max(message) FROM upkeep.scheduler_history") == masked
    assert monitor.value("SELECT max(last_error) FROM upkeep.scheduler_queue") == masked
    for view in ("status", "queue", "jobs", "history"):
        assert "secret" not in str(monitor.rows(f"TABLE upkeep.scheduler_{view}"))
