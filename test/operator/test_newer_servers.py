"""The program against majors for which there is no extension.

UPKEEP_PG19_CONFIG may name the pg_config of a PostgreSQL 19. The other tests need none: they
reach a supported server through a relay that changes nothing but the version that it announces.
"""

import contextlib
import os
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
