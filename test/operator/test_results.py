"""What pg_upkeep vacuum says that it has yielded, and what --dry-run says that it would read."""

import json
import re
import subprocess

import pytest

ROWS = "SELECT a, repeat('x', 100) AS b FROM generate_series(1, {}) a"


@pytest.fixture
def database(shared):
    name = shared.new_database()
    yield name
    shared.sql(f"DROP DATABASE {name} (FORCE)")


def vacuum(site, *flags, code=0):
    result = site.run("vacuum", "--format=JSON", *flags, code=code)
    report = json.loads(result.stdout)
    report["stderr"] = result.stderr
    report["by_name"] = {table["name"]: table for table in report["tables"]}
    return report


def rows(entry):
    return entry["rows_removed"], entry["rows_not_removable"]


def fill(name, count, dead):
    return [
        f"CREATE TABLE {name} AS {ROWS.format(count)}",
        f"CREATE INDEX ON {name} (a)",
        f"DELETE FROM {name} WHERE a <= {dead}",
    ]


@pytest.mark.parametrize("engine", ["auto", "off"])
def test_rows_and_wal_are_the_servers_own_figures(shared, database, engine):
    odd = "t1\ntuples: 9 removed, 9 remain, 9 are dead (9.00%) WAL 9"
    shared.sql(
        *fill("large", 20000, 15000),
        *fill("t1", 100, 10),
        *fill("t10", 100, 20),
        *fill(f'"{odd}"', 100, 30),
        *fill("pruned", 5000, 4000),
        "SELECT count(*) FROM pruned",
        "CREATE TABLE wide (b text)",
        "ALTER TABLE wide ALTER b SET STORAGE EXTERNAL",
        "INSERT INTO wide VALUES (repeat('x', 9000))",
        "DELETE FROM wide",
        "CHECKPOINT",
        database=database,
    )
    before = shared.value("SELECT pg_current_wal_insert_lsn()")
    report = vacuum(shared, database, "-npublic", "-z", "--engine", engine)
    written = shared.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", before)

    expected = {"large": 15000, "t1": 10, "t10": 20, odd: 30, "pruned": 4000, "wide": 1 + 5}
    assert {name: table["rows_removed"] for name, table in report["by_name"].items()} == expected
    assert rows(report) == (sum(expected.values()), 0) and not report["rows_estimated"]
    assert 0.7 * float(written) < report["wal_bytes"] <= written
    assert report["wal_of_whole_server"] == (shared.major < 15)
    assert report["complete"] and report["held_back"] == [] and report["stderr"] == ""

    shared.sql("DELETE FROM large", database=database)
    text = shared.run("vacuum", database, "-tlarge", "--full").stdout
    assert re.search(r"Removed 5,000 dead rows; 0 could not be removed. WAL: \S+ .B, by the", text)


def test_a_vacuum_that_removed_nothing_names_the_holder(shared, database):
    shared.sql(f"CREATE TABLE queue AS {ROWS.format(5000)}", database=database)
    with shared.connect() as elsewhere, shared.connect(database) as holder:
        elsewhere.run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
        shared.sql("SELECT pg_current_xact_id()")
        holder.run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
        shared.sql("DELETE FROM queue", database=database)

        result = shared.run("vacuum", database, "-tqueue")
        assert "Removed no dead rows; 5,000 could not be removed." in result.stdout
        assert f"public.queue could not be removed. They are kept for: Session {holder.pid} " in (
            result.prose
        )
        assert f"Session {holder.pid} " in shared.run("vacuum", database, "-qtqueue").stderr

        report = vacuum(shared, database, "-tqueue", "--engine=off")
        (held,) = report["held_back"]
        assert rows(report) == (0, 5000) and held["name"] == str(holder.pid)
        shared.sql(held["command"])
        shared.await_counters(f"SELECT count(*) = 0 FROM pg_stat_activity WHERE pid = {holder.pid}")
        assert rows(vacuum(shared, database, "-tqueue")) == (5000, 0)


def test_a_transaction_that_began_after_the_vacuum_is_not_blamed(shared, database):
    shared.sql(
        f"CREATE TABLE queue AS {ROWS.format(20000)}", "CREATE TABLE last ()", database=database
    )
    with shared.connect(database) as holder, shared.connect(database) as later:
        holder.run("BEGIN ISOLATION LEVEL REPEATABLE READ", "LOCK last", "SELECT 1")
        shared.sql("DELETE FROM queue", database=database)
        process = shared.start("vacuum", database, "-tqueue,last", "--order=size")
        shared.read_until(process, "is waiting for session")
        later.run("BEGIN", "SELECT pg_current_xact_id()")
        holder.run("ROLLBACK")
        output = " ".join(process.communicate()[0].split())
    assert "has ended since" in output and "pg_terminate_backend" not in output


