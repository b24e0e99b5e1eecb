"""Every connection of a run reaches the server and database that its first one did."""

import json
import signal

import pytest

POOLED = "-p6432"
MODES = ["session", "transaction"]
FILE = "SELECT pg_relation_filenode('orders')"
BLOAT = (
    "CREATE TABLE bloated AS SELECT repeat('x', 900) FROM generate_series(1, 10000)",
    "DELETE FROM bloated",
)
BLOAT_SIZE = "SELECT pg_relation_size('bloated')"


@pytest.fixture
def twins(site):
    """Two servers that nothing in their catalogs tells apart. They log their statements."""
    site.sql("CREATE DATABASE shop", "CREATE ROLE plain LOGIN")
    site.sql(
        "CREATE TABLE orders AS SELECT 1 a",
        "CREATE TABLE first (a int)",
        "ALTER TABLE orders OWNER TO plain",
        database="shop",
    )
    site.log_statements()
    return site, site.twin()


def bloat(site):
    site.sql(*BLOAT, database="shop")
    site.await_counters("SELECT sum(n_dead_tup) >= 10000 FROM pg_stat_user_tables", "shop")


def hosts(*sites):
    return ",".join(str(site.cluster.directory) for site in sites)


def start_blocked(site, runner, *arguments):
    """Starts VACUUM FULL of two tables, and holds it at the first until the session commits."""
    site.sql("INSERT INTO first SELECT generate_series(1, 50000)", "ANALYZE", database="shop")
    blocker = site.connect("shop")
    blocker.run("BEGIN", "LOCK first IN ACCESS SHARE MODE")
    process = runner.start("vacuum", "--full", "--order=size", "-tfirst", "-torders", *arguments)
    return process, blocker, site.await_lock_wait("shop")


@pytest.mark.parametrize("mode", MODES)
def test_an_alias_leads_to_its_own_server(twins, mode):
    live, staging = twins
    live.pooler({"shop": (live, ""), "shop_staging": (staging, "dbname=shop")}, mode)
    before = staging.value(FILE, database="shop")
    live.run("vacuum", POOLED, "-Uplain", "--full", "-torders", "shop_staging")
    assert staging.value(FILE, database="shop") != before
    assert live.vacuums() == []

    # The command that status suggests keeps to the alias.
    bloat(staging)
    report = live.status(POOLED, "shop_staging")
    live.paste(report["findings"][0]["command"])
    assert staging.value(BLOAT_SIZE, database="shop") == 0
    assert live.vacuums() == []


@pytest.mark.parametrize("mode", MODES)
def test_pools_that_lead_elsewhere_are_named_and_left_alone(twins, mode):
    site, other = twins
    pools = {"way_in": (site, "dbname=postgres"), "shop": (other, "")}
    site.pooler(pools | {"template1": (site, "dbname=shop")}, mode)

    report = site.status(POOLED, "way_in")
    assert {each["name"] for each in report["databases"] if each["state"] == "read"} == {"postgres"}
    for command in (
        ["vacuum", "--all", "--maintenance-db=way_in"],
        ["rescue", "--target-age=0", "way_in"],
    ):
        prose = site.run(*command, POOLED, code=2).prose
        assert "pool shop leads to another server" in prose
        assert "pool template1 leads to database shop" in prose
    assert other.vacuums() == []
    assert site.vacuums() and not any("orders" in each for each in site.vacuums())


def test_a_prepared_transaction_is_only_rolled_back_on_its_own_server(twins):
    site, other = twins
    for each in twins:
        each.sql("BEGIN", "SELECT pg_current_xact_id()", "PREPARE TRANSACTION 'g'", database="shop")
    site.pooler({"postgres": (site, ""), "shop": (other, "")})
    assert "another server" in site.run("rescue", POOLED, "--rollback-prepared=g", code=1).stderr
    assert other.value("SELECT count(*) FROM pg_prepared_xacts") == 1


