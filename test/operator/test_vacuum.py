"""pg_upkeep vacuum."""

import contextlib
import itertools
import os
import pty
import re
import signal
import subprocess

import pytest

ROWS = "SELECT a, repeat('x', 900) AS b FROM generate_series(1, {}) a"
CRAWL = ["vacuum_cost_delay = 100", "vacuum_cost_limit = 1"]
WAITING = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'relation'"
VACUUMING = "SELECT pid FROM pg_stat_progress_vacuum WHERE datname = current_database()"


@pytest.fixture
def database(shared):
    name = shared.new_database()
    yield name
    shared.sql(f"DROP DATABASE {name} (FORCE)")


def statements(result):
    return [line for line in result.stderr.splitlines() if re.match("VACUUM|ANALYZE", line)]


def targets(result):
    return [
        name
        for line in statements(result)
        for name in re.findall(r"\b(?:public|other)\.(\w+)", line)
    ]


def vacuumed(site, database):
    """A table that was never vacuumed or analyzed has -1 rows."""
    query = "SELECT relname FROM pg_class WHERE reltuples >= 0 AND relkind = 'r' AND oid > 16383"
    with site.connect(database) as session:
        return {name for (name,) in session.rows(query)}


def make_slow(site, database):
    site.sql(f"CREATE TABLE slow AS {ROWS.format(4000)}", database=database)
    site.sql(*(f"ALTER DATABASE {database} SET {setting}" for setting in CRAWL))


def test_every_table_once_and_the_database_gets_younger(shared, database):
    shared.create_tables(200, database=database)
    result = shared.run("vacuum", database, "-Fe", "-j3")
    assert sorted(targets(result)) == sorted(f"small{i}" for i in range(1, 201))
    assert len(vacuumed(shared, database)) == 200 and len(statements(result)) < 30
    assert (
        shared.value("SELECT age(datfrozenxid) FROM pg_database WHERE datname = %s", database) < 10
    )
    assert "\x1b" not in result.output and re.search(r"^Done: 2\d\d tables", result.stdout, re.M)
    assert shared.run("vacuum", database, "-q").output == ""


def test_order_and_dry_run(site):
    site.sql("CREATE TABLE overdue AS SELECT 1 a")
    site.set_age(300_000_000)
    site.sql(
        f"CREATE TABLE large AS {ROWS.format(6000)}", f"CREATE TABLE dead AS {ROWS.format(2000)}"
    )
    site.sql("DELETE FROM dead")
    site.await_counters(
        "SELECT sum(n_dead_tup) = 2000 AND sum(n_tup_ins) >= 8000 FROM pg_stat_user_tables"
    )

    def planned(*flags):
        return re.findall(
            r"public\.(\w+)", site.run("vacuum", "-npublic", "--dry-run", *flags).stdout
        )

    assert planned() == ["overdue", "dead", "large"]
    assert planned("--order=size") == ["large", "dead", "overdue"]
    assert planned("--min-xid-age=1000") == ["overdue"]
    assert planned("--min-mxid-age=1000") == []
    assert vacuumed(site, "postgres") == set()
    assert targets(site.run("vacuum", "-npublic", "-e")) == ["overdue", "dead", "large"]