def test_the_figures_come_through_a_transaction_pooler(site):
    site.sql(*fill("t", 1000, 300))
    site.pooler({"*": (site, "")}, "transaction")
    report = vacuum(site, "-p6432", "-tt")
    assert rows(report) == (300, 0) and "transaction pooler" in report["stderr"]


def test_json_tells_what_was_not_done(shared, database):
    shared.sql("CREATE TABLE free ()", "CREATE TABLE taken ()", database=database)
    with shared.connect(database) as session:
        session.run("BEGIN", "LOCK taken")
        report = vacuum(shared, database, "-npublic", "--skip-locked", code=2)
    taken = report["by_name"]["taken"]
    assert (taken["state"], taken["problem"], *rows(taken)) == (
        "locked",
        "it is locked",
        None,
        None,
    )
    assert not report["complete"] and report["tables_done"] == 1
    assert rows(vacuum(shared, database, "-Z", "-tfree")) == (None, None)


def test_every_language_of_the_server_gives_the_same_figures(new_site, release):
    """conda-forge's servers have no translations, so this needs `make installcheck`."""
    server = release[0]
    if "--enable-nls" not in server.config("--configure"):
        pytest.skip("the server has no translations")
    site = new_site(start=False)
    locales = site.cluster.directory / "locales"
    locales.mkdir()
    names = ["de_DE", "es_ES", "fr_FR", "ja_JP", "ka_GE", "ko_KR", "ru_RU", "sv_SE", "zh_CN"]
    for name in names:
        subprocess.run(["localedef", "-fUTF-8", f"-i{name}", locales / f"{name}.UTF-8"], check=True)
    site.cluster.environment["LOCPATH"] = str(locales)
    site.cluster.start()
    site.sql("CREATE ROLE plain LOGIN", "ALTER DATABASE postgres OWNER TO plain")

    for name in names:
        site.sql(f"ALTER ROLE plain SET lc_messages = '{name}.UTF-8'")
        site.sql("DROP TABLE IF EXISTS t", *fill("t", 9000, 4000), "SELECT count(*) FROM t")
        with site.connect() as holder:
            holder.run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
            site.sql("DELETE FROM t")
            report = vacuum(site, "-tt", "-v", "-Uplain")
        assert "finished vacuuming" not in report["stderr"] or name in ("fr_FR", "zh_CN")
        assert rows(report) == (4000, 5000) and report["wal_bytes"] > 1000, name
        assert report["held_back"][0]["name"] == str(holder.pid)


def test_the_forecast_against_real_vacuums(shared, database):
    """Each case is the change to a clean table of 3,449 pages, and whether ANALYZE follows."""
    cases = {
        "scattered": ("DELETE FROM {} WHERE hashint4(a) % 600 = 0", False),
        "dense": ("DELETE FROM {} WHERE a % 3 = 0", False),
        "appended": (f"INSERT INTO {{}} {ROWS.format(30000)}", False),
        "range": ("DELETE FROM {} WHERE a BETWEEN 50000 AND 70000", True),
    }
    engines = ["off", "on"] if shared.major >= 17 else ["off"]
    tables = {f"{case}_{engine}": cases[case] for case in cases for engine in engines}
    shared.sql(*(f"CREATE TABLE {t} AS {ROWS.format(200000)}" for t in tables), database=database)
    shared.await_counters("SELECT min(n_tup_ins) > 0 FROM pg_stat_user_tables", database)
    shared.sql(f"VACUUM (FREEZE, ANALYZE) {', '.join(tables)}", database=database)
    shared.sql(*(change.format(t) for t, (change, _) in tables.items()), database=database)
    shared.await_counters("SELECT min(n_mod_since_analyze) > 0 FROM pg_stat_user_tables", database)
    shared.sql(*(f"ANALYZE {t}" for t, (_, wanted) in tables.items() if wanted), database=database)
    shared.await_counters(
        "SELECT analyze_count = 2 FROM pg_stat_user_tables WHERE relname = 'range_off'", database
    )

    forecast = vacuum(shared, database, "-npublic", "--dry-run", "--engine=off")["by_name"]
    text = shared.run("vacuum", database, "-tscattered_off", "--dry-run").stdout
    assert re.search(f"by stock +{forecast['scattered_off']['stock_pages']:,} ", text)
    for table in tables:
        engine = table.split("_")[1]
        report = shared.run("vacuum", database, "-v", "-t", table, "--engine", engine).stderr
        scanned = int(re.search(r"(\d+) (?:scanned|out of)", report)[1])
        expected = forecast[table]["engine_pages" if engine == "on" else "stock_pages"]
        assert expected == pytest.approx(scanned, rel=0.15), table
