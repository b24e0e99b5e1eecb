"""pg_upkeep rescue, on servers that really refuse writes."""

import os
import re
import signal
import subprocess

import pytest

from harness import wraparound
from harness.cluster import as_server_user
from harness.session import wait_for

ROWS = "SELECT a, repeat('x', 900) AS b FROM generate_series(1, 2000) a"
SAFE_AGE = 200_000_000
MEMBERS_PER_FILE = 52352


@pytest.fixture
def site(new_site):
    """Nothing but the program freezes anything here."""
    site = new_site()
    site.open_template0()
    return site


def table_statements(result):
    return [line for line in result.stderr.splitlines() if line.startswith("VACUUM (INDEX_CLEANUP")]


def burn(site):
    site.sql("DO $$ BEGIN FOR i IN 1..10 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$")


def test_writes_return_without_an_xid_or_a_restart(site):
    other = site.new_database()
    site.sql(
        f"CREATE TABLE t AS {ROWS}",
        "CREATE INDEX ON t (a)",
        "DELETE FROM t WHERE a > 10",
        database=other,
    )
    site.reach_limit({"vacuum_cost_delay": 100, "vacuum_cost_limit": 1})
    before = site.next_xid(), site.cluster.postmaster.pid

    assert "To bring writes back" in site.run("rescue", "--dry-run", code=2).stdout
    assert not site.accepts_writes()
    result = site.run("rescue", "-e")
    assert (site.next_xid(), site.cluster.postmaster.pid) == before
    assert "Writes are back" in result.stdout and "Safe:" in result.stdout
    assert ("with the pg_upkeep engine" in result.stdout) == (site.major >= 17)
    assert site.accepts_writes() and site.cluster_age() < SAFE_AGE
    assert site.value("SELECT sum(a) FROM t", database=other) == 55
    assert site.value("SELECT pg_relation_size('t')", database=other) > 2_000_000
    for statement in table_statements(result):
        assert "TRUNCATE false" in statement and ("BUFFER_USAGE_LIMIT 0" in statement) == (
            site.major >= 16
        )
    assert table_statements(site.run("rescue", "-e")) == []


def test_a_part_that_one_round_leaves_out_is_vacuumed_in_a_later_one(site):
    for table in ("old_heap", "old_toast"):
        site.sql(
            f"CREATE TABLE {table} (a text)",
            f"INSERT INTO {table} SELECT b FROM ({ROWS}) s",
            f"ALTER TABLE {table} ALTER a SET STORAGE EXTERNAL",
            f"INSERT INTO {table} SELECT repeat('x', 3000000)",
        )
    toast = site.value(
        "SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = 'old_heap'"
    )
    site.set_age(500_000_000)
    site.sql(f"VACUUM FREEZE {toast}", "VACUUM (FREEZE, PROCESS_TOAST false) old_toast")
    site.reach_limit()

    statements = table_statements(site.run("rescue", "-e"))

    def parts_left_out(table):
        named = [each for each in statements if each.endswith(f"public.{table}")]
        return [re.findall(r"PROCESS_(\w+) false", each) for each in named]

    if site.major >= 16:
        assert parts_left_out("old_heap") == [["TOAST"], ["MAIN"]]
        assert parts_left_out("old_toast") == [["MAIN"], ["TOAST"]]
    else:
        assert parts_left_out("old_heap") == [["TOAST"], []]
        assert parts_left_out("old_toast") == [[]]
    assert site.cluster_age() < SAFE_AGE


