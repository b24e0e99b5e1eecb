"""A vacuum that stock completes is completed, with fewer workers or none if need be."""

import shutil
from pathlib import Path

import psycopg
import pytest
from engine.kit import (
    ANY_WORKER,
    ENGINE_SETTINGS,
    Database,
    Gate,
    Paused,
    absences,
    assert_scans_agree,
    assert_sound,
    ends,
    line_pointers,
    proof,
    statement,
    vacuum,
)
from engine.mishaps import assert_recovers, bloat

from harness.libraries import preload
from harness.session import wait_for
from harness.verbose import figures

WORKERS = "SELECT count(*) FROM pg_stat_activity WHERE leader_pid = %s"
TEXT_SEARCH = "CREATE SCHEMA app; CREATE TEXT SEARCH CONFIGURATION app.ours (COPY = english)"


def assert_done_alone(db, session, rows, reason):
    before = db.frozen_xid()
    report = vacuum(session, "FREEZE, PARALLEL 2")
    (given,) = absences(session.notices)
    assert reason in given
    assert (report["workers_scanned"], report["rounds"], report["remain"]) == (0, 1, rows)
    assert db.frozen_xid() > before
    assert line_pointers(db)[3] == 0
    assert_sound(db)


@pytest.mark.parametrize("threshold", [0, "8kB"])
def test_setting_from_the_file_that_needs_the_search_path(own_db, threshold):
    db = own_db({"search_path": "app, public", "default_text_search_config": "ours"})
    rows = bloat(db)
    db.run(TEXT_SEARCH)
    assert_done_alone(db, db.engine(min_parallel_size=threshold), rows, "text_search_config")


@pytest.mark.parametrize(
    ("setting", "create", "drop"),
    [
        ("default_text_search_config = 'app.ours'", TEXT_SEARCH, "SCHEMA app CASCADE"),
        (
            "default_table_access_method = other",
            "CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler",
            "ACCESS METHOD other",
        ),
    ],
)
def test_setting_that_names_a_dropped_object(db, setting, create, drop):
    rows = bloat(db)
    db.run(create)
    session = db.engine(min_parallel_size="8kB")
    session.run(f"SET {setting}")
    db.run(f"DROP {drop}")
    assert_done_alone(db, session, rows, setting.split()[0])


def test_library_that_is_gone(db):
    rows = bloat(db)
    library = db.cluster.directory / f"{db.name}-gone.so"
    shutil.copy(Path(db.cluster.installation.config("--pkglibdir")) / "auto_explain.so", library)
    session = db.engine(min_parallel_size="8kB")
    session.run(f"LOAD '{library}'")
    library.unlink()
    assert_done_alone(db, session, rows, library.name)


def test_role_and_database_that_take_no_new_connections(own_db):
    db = own_db()
    rows = bloat(db)
    db.run("CREATE ROLE keeper LOGIN", "ALTER TABLE t OWNER TO keeper")
    db.run("ALTER ROLE keeper SET session_preload_libraries = pg_upkeep")
    session = db.connect("SET pg_upkeep.min_parallel_size = 0", user="keeper")
    session.workers = None
    db.run("ALTER ROLE keeper NOLOGIN CONNECTION LIMIT 1")
    with db.cluster.connect("template1") as other:
        other.run(
            "REVOKE CONNECT ON DATABASE postgres FROM PUBLIC",
            "ALTER DATABASE postgres ALLOW_CONNECTIONS false CONNECTION LIMIT 1",
        )
    assert vacuum(session, "FREEZE, PARALLEL 2")["remain"] == rows


@pytest.fixture
def stuck_start(db):
    """A session whose workers wait for a catalog that it has no need of itself."""
    rows = bloat(db)
    session = db.engine(min_parallel_size="8kB", default_text_search_config="simple")
    db.connect("BEGIN", "LOCK pg_ts_config")
    return session, rows


def test_worker_that_is_stuck_in_its_start_is_not_waited_for(db, stuck_start):
    session, rows = stuck_start
    running = session.start(statement(session, "PARALLEL 2"))
    assert ends(running), "the leader waits for its workers"
    assert proof(session, running.result())["dead_items"] >= 4000 - rows
    assert absences(running.result()) == ["it was still starting when the work was done"]
    assert db.value(WORKERS, session.pid) == 0


def test_cancel_ends_workers_that_are_still_starting(db, stuck_start):
    session, _ = stuck_start
    gate = Gate(db, "scanned")
    running = session.start(statement(session, "PARALLEL 2"))
    gate.wait()
    db.wait_for_event("relation")
    session.connection.cancel()
    assert ends(running), "the leader waits for its workers"
    assert isinstance(running.exception(), psycopg.errors.QueryCanceled)
    assert db.value(WORKERS, session.pid) == 0


