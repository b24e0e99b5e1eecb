"""Bad input, passwords, hostile names and poolers, for all three commands."""

import json
import shutil
import subprocess

import pytest

COMMANDS = ["status", "vacuum", "rescue"]
HOSTILE = "a b\"c'd\\e=f\ng\x1b[31m\u009b\u202eé$(x);--"


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def is_plain(text):
    return not any(character in text for character in "\x1b\u009b\u202e")


def test_help_fits_a_terminal(shared):
    for command in COMMANDS:
        for flag in ("--help", "-?"):
            lines = shared.run(command, flag).stdout.splitlines()
            assert f"  pg_upkeep {command} [OPTION]... [DBNAME]" in lines
            assert max(map(len, lines)) <= 80


def test_new_options_leave_the_old_ones_their_abbreviations(shared):
    planned = shared.run("vacuum", "--dry-run", "--skip", "--for", "--exclude=pg_catalog").stdout
    assert "SKIP_LOCKED" in planned and "INDEX_CLEANUP" in planned
    assert "pg_catalog" not in planned
    assert "--max-holder-age" in shared.run("status", "--max-holder=x", code=1).stderr
    assert "--top" in shared.run("status", "--t=x", code=1).stderr
    assert "--table" in shared.run("status", "--ta= ", code=1).stderr


def test_bad_input_gets_a_cause_and_a_hint(shared):
    for arguments, cause in [
        (["status", "--nonsense"], 'unknown or ambiguous option "--nonsense"'),
        (["status", "-x"], 'unknown or ambiguous option "-x"'),
        (["status", "--top"], "--top needs a value"),
        (["status", "--echo=1"], "--echo takes no value"),
        (["status", "--format=xml"], "--format must be one of text|json|prometheus"),
        (["status", "--sample=soon"], "--sample must be a duration"),
        (["status", "--max-members=101"], "from 0 to 100"),
        (["status", "a", "b"], "too many"),
        (["status", "-h", shared.cluster.directory / "nowhere"], "No such file"),
        (["status", "-U", "nobody"], 'role "nobody" does not exist'),
        (["vacuum", "-d", "absent"], 'database "absent" does not exist'),
        (["vacuum", "-j", "0"], "--jobs must be a whole number from 1"),
        (["vacuum", "-j", "99999999999999999999"], "--jobs must be"),
        (["vacuum", "--time-limit=0"], "more than zero"),
        (["vacuum", "--time-limit=nan"], "must be a duration"),
        (["vacuum", "-a", "postgres"], "--all cannot be used with"),
        (["vacuum", "-Z", "-F"], "--analyze-only cannot be used with"),
        (["vacuum", "--analyze-in-stages", "-f"], "--analyze-in-stages cannot be used with"),
        (["vacuum", "-z", "--missing-stats-only"], "needs --analyze-only or"),
        (["vacuum", "-f", "--give-way"], "--full cannot be used with --give-way"),
        (["vacuum", "-f", "-P2"], "--full cannot be used with --parallel"),
        (["vacuum", "-t", "t(a)"], "needs --analyze"),
        (["vacuum", "-t", "absent"], "there is no table absent"),
        (["vacuum", "-N", "absent"], "there is no schema absent"),
        (["vacuum", "--buffer-usage-limit=1kB"], "--buffer-usage-limit"),
        (["rescue", "--engine=maybe"], "auto|on|off"),
        (["rescue", "--terminate=me"], "--terminate must be"),
    ]:
        result = shared.run(*arguments, code=1)
        error, hint = result.stderr.splitlines()
        assert result.stdout == ""
        assert error.startswith("pg_upkeep: error: ") and cause in error
        assert hint.startswith("pg_upkeep: hint: ")


def test_no_password_is_printed(site):
    site.sql("CREATE ROLE keeper LOGIN SUPERUSER PASSWORD 'sesame'")
    rules = site.cluster.data / "pg_hba.conf"
    rules.write_text("local all keeper scram-sha-256\n" + rules.read_text())
    site.cluster.reload({})

    for string in [
        "user=keeper password=open sesame",
        "user=keeper password=sesame2",
        "postgresql://keeper:%sesame@/postgres",
        "postgresql://keeper:open@sesame@/postgres",
        "postgresql://keeper:sesame/x@/postgres",
        "postgress://keeper:sesame@/postgres",
    ]:
        assert "sesame" not in site.run("status", "-w", "-d", string, code=1).output
    assert "sesame" not in site.run("status", "--pasword=sesame", code=1).output
    assert "PGPASSWORD" in site.run("status", "-w", "-U", "keeper", code=1).stderr

    for string in ["user=keeper password=sesame", "postgresql://keeper:sesame@/postgres"]:
        output = site.run(
            "status", "-e", "--sample=0", "--max-xid-age=1", "-d", string, code=2
        ).output
        assert "pg_upkeep rescue" in output and "user=keeper" in output
        assert "sesame" not in output and "could not be reached" not in output
        assert "sesame" not in site.run("vacuum", "-ae", "--maintenance-db", string).output


