"""How well `pg_upkeep status` estimates the space that a rebuild would gain.

Each table is filled, loses some of its rows, and is vacuumed and analyzed. The estimate is then
set against the free space that pgstattuple finds, and against what a rebuild really gains.
Errors are in percent of the relation's size. Nothing here is timed.
"""

import json
from typing import Any

from bench.measure import Run
from harness.cluster import Cluster
from harness.session import Session

NOISE = "(SELECT string_agg(md5(g::text || n), '') FROM generate_series(1, {}) n)"

# The columns of row g, the number of rows, the storage parameters, and the indexes.
TABLES = {
    "narrow": ("g a", 500_000, "", ["(a)"]),
    "padded": ("true a, g::int8 b, 1::int2 c, now() d, false e, g f", 300_000, "", ["(b, f)"]),
    "text": (
        "md5(g::text)::uuid a, repeat('x', g % 200) b, 'name' || g c",
        200_000,
        "",
        ["(a)", "(c)", "(lower(c))"],
    ),
    "nulls": (
        "g a, nullif(g % 7, 0) b, CASE WHEN g % 3 = 0 THEN md5(g::text) END c,"
        " NULL::int8 d, CASE WHEN g % 11 = 0 THEN now() END e",
        400_000,
        "",
        ["(c)", "(a) WHERE b > 1"],
    ),
    "duplicates": (
        "g % 13 a, (g % 997)::numeric b, g % 17 c",
        1_500_000,
        "",
        ["(a)", "(b)", "(a, c)"],
    ),
    "fillfactor": (
        "g a, jsonb_build_object('k', g, 'v', md5(g::text)) b",
        150_000,
        "fillfactor = 70",
        ["(a) WITH (fillfactor = 50)", "USING gin (b)", "USING hash (a)"],
    ),
    "skewed": (
        f"g a, {NOISE.format('CASE WHEN g % 19 = 0 THEN 55 ELSE 1 END')} b",
        100_000,
        "",
        [],
    ),
    "wide": (f"g a, {NOISE.format('20 + g % 37')} b", 15_000, "", []),
    "long values": (f"g a, {NOISE.format('300 + g % 301')} b", 2_000, "", []),
    "short values": (f"g a, {NOISE.format('70 + g % 31')} b", 10_000, "", []),
}
DELETED = (0, 70, 95)  # percent

# A table's estimate covers its TOAST table.
SIZE = """SELECT pg_relation_size(oid) + coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0)
          FROM pg_class WHERE oid = %s::regclass"""
FREE = """SELECT CASE amname
                 WHEN 'heap' THEN (pgstattuple(c.oid)).free_space
                     + coalesce((pgstattuple(nullif(reltoastrelid, 0))).free_space, 0)
                 WHEN 'btree' THEN (pgstattuple(c.oid)).free_space END
          FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE c.oid = %s::regclass"""


def prepare(session: Session, name: str, deleted: int, scale: float) -> dict[str, str]:
    """Gives the relations, each with a description."""
    columns, rows, options, indexes = TABLES[name]
    session.run(
        "DROP TABLE IF EXISTS t",
        f"CREATE TABLE t {f'WITH ({options})' if options else ''} AS"
        f" SELECT {columns} FROM generate_series(1, {round(rows * scale)}) g",
        *(f"CREATE INDEX i{number} ON t {index}" for number, index in enumerate(indexes)),
        "SELECT setseed(0)",
        f"DELETE FROM t WHERE random() * 100 < {deleted}",
        "SELECT pg_stat_force_next_flush()",
        "VACUUM (ANALYZE, TRUNCATE false) t",
    )
    return {"t": "table"} | {f"i{n}": f"index {index}" for n, index in enumerate(indexes)}


def measure(cluster: Cluster, session: Session, relations: list[str]) -> dict[str, Any]:
    output = cluster.run("pg_upkeep", "status", "--sample=0", "--format=json", "-tt", check=False)
    chores = json.loads(output.stdout)["housekeeping"]
    figures = {
        name: {
            "bytes": session.value(SIZE, name),
            "estimate": sum(c["gain_bytes"] for c in chores if c["relation"] == f"public.{name}"),
            "pgstattuple": session.value(FREE, name),
        }
        for name in relations
    }
    session.run("VACUUM FULL t")
    for name, each in figures.items():
        each["gained"] = each["bytes"] - session.value(SIZE, name)
    return figures


def describe(figures: dict[str, Any]) -> str:
    shares = (
        f"{key} {100 * figures[key] / figures['bytes']:.1f}%"
        for key in ("estimate", "pgstattuple", "gained")
        if figures[key] is not None
    )
    return f"{figures['bytes'] / 2**20:.0f} MB, {', '.join(shares)}"


def run(run: Run) -> None:
    with Cluster(run.installation) as cluster:
        settings = {"autovacuum": "off", "fsync": "off", "wal_level": "minimal"}
        session = cluster.initdb().configure(settings | {"max_wal_senders": 0}).start().connect()
        session.run("CREATE EXTENSION pgstattuple")
        for name in filter(run.wants, TABLES):
            for deleted in DELETED:
                relations = prepare(session, name, deleted, run.scale)
                for relation, figures in measure(cluster, session, list(relations)).items():
                    case = f"{name}, {deleted}% deleted, {relations[relation]}"
                    run.cases[case] = figures
                    print(f"{case}: {describe(figures)}", flush=True)