@pytest.mark.parametrize("target", ["server", "database"])
def test_a_pool_that_is_repointed_gets_no_more_work(twins, target):
    site, other = twins
    site.sql("CREATE DATABASE copy TEMPLATE shop")
    pooler = site.pooler({"shop": (site, "")}, "transaction")
    process, blocker, _ = start_blocked(site, site, POOLED, "shop")
    pooler.repoint({"shop": (other, "") if target == "server" else (site, "dbname=copy")})
    blocker.run("COMMIT")

    output = process.communicate()[0]
    assert process.returncode == 2 and "another server or database" in output
    assert other.vacuums() == [] and not any("orders" in each for each in site.vacuums())


def test_a_job_that_connects_again_is_checked_again(twins):
    site, other = twins
    pooler = site.pooler({"shop": (site, "")})
    process, _, pid = start_blocked(site, site, POOLED, "shop")
    pooler.repoint({"shop": (other, "")})
    site.sql(f"SELECT pg_terminate_backend({pid})")
    assert "pool shop leads to another server" in process.communicate()[0]
    assert process.returncode == 2 and other.vacuums() == []


def test_a_database_that_takes_anothers_name_is_not_vacuumed(site):
    site.sql("CREATE DATABASE shop", "CREATE DATABASE later", "CREATE DATABASE impostor")
    site.sql("CREATE TABLE first AS SELECT generate_series(1, 50000) a", database="shop")
    for database in ("later", "impostor"):
        site.sql("CREATE TABLE orders (a int)", database=database)
    site.sql("ALTER DATABASE impostor ALLOW_CONNECTIONS false")
    site.log_statements()
    process, blocker, _ = start_blocked(site, site, "--all")
    site.sql(
        "ALTER DATABASE later RENAME TO gone",
        "ALTER DATABASE impostor RENAME TO later",
        "ALTER DATABASE later ALLOW_CONNECTIONS true",
    )
    blocker.run("COMMIT")
    assert "another database has taken its name" in process.communicate()[0]
    assert process.returncode == 2 and not any("orders" in each for each in site.vacuums())


def test_a_run_does_not_move_to_the_next_host_of_a_list(twins):
    site, other = twins
    process, _, _ = start_blocked(site, site, "-h", hosts(site, other), "shop")
    site.cluster.stop()
    process.communicate()
    assert process.returncode == 2 and "set_config" not in other.cluster.log()
    assert "pg_stat" not in other.cluster.log() and other.vacuums() == []


def test_a_run_does_not_go_on_with_another_server_at_the_same_address(twins):
    site, other = twins
    address = site.cluster.directory / "address"
    address.symlink_to(site.cluster.directory)
    process, _, _ = start_blocked(site, site, "-h", address, "shop")
    address.unlink()
    address.symlink_to(other.cluster.directory)
    site.cluster.stop()
    assert "leads to another server" in process.communicate()[0]
    assert process.returncode == 2 and other.vacuums() == []


def test_a_service_that_balances_load_is_kept_to_one_host(twins):
    site, other = twins
    (site.cluster.directory / ".pg_service.conf").write_text(
        f"[both]\nhost={hosts(*twins)}\nload_balance_hosts=random\ndbname=shop\n"
    )
    site.run("vacuum", "-aj4", "--maintenance-db=service=both")
    assert bool(site.vacuums()) != bool(other.vacuums())

    # A suggested command goes where the finding is, whichever host would come first next time.
    bloat(other)
    while (report := site.status("service=both"))["healthy"]:
        pass
    for _ in range(8):
        assert "Done: 1 table" in site.paste(report["findings"][0]["command"])


def test_a_suggested_command_keeps_to_the_host_and_database_that_were_reached(twins):
    site, other = twins
    del site.cluster.environment["PGDATABASE"]
    site.cluster.stop()
    report = site.status("-Uplain", "-h", hosts(site, other), "--max-xid-age=1")
    site.cluster.start()
    other.log_statements()
    site.paste(report["findings"][0]["command"] + " || true")
    assert other.vacuums() and site.vacuums() == []


def test_target_session_attrs_chooses_the_server_and_no_more(site):
    standby = site.standby()
    site.sql(
        "CREATE DATABASE archive", "ALTER DATABASE archive SET default_transaction_read_only = on"
    )
    site.sql("CREATE TABLE t (a int)", database="template1")
    string = f"host={hosts(standby, site)} target_session_attrs=read-write"
    assert site.status(string)["not_seen"] == []
    assert "in 3 databases" in site.run("vacuum", "-a", "--maintenance-db", string).stdout