def test_error_of_a_worker_that_the_leader_has_not_seen_start_fails_the_vacuum(db):
    bloat(db)
    before = db.frozen_xid(), line_pointers(db)[0]
    session = db.engine(min_parallel_size="8kB", default_text_search_config="simple")
    catalog = db.connect("BEGIN", "LOCK pg_ts_config")
    leader = Gate(db, "scanned", 1)
    running = session.start(statement(session, "FREEZE, PARALLEL 1"))
    leader.wait()

    workers = Gate(db, "scanned", ANY_WORKER)
    catalog.close()
    db.run(f"SELECT pg_terminate_backend({workers.wait()}, 60000)")
    leader.open()
    assert ends(running), "the error was lost"
    assert isinstance(running.exception(), psycopg.errors.AdminShutdown)
    assert (db.frozen_xid(), line_pointers(db)[0]) == before


def test_workers_pass_a_session_that_queues_for_the_table(db):
    bloat(db)
    with Paused(db, db.engine(2), "scan", "TRUNCATE OFF"):
        queued = db.connect().start("BEGIN", "LOCK t", "COMMIT")
        db.wait_for_event("relation")
    queued.result()


@pytest.mark.parametrize(("buffers", "planned"), [("128kB", 0), ("2MB", 3)])
def test_workers_do_not_pin_every_buffer(new_cluster, buffers, planned):
    many = {"max_worker_processes": 16, "max_parallel_workers": 16}
    db = Database.prepared(new_cluster(ENGINE_SETTINGS | many))
    rows = bloat(db)
    db.run("CREATE INDEX ON t USING gin ((ARRAY[id]))", "CREATE INDEX ON t USING hash (id)")
    db.cluster.configure({"shared_buffers": buffers}).restart()
    db = Database(db.cluster)
    session = db.engine(min_parallel_size=0, max_parallel_maintenance_workers=16)
    report = vacuum(session, "FREEZE, PARALLEL 16, BUFFER_USAGE_LIMIT 0")
    assert (report["planned"], report["remain"]) == (planned, rows)


def test_operator_class_that_is_unsafe_in_parallel_mode(db):
    db.run(
        "CREATE SEQUENCE calls",
        """CREATE FUNCTION compare(a int, b int) RETURNS int IMMUTABLE LANGUAGE plpgsql
           AS $$ BEGIN PERFORM nextval('public.calls'); RETURN btint4cmp(a, b); END $$""",
        """CREATE OPERATOR CLASS counted FOR TYPE int USING btree
           AS OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 compare(int, int)""",
        "CREATE TABLE t AS SELECT generate_series(1, 3000) id",
        "CREATE INDEX ON t (id counted)",
        "DELETE FROM t WHERE id < 2000",
    )
    before = db.value("SELECT last_value FROM calls")
    report = vacuum(db.engine(2))
    assert report["workers_finished"] > 0 and "swept" not in report
    assert db.value("SELECT last_value FROM calls") > before


def test_serializable_session(db):
    rows = bloat(db)
    session = db.engine(2, default_transaction_isolation="serializable")
    assert vacuum(session, "FREEZE")["remain"] == rows


def test_less_memory_than_maintenance_work_mem_promises(own_db):
    db = own_db({"shared_buffers": "1MB"}, checksums=False)
    db.run("CREATE TABLE t AS SELECT 1 id", "CREATE INDEX ON t (id)", "DELETE FROM t")
    file = db.cluster.data / db.value("SELECT pg_relation_filepath('t')")
    with file.open("r+b") as opened:
        opened.truncate(2**28)  # Room for its dead items would take 1.5 MB.
    session = db.engine(0)
    session.run("CREATE TABLE warm AS SELECT 1", "VACUUM (VERBOSE) warm")

    status = Path(f"/proc/{session.pid}/status").read_text()
    used = int(status.partition("VmData:")[2].split()[0]) * 1024
    db.cluster.run(shutil.which("prlimit"), f"--pid={session.pid}", f"--data={used + 2**20}")
    assert vacuum(session, "INDEX_CLEANUP ON, TRUNCATE OFF")["removed"] == 1


@pytest.fixture
def small_shm(new_cluster):
    """A database, and a function that limits the size of each new piece of shared memory."""
    cluster = new_cluster(ENGINE_SETTINGS, start=False)
    limit_file = cluster.directory / "limit"
    preload(cluster, "small_shm", SMALL_SHM_LIMIT_FILE=str(limit_file))

    def limit(size):
        limit_file.write_text(str(size))
        limit_file.chmod(0o644)

    return Database.prepared(cluster.start()), limit