def test_oldest_first_and_writes_return_before_the_rest(site):
    site.sql("CREATE TABLE oldest AS SELECT 1 a")
    burn(site)
    site.sql("CREATE MATERIALIZED VIEW stored AS SELECT 1", "CREATE TABLE toasty (a text)")
    site.sql(f"INSERT INTO toasty SELECT b FROM ({ROWS}) s")
    site.set_age(500_000_000)
    site.sql("VACUUM (FREEZE, PROCESS_TOAST false) toasty")
    site.create_tables(1500, "young")
    site.reach_limit()

    # While one young table is locked, the rest cannot finish.
    holder = site.connect()
    holder.run("BEGIN", "LOCK young1 IN SHARE MODE")
    process = site.start("rescue", "-e", "-j1")
    early = site.read_until(process, "Writes are back")
    assert site.accepts_writes() and "young" not in early
    assert (
        early.index("public.oldest") < early.index("public.stored") < early.index("public.toasty")
    )
    assert ("PROCESS_MAIN false" in early) == (site.major >= 16)

    late = site.read_until(process, "young1 is waiting")
    process.send_signal(signal.SIGINT)
    late += process.communicate()[0]
    assert process.returncode == 1 and "Run rescue again" in late
    assert late.count("\nVACUUM") < 120

    holder.run("COMMIT")
    (again,) = table_statements(site.run("rescue", "-e"))
    assert again.endswith(") public.young1") and site.cluster_age() < SAFE_AGE


def test_a_table_that_decides_the_length_of_a_round_starts_first(site):
    site.sql("CREATE TABLE large WITH (fillfactor = 10) AS " + ROWS.replace("2000", "5000"))
    site.await_counters("SELECT sum(n_tup_ins) > 0 FROM pg_stat_user_tables")
    site.set_age(300_000_000)

    def planned(jobs):
        return re.findall(r"\.\w+\.(\w+)", site.run("rescue", "--dry-run", jobs, code=2).stdout)

    assert planned("-j4")[0] == planned("-j1")[-1] == "large"
    assert sorted(planned("-j4")) == sorted(planned("-j1"))


def test_holders_are_named_and_only_removed_by_name(site):
    site.sql("SELECT pg_create_logical_replication_slot('stale', 'pgoutput')")
    site.sql("SELECT pg_create_physical_replication_slot('innocent')")
    burn(site)
    site.sql(
        "BEGIN", "SELECT txid_current()", "PREPARE TRANSACTION 'lost one'", database="template1"
    )

    # At start the server writes 4 bytes for each ID since a prepared transaction, so not too many.
    site.set_age(1_000_000)
    rescue = ["rescue", "--target-age=1000"]
    idle = site.connect()
    idle.run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")

    site.run(*rescue, code=2)  # Gets every database up to the oldest holder.
    result = site.run(*rescue, "-e", code=2)
    assert "VACUUM (" not in result.stderr and idle.value("SELECT 1") == 1
    assert "SELECT pg_drop_replication_slot('stale');" in result.stdout
    assert "ROLLBACK PREPARED 'lost one';" in result.stdout
    assert re.findall("Or run rescue with (.*)", result.stdout) == [
        "--drop-slot=stale",
        "--rollback-prepared='lost one'",
        f"--terminate={idle.pid}",
    ]

    flags = ["--drop-slot=stale", "--rollback-prepared=lost one", f"--terminate={idle.pid}"]
    assert "To reach the target age" in site.run(*rescue, "--dry-run", *flags, code=2).stdout
    assert "Session" in site.run(*rescue, *flags[:2], code=2).stdout
    assert site.cluster_age() > 999_000 and idle.value("SELECT 1") == 1
    assert "'innocent' does not hold" in site.run(*rescue, *flags, "--drop-slot=innocent").stderr
    assert site.cluster_age() <= 1000
    assert site.value("SELECT array_agg(slot_name) FROM pg_replication_slots") == ["innocent"]


def test_at_the_limit_nothing_is_vacuumed_in_vain(site):
    burn(site)
    site.sql("SELECT pg_create_logical_replication_slot('stale', 'pgoutput')")
    site.reach_limit()
    result = site.run("rescue", "-e", code=2)
    assert "VACUUM (" not in result.stderr and "Nothing was vacuumed" in result.stdout
    site.sql(re.search("SELECT pg_drop.*", result.stdout)[0])
    site.run("rescue")
    assert site.accepts_writes()


