"""vacuumdb gets one copy of a database and pg_upkeep vacuum another, with the same flags."""

import re
import shlex

import pytest

from harness import installation as installations

ROWS = "SELECT a, a % 7 AS b, 'row ' || a AS c FROM generate_series({}, {}) a"
COLUMNS = "(a int, b int, c text)"
HEAPS = ["plain", "toasted", "fleeting", "low", "high", "far.distant", "base", "heir", '"a,b"']

# Every table is small enough to be sampled whole, so its statistics are the same each time.
SCHEMA = [
    "CREATE EXTENSION file_fdw",
    "CREATE SERVER files FOREIGN DATA WRAPPER file_fdw",
    "CREATE SCHEMA far",
    *(f"CREATE TABLE {name} {COLUMNS}" for name in ("plain", "toasted", "base", '"a,b"')),
    f"CREATE UNLOGGED TABLE fleeting {COLUMNS}",
    "CREATE TABLE heir () INHERITS (base)",
    f"CREATE TABLE parent {COLUMNS} PARTITION BY RANGE (a)",
    "CREATE TABLE low PARTITION OF parent FOR VALUES FROM (0) TO (1000)",
    "CREATE TABLE middle PARTITION OF parent FOR VALUES FROM (1000) TO (3000)"
    " PARTITION BY RANGE (a)",
    "CREATE TABLE high PARTITION OF middle FOR VALUES FROM (1000) TO (2000)",
    f"CREATE TABLE spread {COLUMNS} PARTITION BY RANGE (a)",
    "CREATE TABLE far.distant PARTITION OF spread DEFAULT",
    f"CREATE TABLE childless {COLUMNS} PARTITION BY RANGE (a)",
    *(
        f"CREATE FOREIGN TABLE {table} SERVER files OPTIONS (filename '{{rows}}', format 'csv')"
        for table in (
            f"remote {COLUMNS}",
            "remote_part PARTITION OF middle FOR VALUES FROM (2000) TO (3000)",
            "remote_heir () INHERITS (base)",
        )
    ),
    *(f"INSERT INTO {name} {ROWS.format(1, 999)}" for name in HEAPS if name != "high"),
    f"INSERT INTO high {ROWS.format(1000, 1999)}",
    "ALTER TABLE toasted ALTER c SET STORAGE external",
    "INSERT INTO toasted SELECT a, a, repeat('x', 9000) FROM generate_series(490, 510) a",
    "CREATE INDEX plain_sum ON plain ((a + b))",
    "CREATE INDEX ON low (a)",
    "CREATE STATISTICS pair ON a, b FROM plain",
    "CREATE STATISTICS expression ON (a * b) FROM toasted",
    "CREATE STATISTICS family ON a, b FROM parent",
    "CREATE MATERIALIZED VIEW stored AS TABLE plain",
    "CREATE VIEW seen AS TABLE plain",
    "CREATE SEQUENCE counter",
    *(f"DELETE FROM ONLY {name} WHERE a % 1000 > 500 OR a % 5 = 0" for name in HEAPS),
    "ANALYZE low, fleeting",
    "CREATE ROLE keeper LOGIN",
    *(f"ALTER TABLE {name} OWNER TO keeper" for name in ("spread", "far.distant", "plain")),
]

FACTS = """SELECT c.oid::regclass::text, c.oid < 16384, relfilenode, relfrozenxid::text,
    (relpages, reltuples, relallvisible, pg_relation_size(c.oid))::text,
    ARRAY(SELECT s::text FROM pg_statistic s WHERE starelid = c.oid ORDER BY 1),
    ARRAY(SELECT d::text FROM pg_statistic_ext JOIN pg_statistic_ext_data d ON stxoid = oid
        WHERE stxrelid = c.oid ORDER BY 1),
    pg_stat_get_vacuum_count(c.oid), pg_stat_get_analyze_count(c.oid)
    FROM pg_class c WHERE NOT relisshared"""

PARENTS = {"parent", "middle", "spread", "childless"}
PARTITIONS = {"low", "high", "far.distant"}
FOREIGN = {"remote", "remote_part", "remote_heir"}

