"""Other extensions beside ours, and what a statement did in their presence."""

import re
from collections import Counter

import pytest

from harness.libraries import build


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