def test_shared_memory_runs_out_before_the_launch(small_shm):
    db, limit = small_shm
    rows = bloat(db)
    with Paused(db, db.engine(min_parallel_size=0), "scan", "FREEZE, PARALLEL 2") as paused:
        limit(1000)
        later = Gate(db, "indexes")
        paused.gate.open()
        phase = "SELECT phase = 'vacuuming indexes' FROM pg_stat_progress_vacuum"
        wait_for(lambda: paused.running.done() or db.value(phase), "the progress view")
        later.open()
    assert (paused.report["launched"], paused.report["remain"]) == (0, rows)
    assert any("too little shared memory" in notice.text for notice in paused.notices)


def test_long_statement_needs_no_more_shared_memory(small_shm):
    db, limit = small_shm
    bloat(db)
    session = db.engine(2)
    limit(400_000)
    proof(session, session.run(f"{statement(session)} /* {'x' * 10**6} */"))


def test_no_worker_slot_is_free(db):
    rows = bloat(db)
    session = db.engine(3, max_parallel_workers=0)
    session.workers = None
    report = vacuum(session, "PARALLEL 3, FREEZE")
    assert (report["planned"], report["launched"]) == (3, 0)
    assert_recovers(db, rows, with_engine=False)


def test_workers_cannot_be_forked(own_db):
    db = own_db()
    rows = bloat(db)
    session = db.engine(min_parallel_size="8kB")
    db.cluster.run(shutil.which("prlimit"), f"--pid={db.cluster.postmaster.pid}", "--nproc=1")

    before = db.frozen_xid()
    report = vacuum(session, "FREEZE, PARALLEL 2")
    assert "could not fork" in db.cluster.log()
    assert (report["workers_scanned"], report["remain"]) == (0, rows)
    assert db.frozen_xid() > before


@pytest.mark.parametrize(("workers", "threshold"), [(1, "8kB"), (2, "8kB"), (1, 0), (3, 0)])
def test_every_second_worker_cannot_be_forked(new_cluster, workers, threshold):
    cluster = new_cluster(ENGINE_SETTINGS, start=False)
    switch = cluster.directory / "few_forks"
    preload(cluster, "few_forks", FEW_FORKS_FILE=str(switch))
    db = Database.prepared(cluster.start())
    rows = bloat(db)
    session = db.engine(min_parallel_size=threshold)
    before = db.frozen_xid()

    switch.touch()
    report = vacuum(session, f"FREEZE, PARALLEL {workers}")
    switch.unlink()
    assert cluster.log().count("could not fork") == (workers + 1) // 2
    assert (report["launched"], report["remain"]) == (workers, rows)
    assert db.frozen_xid() > before


@pytest.mark.parametrize(
    ("limit", "launched", "why"),
    [(400_000, 2, "get only"), (1000, 0, "without workers"), (0, 0, "without workers")],
)
def test_too_little_shared_memory(small_shm, limit, launched, why):
    db, set_limit = small_shm
    db.run("CREATE UNLOGGED TABLE t (id int PRIMARY KEY, pad text) WITH (fillfactor = 10)")
    db.run(
        "INSERT INTO t SELECT g, repeat('x', 500) FROM generate_series(1, 10000) g",
        "DELETE FROM t WHERE id % 2 = 0",
    )
    session = db.engine(2)
    session.workers = None

    set_limit(limit)
    report = vacuum(session, "FREEZE, PARALLEL 2")  # It waits for pages that are being evicted.
    assert (report["launched"], report["rounds"], report["removed"]) == (launched, 1, 5000)
    assert any("too little shared memory" in n.text and why in n.text for n in session.notices)
    assert not [notice for notice in session.notices if notice.severity == "WARNING"]
    assert_scans_agree(db, 5000)


def test_worker_refuses_another_version_of_the_library(db):
    installation = db.cluster.installation
    rows = bloat(db)
    library = db.cluster.directory / f"{db.name}.so"
    installed = installation.config("--pkglibdir") + "/pg_upkeep.so"
    with open(installed, "rb") as file:
        content = file.read()

    def install(content):
        library.unlink(missing_ok=True)
        library.write_bytes(content)
        library.chmod(0o755)

    install(content)
    session = db.connect(f"LOAD '{library}'", "SET pg_upkeep.min_parallel_size = 0")
    assert "1 launched" in session.run("VACUUM (VERBOSE, PARALLEL 1, INDEX_CLEANUP OFF) t")[2].text

    version = db.value(
        "SELECT default_version FROM pg_available_extensions WHERE name = 'pg_upkeep'"
    )
    install(content.replace(version.encode() + b"\0", b"9" + version.encode()[1:] + b"\0"))
    notices = session.run("VACUUM (VERBOSE, PARALLEL 1) t")
    assert absences(notices) == ["pg_upkeep library was replaced after this session loaded it"]
    assert (figures(notices)["workers_scanned"], figures(notices)["rounds"]) == (0, 1)
    assert_scans_agree(db, rows)