def test_each_pool_is_asked_for_its_mode(site):
    site.sql("CREATE DATABASE shop", "ALTER DATABASE shop SET log_statement = 'all'")
    site.pooler({"shop": (site, "pool_mode=transaction"), "*": (site, "")})
    assert "database shop is behind a transaction pooler" in site.run("vacuum", "-a", POOLED).stderr
    assert site.vacuums()
    assert "set_config" not in site.cluster.log() and "LOAD" not in site.cluster.log()


def watch(site, *arguments):
    process = site.start("status", "--watch=50ms", "--sample=0", "--format=json", *arguments)
    assert json.loads(process.stdout.readline())["healthy"]
    return process


def next_report(process):
    while not (line := process.stdout.readline()).startswith("{"):
        assert line
    return json.loads(line)


def test_watching_goes_on_after_a_restart_and_stays_with_its_host(twins):
    site, other = twins
    process = watch(site, "-h", hosts(site, other))
    site.cluster.stop()
    site.read_until(process, "There is no report")
    site.cluster.start()
    site.read_until(process, "has restarted")
    assert next_report(process)["healthy"] and "pg_database" not in other.cluster.log()

    site.cluster.stop("immediate")
    site.read_until(process, "There is no report")
    process.send_signal(signal.SIGINT)
    assert "healthy" not in process.stdout.read() and process.wait() == 1


def test_watching_follows_the_primary_if_that_was_asked_for(site):
    standby = site.standby()
    process = watch(site, f"host={hosts(site, standby)} target_session_attrs=primary")
    site.cluster.stop()
    site.read_until(process, "There is no report")
    standby.sql("SELECT pg_promote()")
    site.read_until(process, "another has taken its place")
    assert next_report(process)["standby"] is None


def test_watching_does_not_take_a_copy_for_its_server(twins):
    site, other = twins
    other.sql("CREATE DATABASE only_in_the_copy")
    pooler = site.pooler({"postgres": (site, "")}, "transaction")
    process = watch(site, POOLED)
    pooler.repoint({"postgres": (other, "")})
    assert "only_in_the_copy" not in site.read_until(process, "a copy or a standby answers")
    pooler.repoint({"postgres": (site, "")})
    assert "only_in_the_copy" not in str(next_report(process))


def test_watching_ends_if_another_cluster_answers(site, new_site):
    stranger = new_site(checksums=False)
    pooler = site.pooler({"postgres": (site, "")}, "transaction")
    process = watch(site, POOLED)
    pooler.repoint({"postgres": (stranger, "")})
    assert "another cluster answers" in process.communicate()[0] and process.returncode == 1


HIDE_START = "REVOKE EXECUTE ON FUNCTION pg_postmaster_start_time FROM PUBLIC"


@pytest.mark.parametrize("hidden_in", ["postgres", "shop"])
def test_a_hidden_start_time_only_stops_work_through_a_pooler(site, hidden_in):
    site.sql("CREATE ROLE plain LOGIN", "CREATE DATABASE shop OWNER plain")
    site.sql("CREATE TABLE orders (a int)", database="shop", user="plain")
    site.sql(HIDE_START, database=hidden_in)
    site.log_statements()
    vacuum = ["vacuum", "-Uplain", "--all", "-torders"]

    site.pooler({"*": (site, "")})
    assert "pg_postmaster_start_time" in site.run(*vacuum, POOLED, code=1).stderr
    assert site.vacuums() == []

    assert site.run(*vacuum).stderr.count("would go unnoticed") == 1
    assert any("orders" in each for each in site.vacuums())
    assert "could not be reached" not in str(site.status("-Uplain")["not_seen"])
    site.run("rescue", "-Uplain")
    process = site.start("status", "-Uplain", "--watch=50ms", "--sample=0", "--format=json")
    assert next_report(process)["healthy"] and next_report(process)["healthy"]


def test_a_maintenance_database_that_goes_unused_draws_a_warning(shared):
    errors = shared.run("vacuum", "--dry-run", "--maintenance-db=port=1").stderr
    assert "--maintenance-db has no effect without --all" in errors