def test_hostile_names_stay_text(site, promtool):
    # 19 allows no line break in the name of a database or a role.
    hostile = HOSTILE.replace("\n", "\t") if site.major >= 19 else HOSTILE
    name = quoted(hostile)
    site.sql(f"CREATE DATABASE {name}", f"CREATE ROLE {name} LOGIN SUPERUSER")
    site.sql(
        f"CREATE SCHEMA {name}",
        f"CREATE TABLE {name}.{name} AS SELECT repeat('x', 900) FROM generate_series(1, 10000)",
        f"DELETE FROM {name}.{name}",
        database=hostile,
    )
    site.await_counters("SELECT sum(n_dead_tup) >= 10000 FROM pg_stat_user_tables", hostile)
    session = site.connect(hostile, hostile)
    session.run(f"CREATE TEMP TABLE {name} (a int)")
    gid = hostile.replace("'", "''")
    site.sql(
        "BEGIN",
        "SELECT pg_current_xact_id()",
        f"PREPARE TRANSACTION '{gid}'",
        database=hostile,
        user=hostile,
    )

    report = site.status()
    table = report["bloated_tables"][0]
    assert (table["database"], table["schema"], table["name"]) == (hostile,) * 3
    for output_format in ("text", "json", "prometheus"):
        output = site.run("status", "--sample=0", "--format", output_format, code=2).output
        assert is_plain(output) and "\ng" not in output

    # Every command works as it is printed.
    assert len(report["holders"]) == 2
    for holder in report["holders"]:
        session.run(holder["command"])
    assert site.value("SELECT count(*) FROM pg_prepared_xacts") == 0
    environment = site.cluster.environment | {"PATH": str(site.program.parent)}
    command = [shutil.which("bash"), "-c", report["findings"][0]["command"] + " -ev"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert is_plain(result.stdout + result.stderr) and "Done: 1 table " in result.stdout
    assert site.value("SELECT pg_relation_size(%s)", f"{name}.{name}", database=hostile) == 0

    site.sql(
        "BEGIN", "SELECT pg_current_xact_id()", f"PREPARE TRANSACTION '{gid}'", database=hostile
    )
    session.close()
    site.open_template0()
    assert is_plain(site.run("rescue", "--target-age=0", "--dry-run", code=2).output)
    result = site.run("rescue", "--target-age=0", "--rollback-prepared", hostile, code=None)
    assert is_plain(result.output) and "Removed: Prepared transaction" in result.stdout
    promtool("metrics", text=output)


def test_other_encodings(site):
    for encoding in ("LATIN1", "SQL_ASCII"):
        database = encoding.lower()
        site.sql(f"CREATE DATABASE {database} ENCODING '{encoding}' TEMPLATE template0")
        with site.connect(database, client_encoding="LATIN1") as session:
            session.connection.execute('CREATE TABLE "café" AS SELECT 1 a'.encode("latin1"))
            session.connection.execute(f'CREATE DATABASE "é{database}"'.encode("latin1"))
    report = json.loads(site.run("status", "--format=json", "--top=9999", "--sample=0").stdout)
    assert {"café", "caf\ufffd"} <= {table["name"] for table in report["oldest_tables"]}
    assert [each["state"] for each in report["databases"]].count("read") == 6
    assert "Done: 2 tables" in site.run("vacuum", "-a", "-n", "public").stdout
    assert "Done: 1 table" in site.run("vacuum", "latin1", "-t", '"café"').stdout


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_nothing_is_left_in_a_pooled_session(site, mode):
    site.open_template0()
    site.cluster.reload({"log_statement": "all"})
    site.pooler({"*": (site, "")}, mode)
    port = "-p6432"
    site.status(port)
    assert "transaction pooler" in site.run("vacuum", port, "-j2").stderr
    assert "transaction pooler" in site.run("rescue", port, "--target-age=0").stderr
    assert site.cluster_age() == 0
    for flag in ("--engine=on", "--analyze-in-stages", "--give-way", "--cancel-autovacuum"):
        assert f"error: {flag}" in site.run("vacuum", port, flag, code=1).stderr
    assert "set_config" not in site.cluster.log() and "LOAD" not in site.cluster.log()


def test_a_session_pooler_is_no_obstacle(site):
    site.pooler({"*": (site, "")}, "session")
    result = site.run("vacuum", "-p6432", "-e")
    assert "pooler" not in result.output and "set_config" in result.stderr
