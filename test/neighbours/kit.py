"""Other extensions beside ours, and what a statement did in their presence."""

import os
import re
import shutil
import subprocess
from collections import Counter

import pytest

from harness import citus
from harness.cluster import as_server_user
from harness.libraries import build
from harness.session import wait_for

TIMESCALEDB_QUIET = {"timescaledb.telemetry_level": "off", "timescaledb.max_background_workers": 0}


def neighbour(installation, name):
    """The library of probe/neighbour.c, whose settings and messages have this name."""
    return build(installation, "test/neighbours/probe", name, f"NAME={name}")


def require(installation, extension):
    if not installation.has_extension(extension):
        pytest.skip(f"this server does not have {extension}")


def arrangement(*libraries, loaded=False):
    """Settings that preload the libraries, and the statements that finish the order."""
    preloaded = [str(name) for name in libraries if not (loaded and name == "pg_upkeep")]
    return {"shared_preload_libraries": ",".join(preloaded)}, ["LOAD 'pg_upkeep'"] * loaded


def citus_cluster(new_cluster, settings, database="postgres"):
    """A coordinator and two workers, which hide their shards as Citus does by default."""
    nodes = [
        new_cluster({"pg_upkeep.min_parallel_size": 0} | settings, start=False) for _ in range(3)
    ]
    nodes.sort(key=lambda node: node.directory)  # Citus places shards in the order of the hosts.
    citus.join(nodes, database)
    return nodes


def with_shards(node, database="postgres"):
    return node.connect(database, options="-c citus.show_shards_for_app_name_prefixes=*")


def compresses(session):
    """Whether TimescaleDB is of the edition that can compress chunks."""
    return session.value("SHOW timescaledb.license") != "apache"


def upkeep(cluster, *arguments, code=0):
    result = cluster.run("pg_upkeep", *arguments, check=False, timeout=120)
    result.prose = " ".join((result.stdout + result.stderr).split())
    assert code is None or result.returncode == code, result.prose
    return result


def pgbouncer(cluster, stack):
    """Puts a pool in transaction mode on port 6432, until the ExitStack ends."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        pytest.skip("pgbouncer is not installed")
    directory = cluster.directory
    (directory / "users").write_text('"postgres" ""\n')
    (directory / "pool.ini").write_text(
        f"[databases]\n* = host={directory} port=5432\n[pgbouncer]\npool_mode = transaction\n"
        f"unix_socket_dir = {directory}\nauth_type = trust\nauth_file = {directory}/users\n"
    )
    command = [program, "-q", directory / "pool.ini"]
    stack.callback(stack.enter_context(subprocess.Popen(command, **as_server_user())).terminate)
    wait_for(lambda: cluster.run("pg_isready", "-p6432", check=False).returncode == 0, "the pool")


def vacuum_counts(session):
    query = """SELECT relname::text, vacuum_count FROM pg_stat_all_tables
               WHERE relid NOT IN (SELECT oid FROM pg_class WHERE relisshared)"""
    return Counter(dict(session.rows(query)))


def analyze_counts(session):
    return Counter(
        dict(session.rows("SELECT relname::text, analyze_count FROM pg_stat_all_tables"))
    )


def by_engine(texts):
    """How often each table has the engine's lines in its report, given VERBOSE's messages."""
    found, table = Counter(), None
    for text in texts:
        if started := re.match(r'(?:aggressively )?vacuuming "[^.]*\.[^.]*\.(.*)"', text):
            table = started[1]
        elif text.startswith("pg_upkeep: workers:"):
            found[table] += 1
    return found


def observed(session, statement):
    """How often a VERBOSE statement vacuumed each table, and how often the engine did."""
    before = vacuum_counts(session)
    notices = list(session.run(statement))
    return vacuum_counts(session) - before, by_engine(notice.text for notice in notices)