def test_names_schemas_and_families(shared, database):
    shared.sql(
        "CREATE SCHEMA other",
        "CREATE TABLE other.elsewhere (a text)",
        "CREATE TABLE parent (a int, b int) PARTITION BY LIST (a)",
        "CREATE TABLE one PARTITION OF parent FOR VALUES IN (1)",
        "CREATE TABLE middle PARTITION OF parent DEFAULT PARTITION BY LIST (b)",
        "CREATE TABLE two PARTITION OF middle DEFAULT",
        "INSERT INTO parent VALUES (1, 1), (2, 2)",
        "CREATE TABLE base (a int)",
        "CREATE TABLE heir () INHERITS (base)",
        "CREATE MATERIALIZED VIEW stored AS SELECT 1",
        f"ALTER DATABASE {database} SET search_path = other, public",
        database=database,
    )

    def chosen(*flags, code=0):
        return sorted(targets(shared.run("vacuum", database, "-e", *flags, code=code)))

    assert chosen("-t", "parent", "-t", "two") == ["one", "two"]
    assert (
        chosen("-t", "elsewhere")
        == chosen("-n", "other")
        == chosen("-N", "public")
        == ["elsewhere"]
    )
    assert chosen("-t", "base") == (["base", "heir"] if shared.major >= 18 else ["base"])
    toast = "SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = 'elsewhere'"
    assert chosen("-t", shared.value(toast, database=database)) == ["elsewhere"]
    assert chosen("-t", "absent", "-t", "stored", code=2) == ["stored"]
    chosen("-Z", "-t", "parent(b)")
    analyzed = """SELECT array_agg(tablename || '.' || attname ORDER BY tablename)
        FROM pg_stats WHERE schemaname = 'public'"""
    assert shared.value(analyzed, database=database) == ["middle.b", "one.b", "parent.b", "two.b"]

    report = shared.run("vacuum", database, "-npublic", "-v").stderr
    assert sorted(re.findall(r'vacuuming "[\w.]*public\.(\w+)"$', report, re.M)) == [
        "base",
        "heir",
        "one",
        "stored",
        "two",
    ]


def test_flags_become_options(shared, database):
    shared.sql("CREATE TABLE t (a text)", database=database)
    flags = {
        "-f": "FULL",
        "-F": "FREEZE",
        "-z": "ANALYZE",
        "--skip-locked": "SKIP_LOCKED",
        "--disable-page-skipping": "DISABLE_PAGE_SKIPPING",
        "--no-truncate": "TRUNCATE false",
        "--force-index-cleanup": "INDEX_CLEANUP true",
        "--no-index-cleanup": "INDEX_CLEANUP false",
        "--no-process-toast": "PROCESS_TOAST false",
    }
    newer = {"--no-process-main": "PROCESS_MAIN false", "--buffer-usage-limit=1MB": "LIMIT '1MB'"}
    for flag, option in (flags | newer).items():
        if flag in newer and shared.major < 16:
            assert "needs PostgreSQL 16" in shared.run("vacuum", database, flag, code=1).stderr
        else:
            assert option in statements(shared.run("vacuum", database, "-ett", flag))[0]


def test_analysis_in_stages(shared, database):
    shared.sql(
        "CREATE TABLE t AS SELECT generate_series(1, 1000) a",
        "CREATE FUNCTION spy(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1'",
        "CREATE INDEX ON t (spy(a))",
        """CREATE OR REPLACE FUNCTION spy(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
            RAISE WARNING 'target %, delay %', current_setting('default_statistics_target'),
                current_setting('vacuum_cost_delay');
            RETURN $1; END $$""",
        f"ALTER DATABASE {database} SET default_statistics_target = 50",
        f"ALTER DATABASE {database} SET vacuum_cost_delay = 1",
        database=database,
    )
    result = shared.run("vacuum", database, "-ett", "--analyze-in-stages")
    assert statements(result) == ["ANALYZE public.t"] * 3 and "Done: 1 table " in result.stdout
    seen = re.findall(r"target (\d+), delay (\w+)", result.stderr)
    assert seen == [("1", "0"), ("10", "1ms"), ("50", "1ms")]