CASES = [
    "",
    "-z -j3",
    "-Z",
    "-f",
    "-F --disable-page-skipping -n public",
    "-fz -n public -n far",
    "-F -N far --no-truncate",
    "-Z -N far",
    "-Z -n far",
    "-n public --no-index-cleanup --no-process-toast",
    "-n public --no-process-main -z",
    "-n public --force-index-cleanup -P2 --skip-locked --buffer-usage-limit=256",
    "--analyze-in-stages -n public -n far",
    "--analyze-in-stages --missing-stats-only -n public -n far",
    "-Z --missing-stats-only -t remote -t fleeting",
    "-Fz --min-xid-age=1 -n public",
    "-F --min-xid-age=1000000",
    "-F --min-mxid-age=1000000 -t plain",
    "-F -t parent",
    "-z -t parent",
    "-fz -t parent --buffer-usage-limit=1MB",
    "-Z -t parent -j2",
    "-Z -t middle -t childless",
    "-z -t 'parent(b)' -t 'low(c)'",
    "--analyze-in-stages -t parent",
    "-z -t base",
    "-Z -t 'base (a, B)'",
    "-Z -t remote -t remote_part",
    "-z -t 'remote(a)' -t heir",
    "-t remote",
    "-Fz -t stored -t fleeting -t toasted",
    "-z -t seen -t counter -t plain_sum -t low",
    "-Z -t seen",
    "-Z -t 'plain(a)' -t 'plain(\"c\")'",
    "-z -t a,b",
    "-Fz -t pg_class -t pg_catalog.pg_statistic",
    "-f -t {toast}",
    "-F --no-process-toast -t {toast}",
    "-f --no-process-main -t toasted",
    "-Fz -U keeper -t spread -t plain",
    "-Z -U keeper -t 'spread(a)'",
    "-t absent",
    "-Z -t 'plain(absent)'",
    "-t 'plain(a)'",
    "-N absent",
    "-f --disable-page-skipping -t plain",
]


@pytest.fixture(scope="session")
def zoo(new_lasting_site):
    site = new_lasting_site()
    site.sql("CREATE DATABASE zoo")
    rows = site.cluster.directory / "rows.csv"
    rows.write_text("".join(f"{a},1,x\n" for a in range(2000, 2500)))
    rows.chmod(0o644)
    site.sql(*(each.replace("{rows}", str(rows)) for each in SCHEMA), database="zoo")
    return site


@pytest.fixture
def twins(zoo):
    names = ["theirs", "ours"]
    zoo.sql(*(f"CREATE DATABASE {name} TEMPLATE zoo" for name in names))
    yield names
    zoo.sql(*(f"DROP DATABASE {name} (FORCE)" for name in names))


def read_facts(site, database):
    with site.connect(database) as session:
        return {name: facts for name, *facts in session.rows(FACTS)}


def changes(site, database, before):
    """What happened to each relation, and how often it was vacuumed and analyzed."""
    found, times = {}, {}
    for name, facts in read_facts(site, database).items():
        is_catalog, file, horizon, counts = *facts[:3], facts[-2:]
        if name not in before:
            continue
        old = before[name]
        change = {"rewritten": file != old[1]}

        # On 14 the counters come late.
        if site.major >= 15:
            change |= {"vacuumed": counts[0] > 0, "analyzed": counts[1] > 0}
            times[name] = counts

        # The catalogs take in the statistics of the others, in an order that differs.
        if not is_catalog:
            change["younger"] = horizon != old[2]
            for index, key in enumerate(("figures", "columns", "extended"), 3):
                change[key] = facts[index] != old[index] and facts[index]
        found[name] = {key: value for key, value in change.items() if value}
    return found, times


def also_analyzed(site, flags):
    """Where we may gather statistics that vacuumdb does not. There is no other difference."""
    if "-t" in flags:
        return set() if "-Z" in flags else FOREIGN
    return PARENTS | (FOREIGN - {"remote"}) | (PARTITIONS if site.major < 18 else set())