def test_a_younger_holder_allows_progress_but_no_useless_vacuum(site):
    site.set_age(1_000_000_000)
    site.sql("SELECT pg_create_logical_replication_slot('later', 'pgoutput')")
    site.reach_limit()
    result = site.run("rescue", code=2)
    assert site.accepts_writes() and "--drop-slot=later" in result.stdout
    assert site.cluster_age() == site.value("SELECT age(catalog_xmin) FROM pg_replication_slots")
    assert "VACUUM (" not in site.run("rescue", "-e", code=2).stderr


def test_an_empty_tail_is_kept_even_while_ids_could_be_had(site):
    """At the limit the server's failsafe would keep it anyway."""
    site.sql(f"CREATE TABLE t AS {ROWS}", "DELETE FROM t")
    site.set_age(300_000_000)
    size = site.value("SELECT pg_relation_size('t')")
    site.run("rescue")
    assert site.table_age("t") < SAFE_AGE and site.value("SELECT pg_relation_size('t')") == size
    site.sql("VACUUM t")
    assert site.value("SELECT pg_relation_size('t')") == 0


def test_reaching_the_limit_meanwhile_is_said(site):
    site.set_age(site.status()["limits"]["xid"]["limit"] - 3)
    holder = site.connect()
    holder.run("BEGIN", "LOCK pg_am IN SHARE MODE")
    process = site.start("rescue")
    assert "accepts writes" in site.read_until(process, "pg_am is waiting")
    wait_for(lambda: not site.accepts_writes(), "the limit")
    site.read_until(process, "Writes are refused now")
    holder.run("COMMIT")
    assert "Writes are back" in process.communicate()[0] and process.returncode == 0