def test_only_missing_statistics(shared, database):
    flags = ["vacuum", database, "-npublic", "-e", "--missing-stats-only"]
    if shared.major < 15:
        assert "needs PostgreSQL 15" in shared.run(*flags, "-Z", code=1).stderr
        return
    names = ["whole", "widened", "indexed", "extended", "base", "heir"]
    rows = "SELECT a, a AS b FROM generate_series(1, 10) a"
    shared.sql(
        f"CREATE ROLE {database} LOGIN",
        f"ALTER DATABASE {database} OWNER TO {database}",
        f"SET ROLE {database}",
        *(f"CREATE TABLE {name} AS {rows}" for name in names),
        "CREATE TABLE parent (a int, b int) PARTITION BY LIST (a)",
        "CREATE TABLE leaf PARTITION OF parent DEFAULT",
        f"INSERT INTO parent {rows}",
        "CREATE INDEX ON parent ((a + b))",
        "CREATE INDEX ON whole (a, (a + b))",
        'CREATE STATISTICS "Both" ON a, b FROM whole',
        f"ANALYZE leaf, {', '.join(names)}",
        "ALTER TABLE whole ADD ignored int, ALTER ignored SET STATISTICS 0",
        *["ALTER TABLE whole ADD virtual int GENERATED ALWAYS AS (a)"] * (shared.major >= 18),
        "ALTER TABLE widened ADD c int",
        "CREATE INDEX ON indexed ((a + b))",
        "CREATE STATISTICS pair ON a, b FROM extended",
        "ALTER TABLE heir INHERIT base",
        f"CREATE TABLE fresh AS {rows}",
        database=database,
    )
    missing = ["base", "extended", "fresh", "indexed", "widened"]
    result = shared.run(*flags, "--analyze-in-stages", "-U", database)

    # Before 18, the parent's rough stages would replace the statistics of its partition.
    parent = ["parent"] * (3 if shared.major >= 18 else 1)
    assert sorted(targets(result)) == sorted(missing * 3 + parent)
    assert targets(shared.run(*flags, "-Z", "-U", database)) == []


def test_small_tables_go_database_by_database(site):
    site.sql("VACUUM", database="template1")
    site.sql("VACUUM")
    listed = site.run("vacuum", "--all", "--dry-run", "--order=size").stdout
    databases = re.findall(r"^  (\w+)\.\S+ +\d+ k?B ", listed, re.M)
    assert len(databases) > 100 and len(list(itertools.groupby(databases))) == 2


def test_jobs_share_the_cost_limit_and_a_larger_ring(shared, database):
    shared.sql(
        "CREATE FUNCTION spy(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1'",
        *(f"CREATE TABLE {name} AS SELECT 1 a" for name in "abcd"),
        "CREATE INDEX ON a (spy(a))",
        """CREATE OR REPLACE FUNCTION spy(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
            RAISE WARNING 'limit %, ring %', current_setting('vacuum_cost_limit'),
                current_setting('vacuum_buffer_usage_limit', true);
            RETURN $1; END $$""",
        f"ALTER DATABASE {database} SET vacuum_cost_limit = 1000",
        database=database,
    )

    def settings(*flags):
        errors = shared.run("vacuum", database, "-z", *flags).stderr
        return re.search(r"limit (\d+), ring (.*)", errors).groups()

    assert settings("-npublic", "-j4")[0] == "250" and settings("-ta", "-j4")[0] == "1000"
    if shared.major >= 17:
        assert shared.value("SHOW shared_buffers") == "32MB"
        assert settings("-ta", "--engine=off")[1] == "4MB"
        assert settings("-npublic", "-j2", "--engine=off")[1] == "2MB"
        assert settings("-ta", "--engine=on")[1] == shared.value("SHOW vacuum_buffer_usage_limit")
        shared.sql(f"ALTER DATABASE {database} SET vacuum_buffer_usage_limit = '1MB'")
        assert settings("-ta", "--engine=off")[1] == "1MB"