@pytest.mark.parametrize("case", CASES)
def test_the_same_flags_leave_the_same_database(zoo, twins, case):
    if zoo.major < 16 and any(flag in case for flag in ("-main", "--buffer", "--missing")):
        pytest.skip("the server is too old for these flags")
    toast = "SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = 'toasted'"
    flags = shlex.split(case.format(toast=zoo.value(toast, database="ours")))
    vacuumdb = zoo.program.with_name("vacuumdb")
    if "--missing-stats-only" in flags and zoo.major < 18:
        vacuumdb = installations.stock(18).bindir / "vacuumdb"
    before = read_facts(zoo, "ours")

    reference = zoo.cluster.run(vacuumdb, "theirs", *flags, check=False)
    result = zoo.run("vacuum", "ours", *flags, code=None)
    assert (result.returncode == 0) == (reference.returncode == 0), result.output + reference.stderr
    (theirs, their_times), (ours, our_times) = (changes(zoo, name, before) for name in twins)

    for name in theirs:
        if name in also_analyzed(zoo, flags) and not theirs[name]:
            assert not ours[name].keys() & {"rewritten", "vacuumed", "younger"}
        else:
            assert ours[name] == theirs[name], name
    for name, (vacuums, analyses) in our_times.items():
        assert vacuums <= their_times[name][0], name
        assert analyses <= their_times[name][1] or name in also_analyzed(zoo, flags), name


def test_parents_and_foreign_partitions_get_statistics_unnamed(zoo, twins):
    zoo.run("vacuum", "ours", "-Z", "-n", "public")
    query = "SELECT array_agg(DISTINCT tablename::text) FROM pg_stats WHERE schemaname = 'public'"
    analyzed = set(zoo.value(query, database="ours"))
    assert analyzed >= {"parent", "middle", "spread", "remote_part"} and "remote" not in analyzed


def test_what_is_skipped_is_named_with_the_reason(zoo, twins):
    zoo.sql(
        "CREATE FOREIGN TABLE piped (a int) SERVER files OPTIONS (program 'true')",
        database="ours",
    )
    result = zoo.run("vacuum", "ours", "-Z", "-t", "seen, counter, plain_sum, piped")
    for reason in ("a view", "a sequence", "an index", "wrapper cannot analyze"):
        assert reason in result.stderr
    assert "Done: 0 tables" in result.stdout
    assert "can only be analyzed" in zoo.run("vacuum", "ours", "-t", "remote").stderr

    with zoo.connect("ours") as session:
        session.run("CREATE TEMP TABLE own ()")
        name = session.value("SELECT pg_my_temp_schema()::regnamespace || '.own'")
        assert "its own session" in zoo.run("vacuum", "ours", "-t", name, code=2).stderr

    errors = zoo.run("vacuum", "ours", "-Ukeeper", "-t", "far.distant,plain", code=2).stderr
    assert "permission denied for schema far" in errors and "there is no" not in errors


@pytest.mark.parametrize("role", ["postgres", "keeper"])
def test_no_stage_spoils_the_statistics_of_a_partition_that_has_them(zoo, twins, role):
    if zoo.major < (15 if role == "postgres" else 17):
        pytest.skip("--missing-stats-only needs PostgreSQL 15, and MAINTAIN 17")
    zoo.sql(
        "CREATE FUNCTION spy(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1'",
        "CREATE INDEX ON low (spy(a))",
        "ANALYZE low",
        """CREATE OR REPLACE FUNCTION spy(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
            RAISE WARNING 'low got target %.', current_setting('default_statistics_target');
            RETURN $1; END $$""",
        # This role cannot see whether there are statistics.
        *["GRANT MAINTAIN ON ALL TABLES IN SCHEMA public TO keeper"] * (role == "keeper"),
        database="ours",
    )
    flags = ["-etparent", "--analyze-in-stages", "--missing-stats-only", "-U", role]
    errors = zoo.run("vacuum", "ours", *flags).stderr
    assert not re.search(r"low got target 10?\.", errors)
    assert len(re.findall(r"^ANALYZE .*public\.(middle|parent)\b", errors, re.M)) >= 3
    query = "SELECT count(*) FROM pg_stats WHERE tablename IN ('parent', 'high')"
    assert zoo.value(query, database="ours") == 6