def test_a_session_that_will_not_end_is_not_called_removed(site):
    if site.major != 18:
        pytest.skip("this takes five seconds, and is the same everywhere")
    idle = site.connect()
    idle.run("CREATE TEMP TABLE scratch ()", "BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    burn(site)
    rescue = ["rescue", "--target-age=5", f"--terminate={idle.pid}"]
    assert site.run(*rescue, "--dry-run", code=2).stdout.count("Would remove") == 2

    os.kill(idle.pid, signal.SIGSTOP)
    try:
        result = site.run(*rescue, code=1)
    finally:
        os.kill(idle.pid, signal.SIGCONT)
    assert "still holds the horizon" in result.stderr and "Removed" not in result.stdout


def test_template0_is_awaited(new_site):
    site = new_site()
    site.reach_limit()
    result = site.run("rescue", code=2)
    assert "template0" in result.stdout and "Autovacuum freezes it" in result.prose
    assert "Writes are back" not in result.stdout and not site.accepts_writes()

    site.cluster.configure({"autovacuum_naptime": 3}).restart()
    site.run("rescue")
    assert site.accepts_writes()


def test_with_autovacuum_off(new_site):
    site = new_site()
    site.sql("SELECT pg_create_logical_replication_slot('stale', 'pgoutput')")
    site.reach_limit({"autovacuum": "off", "autovacuum_naptime": 60})
    assert "Writes are back" in site.run("rescue", "--drop-slot=stale").stdout
    assert site.accepts_writes()


def test_slow_anti_wraparound_autovacuum(site):
    slow = "autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1"
    site.sql(f"CREATE TABLE slow WITH ({slow}) AS {ROWS}", "CREATE ROLE watcher LOGIN")
    site.set_age(300_000_000, {"autovacuum_naptime": 1})
    session = site.connect()
    worker = session.wait_for(
        "SELECT pid FROM pg_stat_progress_vacuum WHERE relid = 'slow'::regclass"
    )

    (vacuum,) = (each for each in site.status()["vacuums"] if each["pid"] == worker)
    assert (vacuum["name"], vacuum["prevents_wraparound"]) == ("slow", True)
    assert worker not in [holder["pid"] for holder in site.status()["holders"]]
    assert "progress hidden" in site.run("status", "--sample=0", "-Uwatcher", code=None).prose

    process = site.start("rescue")
    site.read_until(process, f"slow is waiting for anti-wraparound autovacuum (process {worker}: ")
    process.send_signal(signal.SIGINT)
    assert "Safe" not in process.communicate()[0] and process.returncode == 1
    assert "canceling autovacuum" not in site.cluster.log()

    output = site.run("rescue", "--cancel-autovacuum").stdout
    assert (
        output.count(f"Canceled autovacuum (process {worker}) to get at postgres.public.slow") == 1
    )
    assert site.table_age("slow") < SAFE_AGE


def test_damage_is_named_and_the_rest_goes_on(site):
    site.sql(f"CREATE TABLE bad_index AS {ROWS}", "CREATE INDEX broken ON bad_index (a)")
    site.sql("DELETE FROM bad_index WHERE a % 2 = 0", f"CREATE TABLE bad_heap AS {ROWS}")
    site.create_tables(5)
    paths = [site.value("SELECT pg_relation_filepath(%s)", name) for name in ("broken", "bad_heap")]
    site.cluster.stop()
    for path, block in zip(paths, (1, 7), strict=True):
        with open(site.cluster.data / path, "r+b") as file:
            file.seek(block * 8192)
            file.write(b"\xff" * 8192)
    site.cluster.start()
    site.set_age(400_000_000)

    result = site.run("rescue", "-e", code=2)
    assert re.search(
        r"Left.* postgres.public.bad_heap, XID age [\d,]+: invalid page in block 7", result.prose
    )
    assert sum("bad_heap" in statement for statement in table_statements(result)) == 1
    assert site.table_age("bad_index") < SAFE_AGE and site.table_age("small5") < SAFE_AGE


def test_what_the_role_may_not_vacuum_is_named(site):
    site.sql("CREATE ROLE keeper LOGIN", "CREATE TABLE t (a text)")
    site.sql(
        *(
            f"ALTER DATABASE {name} OWNER TO keeper"
            for name in ("postgres", "template0", "template1")
        )
    )
    site.reach_limit()
    result = site.run("rescue", "-Ukeeper", code=2)
    named = re.findall(r"\.(\w+), XID age [\d,]+: this role may not vacuum it", result.prose)
    shared = site.value("SELECT array_agg(relname::text) FROM pg_class WHERE relisshared")
    assert "pg_database" in named and set(named) <= set(shared)
    assert site.table_age("t") < SAFE_AGE and not site.accepts_writes()
    assert "Writes are back" not in result.stdout
    assert ("GRANT pg_maintain TO keeper;" in result.stdout) == (site.major >= 17)


def test_a_role_with_pg_maintain_is_enough(site):
    if site.major < 17:
        pytest.skip("pg_maintain came with 17")
    site.sql("CREATE ROLE keeper LOGIN IN ROLE pg_maintain")
    site.reach_limit()
    assert "stock VACUUM (this role may not load" in site.run("rescue", "-Ukeeper").stdout
    assert site.accepts_writes()


def test_a_vacuum_that_does_not_advance_the_age_is_no_success(site):
    site.create_tables(2)
    site.set_age(400_000_000)
    holder = site.connect()
    holder.run("BEGIN", "LOCK small1 IN SHARE MODE")
    process = site.start("rescue")
    site.read_until(process, "small1 is waiting")

    # As an access method would leave it that keeps no horizon of its own.
    site.sql("UPDATE pg_class SET relfrozenxid = '800' WHERE relname = 'small2'")
    holder.run("COMMIT")
    output = " ".join(process.communicate()[0].split())
    assert process.returncode == 2 and re.search(r"small2, XID age [\d,]+: VACUUM ran, but", output)


def test_the_owner_of_a_temporary_table_must_vacuum_it(site):
    limit = site.status()["limits"]["xid"]["limit"]
    site.set_age(limit - 5)
    owner = site.connect()
    owner.run("CREATE TEMP TABLE scratch (a int)")
    owner.run(
        "UPDATE pg_class SET relfrozenxid ="
        " (SELECT datfrozenxid FROM pg_database WHERE datname = 'postgres')"
        " WHERE relname = 'scratch'"
    )
    wait_for(lambda: not site.accepts_writes(), "the limit")

    result = site.run("rescue", code=2)
    assert f"of session {owner.pid}" in result.prose and "Do not end the session" in result.prose
    assert "terminate" not in result.stdout
    assert "must not end" in site.run("rescue", f"--terminate={owner.pid}", code=1).stderr
    owner.run(re.search(r"VACUUM \(FREEZE.*", result.stdout)[0])
    site.run("rescue")
    assert site.accepts_writes()


def test_an_orphan_at_the_limit_takes_single_user_mode(site):
    site.connect().run('CREATE TEMP TABLE "it\'s $lost" (a text)', "CHECKPOINT")
    site.cluster.restart("immediate")
    (holder,) = site.status()["holders"]
    assert holder["kind"] == "orphaned_temporary_table" and holder["command"].startswith(
        "DROP TABLE"
    )

    site.reach_limit()
    result = site.run("rescue", code=2)
    assert "orphaned" in result.stdout
    site.cluster.stop()
    path = f"{site.cluster.installation.bindir}:/usr/bin:/bin"
    subprocess.run(
        ["sh", "-c", re.search(r"printf .*", result.stdout)[0]],
        env=site.cluster.environment | {"PATH": path, "PGDATA": str(site.cluster.data)},
        cwd=site.cluster.directory,
        check=True,
        **as_server_user(),
    )
    site.cluster.start()
    site.run("rescue")
    assert site.accepts_writes()


def share_a_row(site, table):
    """Makes one multixact."""
    with site.connect() as first, site.connect() as second:
        first.run("BEGIN", f"SELECT FROM {table} FOR SHARE")
        second.run(f"SELECT FROM {table} FOR SHARE")


def test_members_run_out_while_ids_are_plenty(site):
    if site.major >= 19:
        pytest.skip("19 has no limit on members, which test_newer_servers.py checks")
    site.sql("CREATE TABLE old_xid AS SELECT 1 a")
    share_a_row(site, "old_xid")
    site.sql("CREATE TABLE old_multixact AS SELECT 1 a")
    site.sql(
        "SET vacuum_multixact_freeze_min_age = 0",
        "SET vacuum_multixact_freeze_table_age = 0",
        "VACUUM old_xid",
    )
    site.sql("UPDATE pg_class SET relminmxid = '1' WHERE relname = 'old_multixact'")
    site.sql("UPDATE pg_class SET relminmxid = '2' WHERE relname = 'old_xid'")
    share_a_row(site, "old_multixact")
    site.set_age(100_000)
    site.cluster.stop()

    # The files between are empty, as nothing reads them.
    offset = 2**32 - MEMBERS_PER_FILE - 1
    site.cluster.run("pg_resetwal", "-O", offset, site.cluster.data)
    members = site.cluster.data / "pg_multixact" / "members"
    last = offset // MEMBERS_PER_FILE
    script = f"seq 1 {last - 1} | xargs printf '%04X\\n' | xargs touch; truncate -s 256K {last:04X}"
    subprocess.run(["sh", "-c", script], cwd=members, check=True, **as_server_user())
    site.cluster.start()
    with pytest.raises(Exception, match='"members" limit exceeded'):
        share_a_row(site, "old_xid")

    report = site.status()
    assert report["codes"] == ["writes_refused"] and report["limits"]["multixact"]["used"] < 10
    result = site.run("rescue", "-e", "-j1")
    assert "out of multixact member space" in result.stdout and "Writes are back" in result.stdout
    assert result.stderr.index("old_multixact") < result.stderr.index("old_xid")
    share_a_row(site, "old_xid")


def test_multixact_ids_run_out(site):
    site.sql("CREATE TABLE t AS SELECT 1 a")
    share_a_row(site, "t")
    site.set_age(100_000)
    site.cluster.stop()
    wraparound.use_up_multixacts(site.cluster, wraparound.AGE_AT_STOP_LIMIT)
    site.cluster.start()
    with pytest.raises(Exception, match="not accepting commands"):
        share_a_row(site, "t")

    assert "out of multixact IDs" in site.run("rescue").stdout
    share_a_row(site, "t")
