"""The program against majors for which there is no extension.

UPKEEP_PG19_CONFIG may name the pg_config of a PostgreSQL 19. The other tests need none: they
reach a supported server through a relay that changes nothing but the version that it announces.
"""

import contextlib
import json
import os
import re
import socket
import struct
import subprocess
from pathlib import Path
from threading import Thread

import pytest

from harness.cluster import as_server_user
from harness.installation import Installation
from harness.wraparound import MEMBERS_PER_SEGMENT

RELAY_PORT = 6543


def forward_requests(client, server):
    with contextlib.suppress(OSError):
        while chunk := client.recv(65536):
            server.sendall(chunk)
    with contextlib.suppress(OSError):
        server.shutdown(socket.SHUT_WR)


def relay(client, path, version):
    with client, socket.socket(socket.AF_UNIX) as server, contextlib.suppress(OSError):
        server.connect(str(path))
        Thread(target=forward_requests, args=(client, server), daemon=True).start()
        with server.makefile("rb") as replies:
            while header := replies.read(5):
                kind, length = struct.unpack("!ci", header)
                body = replies.read(length - 4)
                if kind == b"S" and body.startswith(b"server_version\0"):
                    body = f"server_version\0{version}\0".encode()
                client.sendall(struct.pack("!ci", kind, len(body) + 4) + body)
        client.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def announced_as(site, version):
    """Gives the argument that reaches the site under that version."""
    directory = site.cluster.directory
    path = directory / f".s.PGSQL.{RELAY_PORT}"

    def accept():
        with contextlib.suppress(OSError):
            while True:
                arguments = (listener.accept()[0], directory / ".s.PGSQL.5432", version)
                Thread(target=relay, args=arguments, daemon=True).start()

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        path.chmod(0o777)
        listener.listen()
        Thread(target=accept, daemon=True).start()
        try:
            yield f"-p{RELAY_PORT}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            path.unlink()


@pytest.fixture
def newest(release, new_site):
    if release[0].major != 18:
        pytest.skip("only 18 has the catalogs that a newer server is expected to have")
    return new_site()


@pytest.fixture
def nineteen(release, new_site):
    if "UPKEEP_PG19_CONFIG" not in os.environ:
        pytest.skip("UPKEEP_PG19_CONFIG does not name the pg_config of a PostgreSQL 19")
    return new_site(installation=Installation(Path(os.environ["UPKEEP_PG19_CONFIG"])))


def add_member_files(site, members, digits):
    """They are empty, as nothing reads them, and links, which are quicker to make."""
    directory = site.cluster.data / "pg_multixact" / "members"
    last = members // MEMBERS_PER_SEGMENT
    for number in range(1, last):
        path = directory / f"{number:0{digits}X}"
        if number % 10_000 == 1:
            (original := path).touch()
        else:
            os.link(original, path)
    subprocess.run(
        ["truncate", "-s256K", f"{last:0{digits}X}"], cwd=directory, check=True, **as_server_user()
    )


def check_that_members_have_no_limit(site, promtool, *route):
    report = site.status(*route)
    members = report["limits"]["members"]
    assert report["healthy"] and members["used"] > 2**32
    assert members["limit"] is None and members["seconds_left"] is None
    assert "no limit" in site.run("status", "--sample=0", *route).stdout
    metrics = site.run("status", "--sample=0", "--format=prometheus", *route).stdout
    assert 'limit_used_ratio{resource="members"}' not in metrics
    result = site.run("rescue", *route)
    assert "accepts writes" in result.stdout and "Safe" in result.stdout
    assert "only knows" not in result.stderr

    site.sql(
        "CREATE ROLE plain LOGIN", "REVOKE EXECUTE ON FUNCTION pg_get_multixact_members FROM PUBLIC"
    )
    assert site.status("-Uplain", *route)["healthy"]
    site.run("rescue", "-Uplain", *route)
    promtool("metrics", text=metrics)


def test_the_limit_on_members_goes_by_the_version(newest, promtool):
    add_member_files(newest, 2**32 + 10**6, digits=4)
    assert newest.status()["codes"] == ["writes_refused"]
    with announced_as(newest, "19.0") as route:
        check_that_members_have_no_limit(newest, promtool, route)