def test_engine_choice(site):
    site.sql(
        "CREATE ROLE plain LOGIN",
        f"CREATE TABLE t AS {ROWS.format(100)}",
        "ALTER TABLE t OWNER TO plain",
    )

    def engine_ran(*flags):
        result = site.run("vacuum", "-vtt", *flags)
        ran = re.search(r"^(INFO:)? *pg_upkeep: ", result.stderr, re.M) is not None
        assert ("with the pg_upkeep engine" if ran else "with stock VACUUM (") in result.stdout
        return ran

    assert engine_ran() == (site.major >= 17)
    assert site.status()["engine"] == ("loadable" if site.major >= 17 else "unavailable")
    assert not engine_ran("--engine=off") and not engine_ran("-Uplain")
    for command in ("status", "vacuum", "rescue"):
        site.run(command, "-Uplain", "--engine=on", code=1)
    if site.major >= 17:
        site.sql("ALTER ROLE plain SET session_preload_libraries = pg_upkeep")
        assert engine_ran("-Uplain") and not engine_ran("-Uplain", "--engine=off")
        assert site.status("-Uplain")["engine"] == "loaded"
        site.sql("ALTER ROLE plain SET pg_upkeep.enabled = off")
        assert not engine_ran("-Uplain") and engine_ran("-Uplain", "--engine=on")


def test_jobs_and_workers_share_one_budget(shared, database):
    for name in "abcd":
        indexes = [f"CREATE INDEX ON {name} (a)"] * 4
        shared.sql(f"CREATE TABLE {name} AS {ROWS.format(2000)}", *indexes, database=database)

    def workers(*flags):
        result = shared.run("vacuum", database, "-e", *flags)
        return [int(count) for count in re.findall(r"PARALLEL (\d+)", result.stderr)]

    assert workers("-npublic", "-j4", "-P3")[0] == 0
    assert workers("-ta", "-j4", "-P3") == [3]
    assert workers("-ta", "-tb", "-j4", "-P3") == [1, 1]
    assert workers("-npublic", "-P3") == [3, 3, 3, 3]
    assert workers("-ta") == [2] and workers("-ta", "-P0") == [0]


def test_failure_and_vanishing_do_not_stop_the_rest(shared, database):
    shared.create_tables(20, database=database)
    shared.sql(
        f"CREATE TABLE gate AS {ROWS.format(2000)}",
        "CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1'",
        "CREATE INDEX ON small3 (f(a))",
        "CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 / 0'",
        database=database,
    )
    holder = shared.connect(database)
    holder.run("BEGIN", "LOCK small7")
    process = shared.start("vacuum", database, "-z", "-npublic")
    output = shared.read_until(process, f"small7 is waiting for session {holder.pid}")
    assert len(vacuumed(shared, database)) == 20  # The locked table held up no other.
    holder.run("DROP TABLE small7", "COMMIT")
    output += process.communicate()[0]
    assert process.returncode == 2
    assert "small3: division by zero" in output and "small7: it was dropped" in output
    assert "Done: 19 tables" in output and "1 failed; 1 vanished" in output


def test_a_table_that_the_server_skips_with_a_warning_is_not_done(shared, database):
    shared.create_tables(3, database=database)
    owners = (f"ALTER TABLE small{i} OWNER TO {database}" for i in (1, 2, 3))
    shared.sql(f"CREATE ROLE {database} LOGIN", *owners, database=database)
    holder = shared.connect(database)
    holder.run("BEGIN", "ALTER TABLE small2 OWNER TO postgres")
    process = shared.start("vacuum", database, "-npublic", "-U", database)
    shared.read_until(process, "small2 is waiting")
    holder.run("COMMIT")
    output = process.communicate()[0]
    assert process.returncode == 2 and "small2: this role may not vacuum it" in output
    assert "Done: 2 tables" in output and "1 not permitted" in output


def test_queued_ddl_is_reported(shared, database):
    make_slow(shared, database)
    shared.sql(f"ALTER DATABASE {database} SET deadlock_timeout = '10ms'")
    session, ddl = shared.connect(database), shared.connect(database)
    process = shared.start("vacuum", database, "-tslow")
    vacuum = session.wait_for(VACUUMING)
    altered = ddl.start("ALTER TABLE slow ADD c int")
    shared.read_until(process, f"slow holds up session {ddl.pid}")
    assert session.value(VACUUMING) == vacuum and not altered.done()
    process.send_signal(signal.SIGINT)
    altered.result()


