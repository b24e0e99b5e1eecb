"""Names in every server encoding, with and without an equivalent in UTF-8."""

import json
import os

import pytest

# For each encoding, a name that converts, and one that does not or that comes back as another.
NAMES = {
    "WIN1252": ("café", b"odd\x81"),
    "WIN1250": ("žluť", b"\xc3\x81"),
    "EUC_JP": ("注文", b"\xad\xf0"),
    "EUC_KR": ("주문", b"\xc9\xa1"),
    "ISO_8859_8": ("שלום", b"\xbf"),
    "MULE_INTERNAL": (None, b"caf\x81\xe9"),
    "SQL_ASCII": (None, b"caf\xe9"),
}
CODECS = {"WIN1252": "cp1252", "WIN1250": "cp1250"}
BLOAT = b"AS SELECT repeat('x', 900) FROM generate_series(1, 10000)"


def quoted(name):
    return b'"' + name + b'"'


def execute(site, database, *statements):
    """Sends bytes as they are, and gives the session."""
    session = site.connect(database, client_encoding="SQL_ASCII")
    for statement in statements:
        session.connection.execute(statement)
    return session


def create_database(site, encoding, name=None):
    name = name or encoding.lower()
    site.sql(f'CREATE DATABASE "{name}" ENCODING {encoding} TEMPLATE template0')
    return name


def test_no_name_hides_a_table(site, promtool):
    # 19 no longer has MULE_INTERNAL.
    cases = {key: each for key, each in NAMES.items() if site.major < 19 or "MULE" not in key}
    for encoding, (plain, odd) in cases.items():
        # The name of the database is in UTF-8, which its own encoding may not be able to read.
        database = create_database(site, encoding, f"Ł{encoding}")
        names = [odd, *([plain.encode(CODECS.get(encoding, encoding))] if plain else [])]
        execute(
            site,
            database,
            b"CREATE SCHEMA " + quoted(odd),
            *(
                b"CREATE TABLE %s.%s (%s text PRIMARY KEY)" % (schema, quoted(name), quoted(odd))
                for name in names
                for schema in (b"public", quoted(odd))
            ),
        ).close()
    count = sum(2 + 2 * (plain is not None) for plain, _ in cases.values())

    report = site.status("--top=9999", "ŁEUC_JP")
    tables = [each for each in report["oldest_tables"] if each["schema"] != "information_schema"]
    assert report["not_seen"] == [] and len(tables) == count + 1
    assert {plain for plain, _ in NAMES.values() if plain} <= {each["name"] for each in tables}

    result = site.run("vacuum", "-azv", "-Npg_catalog", "-Ninformation_schema")
    assert f"Done: {count} tables" in result.stdout
    site.open_template0()
    site.run("rescue", "--target-age=0", "-v")
    assert site.cluster_age() == 0

    metrics = site.run("status", "--sample=0", "--top=9999", "--format=prometheus").stdout
    assert r'table="odd\\x81"' in metrics
    promtool("metrics", text=metrics)


def test_a_name_that_reads_as_another_makes_no_second_series(shared):
    database = create_database(shared, "WIN1250", "alike")
    execute(shared, database, b'CREATE TABLE "\xc1" ()', b'CREATE TABLE "\xc3\x81" ()')
    metrics = shared.run("status", "--sample=0", "--top=9999", "--format=prometheus", code=None)
    lines = metrics.stdout.splitlines()
    assert len({line.split()[0] for line in lines if '"alike",schema="public"' in line}) == 2


def test_messages_are_in_utf8(shared):
    database = create_database(shared, "LATIN1", "messages")
    execute(
        shared,
        database,
        b'CREATE TABLE "caf\xe9" AS SELECT 1 a',
        b"CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END'",
        b'CREATE INDEX ON "caf\xe9" (f(a))',
        b"CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql"
        b" AS $$BEGIN RAISE 'ferm\xe9'; END$$",
    )
    errors = shared.run("vacuum", "-zv", "-npublic", database, code=2).stderr
    assert 'public.café"' in errors and "fermé" in errors and "\\x" not in errors


def test_typed_names_match(shared):
    database = create_database(shared, "WIN1252", "typed")
    execute(
        shared,
        database,
        b'CREATE SCHEMA "\xe9t\xe9"',
        b'CREATE TABLE "\xe9t\xe9"."caf\xe9" ("cr\xe8me" int)',
        b'CREATE TABLE "odd\x81" ()',
        'CREATE TABLE "Łukasz" ()'.encode(),
    )
    for arguments in [
        ["-t", '"été"."café"'],
        ["-n", '"été"'],
        ["-zt", '"été"."café"("crème")'],
        ["-t", os.fsdecode(b'"\xe9t\xe9"."caf\xe9"')],
        ["-t", os.fsdecode(b'"odd\x81"')],
        ["-t", '"Łukasz"'],
    ]:
        assert "Done: 1 table " in shared.run("vacuum", database, *arguments).stdout


def test_the_declared_client_encoding_is_that_of_typed_names(site):
    site.sql('CREATE TABLE "café" ()')
    site.cluster.environment["PGCLIENTENCODING"] = "LATIN1"
    assert "Done: 1 table " in site.run("vacuum", "-t", os.fsdecode(b'"caf\xe9"')).stdout


def test_suggested_commands_work(site):
    database = create_database(site, "WIN1252")
    table = b'"\xe9t\xe9"."odd\x81"'
    statements = [b'CREATE SCHEMA "\xe9t\xe9"', b"CREATE TABLE %s %s" % (table, BLOAT)]
    execute(site, database, *statements, b"DELETE FROM " + table).close()
    site.await_counters("SELECT sum(n_dead_tup) >= 10000 FROM pg_stat_user_tables", database)
    assert "Done: 1 table " in site.paste(site.status()["findings"][0]["command"])

    owner = execute(site, database, b'CREATE TEMP TABLE "odd\x81" (a int)')
    prepare = (b"BEGIN", b"SELECT pg_current_xact_id()", b"PREPARE TRANSACTION '\xc3\xa9\x81'")
    execute(site, database, *prepare)
    holders = {each["kind"]: each for each in site.status()["holders"]}
    site.sql(holders["prepared_transaction"]["command"], database=database)
    owner.run(holders["temporary_table"]["command"])
    assert [each["xid_age"] for each in site.status()["holders"]] == [0]

    execute(site, database, *prepare)
    gid = os.fsdecode(b"\xc3\xa9\x81")
    assert "Removed" in site.run("rescue", "--rollback-prepared", gid).stdout


@pytest.mark.parametrize("entry", ["postgres", "euc_jp"])
def test_shared_names_of_any_encoding(site, entry):
    create_database(site, "EUC_JP")
    latin = create_database(site, "LATIN1")
    execute(
        site,
        latin,
        b'CREATE ROLE "r\xf4le\xe9" LOGIN',
        b'CREATE DATABASE "base\xe9" OWNER "r\xf4le\xe9"',
    )
    execute(site, latin, b"BEGIN", b"SELECT pg_current_xact_id() -- \xe9")
    role = os.fsdecode(b"r\xf4le\xe9")
    for user in ("postgres", role):
        report = json.loads(
            site.run("status", "--format=json", "--sample=0", "-U", user, entry).stdout
        )
        assert [each["state"] for each in report["databases"]].count("read") == 5
        assert len(report["holders"]) == 1
    site.run("vacuum", "-v", "-U", role, os.fsdecode(b"base\xe9"))