def age_tables_by_multixacts(site):
    """Makes tables with multixact ages of 10, 6, 4 and 1, which their names tell."""
    with site.connect() as session:
        session.run("CREATE SCHEMA other", "CREATE TABLE other.locked AS SELECT 1 a")
        for age in range(10, 0, -1):
            if age in (10, 6, 4, 1):
                session.run(f"CREATE TABLE aged_{age} ()")
            session.run("BEGIN", "SELECT FROM other.locked FOR SHARE", "SAVEPOINT stronger")
            session.run("SELECT FROM other.locked FOR UPDATE", "COMMIT")


def due_for_multixacts(site, *route):
    listed = site.run("vacuum", "--due", "--dry-run", "--format=json", "-npublic", *route).stdout
    tables = json.loads(listed)["tables"]
    return {table["name"] for table in tables if table["due_for"] == "multixact age"}


def test_members_make_tables_due_by_the_rule_of_the_version(newest):
    """With three billion members, 18 tolerates a fifth of the oldest age, and 19 half of it."""
    age_tables_by_multixacts(newest)
    assert due_for_multixacts(newest) == set()
    add_member_files(newest, 3 * 10**9, digits=4)
    assert due_for_multixacts(newest) == {"aged_10", "aged_6", "aged_4"}
    with announced_as(newest, "19.0") as route:
        assert due_for_multixacts(newest, route) == {"aged_10", "aged_6"}


def test_19_agrees_on_the_tables_that_members_make_due(nineteen):
    site = nineteen
    age_tables_by_multixacts(site)
    site.set_age(100_000)
    site.cluster.stop()
    site.cluster.run("pg_resetwal", "-O", 3 * 10**9, site.cluster.data)
    add_member_files(site, 3 * 10**9, digits=15)
    site.cluster.start()
    due = due_for_multixacts(site)

    # The age that the server tolerates also decides whether a vacuum is aggressive.
    statement = "VACUUM (VERBOSE, SKIP_DATABASE_STATS) aged_10, aged_6, aged_4, aged_1"
    report = site.cluster.run("psql", "-Xc", statement).stderr
    aggressive = set(re.findall(r'aggressively vacuuming "postgres.public.(\w+)"', report))
    assert due == aggressive == {"aged_10", "aged_6"}


def test_an_unknown_major_draws_one_warning(newest):
    with announced_as(newest, "99devel") as route:
        for command in (["status", "--sample=0"], ["vacuum", "-q", "-j2"], ["rescue"]):
            errors = newest.run(*command, route).stderr
            assert errors.count("warning: the server is PostgreSQL 99, and this program") == 1


def test_19_writes_on_past_32_bits_of_members(nineteen, promtool):
    site = nineteen
    site.sql("CREATE TABLE t AS SELECT 1 a")
    site.cluster.stop()
    site.cluster.run("pg_resetwal", "-O", 2**32 + 10**6, site.cluster.data)
    add_member_files(site, 2**32 + 10**6, digits=15)
    site.cluster.start()
    with site.connect() as first, site.connect() as second:
        first.run("BEGIN", "SELECT FROM t FOR SHARE")
        second.run("SELECT FROM t FOR SHARE")
    check_that_members_have_no_limit(site, promtool)
    assert "Done: " in site.run("vacuum", "--all", "-z", "-j2").stdout


def test_19_keeps_a_slot_that_is_not_ours_to_drop(nineteen):
    site = nineteen
    site.sql(
        "CREATE SUBSCRIPTION paused CONNECTION '' PUBLICATION none"
        " WITH (connect = false, retain_dead_tuples = true)"
    )
    site.await_counters("SELECT xmin IS NOT NULL FROM pg_replication_slots")
    (holder,) = [each for each in site.status()["holders"] if each["kind"] != "session"]
    assert "retain_dead_tuples" in holder["instruction"] and "drop" not in holder["command"]
    assert site.connect().rows(holder["command"]) == [("postgres", "paused", False)]