def test_giving_way_to_ddl_but_not_for_ever(shared, database):
    make_slow(shared, database)
    shared.sql(f"ALTER DATABASE {database} SET deadlock_timeout = '10ms'")
    session, ddl, rival = (shared.connect(database) for _ in range(3))
    process = shared.start("vacuum", database, "-tslow", "--give-way")

    # A lock in this mode is what another vacuum waits for, and no query queues behind it.
    session.wait_for(VACUUMING)
    locked = rival.start("BEGIN", "LOCK slow IN SHARE UPDATE EXCLUSIVE MODE", "COMMIT")
    session.wait_for(f"{WAITING} AND now() - query_start > '1s'")
    for number in range(3):
        session.wait_for(VACUUMING)
        ddl.run(f"ALTER TABLE slow ADD c{number} int")
    locked.result()
    output = process.communicate()[0]
    assert re.findall(r"slow gives way to session (\d+)", output) == [str(ddl.pid)] * 3
    assert process.returncode == 2 and "slow: it kept giving way" in output


def test_work_goes_on_when_nobody_reads_the_output(shared, database):
    shared.create_tables(3, database=database)
    holder = shared.connect(database)
    holder.run("BEGIN", "LOCK small1")
    process = shared.start("vacuum", database, "-npublic")
    shared.read_until(process, "is waiting")
    process.stdout.close()
    holder.run("COMMIT")
    assert process.wait() == 1 and len(vacuumed(shared, database)) == 3


def test_skip_locked_is_not_success(shared, database):
    shared.create_tables(3, database=database)
    shared.connect(database).run("BEGIN", "LOCK small2")
    assert "small2: it is locked" in shared.run("vacuum", database, "--skip-locked", code=2).stdout
    assert vacuumed(shared, database) == {"small1", "small3"}


@pytest.mark.parametrize("how", ["interrupt", "terminate", "time limit"])
def test_stopping_cancels_the_work_on_the_server(shared, database, how):
    make_slow(shared, database)
    session = shared.connect(database)
    process = shared.start(
        "vacuum", database, "-tslow", *(["--time-limit=1s"] * (how == "time limit"))
    )
    if how != "time limit":
        session.wait_for(VACUUMING)
        process.send_signal(signal.SIGINT if how == "interrupt" else signal.SIGTERM)
    output = process.communicate()[0]
    assert session.value(VACUUMING) is None
    assert (process.returncode, "1 left at the time limit" in output) == (
        (2, True) if how == "time limit" else (1, False)
    )


def test_a_lost_connection_costs_one_table(shared, database):
    shared.create_tables(2, database=database)
    shared.connect(database).run("BEGIN", "LOCK small1")
    process = shared.start("vacuum", database, "-f", "-npublic")
    output = shared.read_until(process, "is waiting")
    shared.sql(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name ~ 'upkeep'"
    )
    output += process.communicate()[0]
    assert process.returncode == 2 and "small1: terminating connection" in output
    assert vacuumed(shared, database) == {"small2"}


def test_live_display_on_a_terminal(shared, database):
    make_slow(shared, database)
    ours, theirs = pty.openpty()
    environment = shared.cluster.environment | {"TERM": "xterm"}
    process = shared.start(
        "vacuum", database, "-tslow", "--engine=off", stdout=theirs, stderr=theirs, env=environment
    )
    os.close(theirs)
    screen = ""
    while not re.search(r"B/s, about .* left.*\n.*slow .*scanning heap", screen):
        screen += os.read(ours, 4096).decode()
    process.send_signal(signal.SIGINT)
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 4096):
            screen += chunk.decode()
    os.close(ours)
    assert max(map(len, re.sub(r"\x1b\[\d*[A-Za-z]", "", screen).splitlines())) < 80
    assert "left when interrupted" in " ".join(screen.rsplit("\x1b[J", 1)[1].split())