def test_an_excluded_schema_is_not_analyzed_through_a_parent(zoo, twins):
    result = zoo.run("vacuum", "ours", "-Z", "-N", "far")
    assert zoo.value("SELECT count(*) FROM pg_stats WHERE schemaname = 'far'", database="ours") == 0
    assert ("spread was not analyzed" in result.prose) == (zoo.major < 18)


def test_a_lock_timeout_that_comes_with_the_command_holds(zoo, twins):
    zoo.connect("ours").run("BEGIN", "LOCK plain IN ACCESS SHARE MODE")
    target = "dbname=ours options=-clock_timeout=500ms"
    assert (
        "plain: canceling statement due to lock"
        in zoo.run("vacuum", target, "-ftplain", code=2).stderr
    )


def test_a_table_that_is_locked_in_one_stage_gets_the_next(zoo, twins):
    first, second = zoo.connect("ours"), zoo.connect("ours")
    zoo.sql(
        "CREATE FUNCTION gate(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1'",
        "CREATE INDEX ON toasted (gate(a))",
        """CREATE OR REPLACE FUNCTION gate(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_advisory_xact_lock(current_setting('default_statistics_target')::int);
            RETURN $1; END $$""",
        database="ours",
    )
    first.run("BEGIN", "LOCK plain")
    second.run("SELECT pg_advisory_lock(10)")
    process = zoo.start("vacuum", "ours", "-tplain,toasted", "--analyze-in-stages", "--skip-locked")
    zoo.read_until(process, "plain: it is locked")
    first.run("COMMIT")
    second.close()
    assert "Done: 2 tables" in process.communicate()[0] and process.returncode == 0


def test_indexes_are_built_and_vacuumed_with_the_workers_of_each_database(zoo, twins):
    zoo.sql(
        "CREATE FUNCTION spy(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1'",
        "CREATE TABLE big AS SELECT generate_series(1, 40000) a",
        *["CREATE INDEX ON big (a)"] * 6,
        "CREATE INDEX ON plain (spy(a))",
        """CREATE OR REPLACE FUNCTION spy(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
            RAISE WARNING 'workers: %', current_setting('max_parallel_maintenance_workers');
            RETURN $1; END $$""",
        "ALTER DATABASE ours SET max_parallel_maintenance_workers = 5",
        database="ours",
    )
    assert "workers: 5" in zoo.run("vacuum", "ours", "-f", "-tplain").stderr
    assert "workers: 0" in zoo.run("vacuum", "ours", "-f", "-tplain", "-P0").stderr
    assert "PARALLEL 5" in zoo.run("vacuum", "--all", "-etbig", "--engine=off").stderr
    zoo.sql("ALTER DATABASE ours SET max_parallel_maintenance_workers = 0")
    assert "workers: 0" in zoo.run("vacuum", "--all", "-z", "-tplain").stderr


def test_more_partitions_than_locks(new_site):
    site = new_site({"max_locks_per_transaction": 10, "max_connections": 10})
    site.sql(
        "CREATE TABLE parent (a int) PARTITION BY LIST (a)",
        """DO $$ BEGIN FOR i IN 1..1500 LOOP
            EXECUTE format('CREATE TABLE p%s PARTITION OF parent FOR VALUES IN (%1$s)', i);
            EXECUTE format('INSERT INTO p%s VALUES (%1$s)', i);
            IF i % 50 = 0 THEN COMMIT; END IF;
        END LOOP; END $$""",
    )
    result = site.run("vacuum", "-z", "-tparent", code=2)
    assert re.search("parent: out of shared memory.*max_locks_per_transaction", result.stderr)
    assert "Done: 1,500 tables" in result.stdout and "1 failed" in result.stdout
    assert site.value("SELECT count(*) FROM pg_stats WHERE schemaname = 'public'") == 1500


def test_an_error_comes_with_its_detail_and_hint(zoo, twins):
    zoo.sql(
        "CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1'",
        "CREATE INDEX ON plain (f(a))",
        """CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
            RAISE 'broken' USING DETAIL = E'In two\\nlines.', HINT = 'Mend it.'; END $$""",
        database="ours",
    )
    errors = zoo.run("vacuum", "ours", "-qZtplain", code=2).stderr
    assert re.search("plain: broken.*In two lines.*Mend it", errors)