def test_role_settings_are_overridden(site):
    limits = ["statement_timeout", "lock_timeout", "idle_session_timeout"]
    limits += ["transaction_timeout"] * (site.major >= 17)
    site.sql(
        "CREATE ROLE strict LOGIN SUPERUSER",
        "CREATE TABLE t (a int)",
        *(f"ALTER ROLE strict SET {limit} = '700ms'" for limit in limits),
        "ALTER ROLE strict SET default_transaction_read_only = on",
    )
    holder = site.connect()
    holder.run("BEGIN", "LOCK t")
    process = site.start("vacuum", "-Ustrict", "-ztt")
    site.connect().wait_for(f"{WAITING} AND now() - query_start > '1s'")
    holder.run("COMMIT")
    assert "Done: 1 table" in process.communicate()[0] and process.returncode == 0


def test_a_role_without_privileges(site):
    site.sql("CREATE ROLE plain LOGIN CONNECTION LIMIT 3")
    site.create_tables(30)
    site.sql(*(f"ALTER TABLE small{i} OWNER TO plain" for i in range(2, 31)))
    result = site.run("vacuum", "-Uplain", "-j8", "-f", code=2)
    assert "may not vacuum postgres.public.small1." in result.stdout
    assert len(vacuumed(site, "postgres")) == 29
    if site.major >= 17:
        site.sql(re.search("GRANT pg_maintain.*", result.stdout)[0])
    else:
        site.sql("ALTER DATABASE postgres OWNER TO plain")
    site.sql("ALTER ROLE plain CONNECTION LIMIT -1")
    assert ("left to autovacuum" in site.run("vacuum", "-Uplain").prose) == (site.major < 17)
    assert len(vacuumed(site, "postgres")) == 30


def test_an_old_holder_is_named_once(site):
    site.sql("SELECT pg_create_logical_replication_slot('forgotten', 'pgoutput')")
    site.set_age(300_000_000)
    errors = site.run("vacuum").stderr
    assert "slot forgotten" in errors and errors.count("far in the past") == 1


def test_truncation_can_be_turned_off(shared, database):
    shared.sql(f"CREATE TABLE t AS {ROWS.format(2000)}", "DELETE FROM t", database=database)
    shared.run("vacuum", database, "-tt", "--no-truncate")
    assert shared.value("SELECT pg_relation_size('t')", database=database) > 0
    shared.sql("ALTER TABLE t SET (vacuum_truncate = off)", database=database)
    shared.run("vacuum", database, "-tt")
    assert shared.value("SELECT pg_relation_size('t')", database=database) > 0
    shared.sql("ALTER TABLE t RESET (vacuum_truncate)", database=database)

    # The server tries for the lock for five seconds, and never queues for it.
    if shared.major >= 18:
        with shared.connect(database) as reader:
            reader.run("BEGIN", "LOCK t IN ACCESS SHARE MODE")
            assert "waiting" not in shared.run("vacuum", database, "-tt").output
            assert reader.value("SELECT pg_relation_size('t')") > 0
    shared.run("vacuum", database, "-tt")
    assert shared.value("SELECT pg_relation_size('t')", database=database) == 0


def test_too_little_shared_memory(new_site):
    site = new_site(
        {"dynamic_shared_memory_type": "mmap", "min_parallel_index_scan_size": 0}, start=False
    )
    directory = site.cluster.data / "pg_dynshmem"
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=1400k", "tmpfs", directory], capture_output=True
    ).returncode:
        pytest.skip("mounting a small file system needs root")
    try:
        site.cluster.start()
        site.sql(
            f"CREATE TABLE t AS {ROWS.format(2000)}",
            *["CREATE INDEX ON t (a)"] * 2,
            "DELETE FROM t",
        )
        site.sql("SELECT count(*) FROM pg_stat_user_tables")
        with open(directory / "filler", "wb", buffering=0) as filler, contextlib.suppress(OSError):
            filler.write(bytes(2**21))
        result = site.run("vacuum", "-tt", "--engine=off")
        assert "again without workers" in result.stderr and "No space left" in result.stderr
        assert site.value("SELECT pg_relation_size('t')") == 0
    finally:
        site.cluster.stop("immediate")
        subprocess.run(["umount", "--lazy", directory], check=True)
