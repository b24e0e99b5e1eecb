"""Checks of a table, by the model and by the server's own tools. Each raises a Violation."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from harness.session import Session
from tools.torture.model import Model, Violation, read_ledger
from tools.torture.schema import FIRST_TRANSIENT, Index, Scan, Table

Expected = Sequence[tuple[int, int, int]]

PLAN_NODES = {
    "seqscan": "Seq Scan",
    "indexscan": "Index Scan using {}",
    "indexonlyscan": "Index Only Scan using {}",
    "bitmapscan": "Bitmap Index Scan on {}",
}

ITEMS = """generate_series(0, pg_relation_size('{heap}') / 8192 - 1) block,
           heap_page_items(get_raw_page('{heap}', block))"""


def precedes(older: str, newer: str) -> str:
    return f"({older}::text::int8 - {newer}::text::int8) & 2147483648 <> 0"


OLD_IDS = "no ID before relfrozenxid or relminmxid"

# Each finds what is wrong with a table or a TOAST table.
HEAP_CHECKS = {
    "amcheck, heap": "SELECT * FROM verify_heapam('{heap}', check_toast => true)",
    # On a standby of 17, pg_check_visible() itself fails an assertion.
    "pg_visibility": """
        SELECT 'not visible', t_ctid::text FROM pg_check_visible('{heap}') t_ctid
        WHERE NOT (SELECT pg_is_in_recovery() AND current_setting('debug_assertions')::bool
                          AND current_setting('server_version_num')::int < 180000)
        UNION ALL SELECT 'not frozen', t_ctid::text FROM pg_check_frozen('{heap}') t_ctid
        UNION ALL SELECT 'only in the map', blkno::text FROM pg_visibility('{heap}')
                  WHERE all_visible AND NOT pd_all_visible""",
    OLD_IDS: f"""
        SELECT block, lp, t_xmin, t_xmax, t_infomask, relfrozenxid, relminmxid
        FROM pg_class, {ITEMS}
        WHERE oid = '{{heap}}'::regclass AND lp_flags = 1 AND (
            t_infomask & 768 <> 768 AND t_xmin <> 0 AND {precedes("t_xmin", "relfrozenxid")}
            OR t_xmax <> 0 AND CASE WHEN t_infomask & 4096 = 0
                                    THEN {precedes("t_xmax", "relfrozenxid")}
                                    ELSE {precedes("t_xmax", "relminmxid")} END)""",
}

# amcheck does not look for entries whose line pointer has been freed. A crash may leave an index
# with a page of zeroes, on which bt_page_stats() fails an assertion.
DANGLING_ENTRIES = f"""
    SELECT unnest(coalesce(tids, ARRAY[htid]))::text
    FROM (SELECT block FROM generate_series(1, pg_relation_size('{{index}}') / 8192 - 1) block
          WHERE (page_header(get_raw_page('{{index}}', block))).upper > 0 OFFSET 0) used,
         bt_page_stats('{{index}}', block) page,
         LATERAL (SELECT * FROM bt_page_items('{{index}}', block)
                  WHERE page.type IN ('l', 'r')) item
    WHERE btpo_level = 0 AND NOT dead AND (btpo_next = 0 OR itemoffset > 1)
    EXCEPT SELECT format('(%s,%s)', block, lp) FROM {ITEMS}
    WHERE lp_flags > 1 OR t_infomask2 & 32768 = 0"""

TABLES_BEFORE = f"""SELECT relname, relfrozenxid, relminmxid FROM pg_class
    WHERE relkind IN ('r', 't')
      AND ({precedes("relfrozenxid", "{0}")} OR {precedes("relminmxid", "{1}")})"""

TOAST_TABLE = "SELECT reltoastrelid::regclass::text FROM pg_class WHERE oid = %s::regclass"

VALID_INDEXES = """SELECT indexrelid::regclass::text, relam = 403
    FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = %s::regclass AND indisvalid"""


def use_only(method: str) -> str:
    allowed = {method, "indexscan"} if method == "indexonlyscan" else {method}
    return "; ".join(f"SET LOCAL enable_{kind} = {kind in allowed}" for kind in PLAN_NODES)


def compare(scan: Scan, found: list[tuple[Any, ...]], expected: Expected) -> None:
    wanted: list[tuple[int, ...]] = [row for row in expected if row[0] % scan.stride == 0]
    if len(scan.columns) < 3:
        wanted = [tuple([row[column] for column in scan.columns]) for row in wanted]
    if len(found) != len(wanted) or set(found) != set(wanted):
        missing, extra = Counter(wanted) - Counter(found), Counter(found) - Counter(wanted)
        raise Violation(
            f"{scan.method} differs from the model: {missing.total()} rows missing"
            f" {list(missing)[:5]}, {extra.total()} too many {list(extra)[:5]}, in {scan.query}"
        )


def check_scan(session: Session, scan: Scan, expected: Expected) -> None:
    session.run(use_only(scan.method))
    compare(scan, session.rows(scan.query), expected)


def check_nothing(session: Session, name: str, subject: str, query: str) -> Counter[str]:
    if findings := session.rows(query):
        raise Violation(f"{name}: {len(findings)} findings in {subject}: {findings[:5]}")
    return Counter([f"oracle: {name}"])


def check_rows(session: Session, table: Table, expected: Expected) -> Counter[str]:
    """Every way of scanning the table gives the model's rows."""
    names = [name for name, _ in session.rows(VALID_INDEXES, table.name)]
    transient = [Index.named(name) for name in names if name.endswith(f"_{FIRST_TRANSIENT}")]
    tally: Counter[str] = Counter()
    for scan in table.scans() + [scan for index in transient for scan in index.scans()]:
        check_scan(session, scan, expected)
        plan = str(session.rows(f"EXPLAIN {scan.query}"))
        # The planner shuns an index that is newer than a snapshot, so count only what it used.
        if PLAN_NODES[scan.method].format(scan.index) in plan:
            tally[f"oracle: model, by {scan.method}"] += 1
    return tally


def check_structure(session: Session, heap: str, beside_vacuums: bool = False) -> Counter[str]:
    """The server's own checks allow for a vacuum beside them, but ours of raw pages do not."""
    tally: Counter[str] = Counter()
    for name, query in HEAP_CHECKS.items():
        if not (beside_vacuums and name == OLD_IDS):
            tally += check_nothing(session, name, heap, query.format(heap=heap))
    for index, is_btree in session.rows(VALID_INDEXES, heap):
        if is_btree:
            session.rows("SELECT bt_index_check(%s::regclass, true)", index)
            tally["oracle: amcheck, B-tree"] += 1
        if is_btree and not beside_vacuums:
            query = DANGLING_ENTRIES.format(heap=heap, index=index)
            tally += check_nothing(session, "no B-tree entry for a freed item", index, query)
    return tally


def check_table(
    session: Session, table: Table, expected: Expected, on_standby: bool
) -> Counter[str]:
    tally: Counter[str] = Counter()
    for leaf in table.leaves:
        tally += check_structure(session, leaf.name)
        # No statement can lock a primary's vacuums out of a TOAST table.
        toast = session.value(TOAST_TABLE, leaf.name)
        tally += check_structure(session, toast, beside_vacuums=not on_standby)
        tally += check_rows(session, leaf, [row for row in expected if row[2] in leaf.categories])
    if table.partitions:
        check_scan(session, table.sequential_scan(), expected)
        tally["oracle: model, through a parent and in each partition"] += 1
    return tally


def check_tables(session: Session, model: Model, tables: Sequence[Table]) -> Counter[str]:
    """All of the above, while nobody writes, and a standby's replay is paused."""
    # Vacuums raise these values in place, the database's last. So it is read first.
    (horizon,) = session.rows("SELECT datfrozenxid::text, datminmxid::text FROM pg_database")
    query = TABLES_BEFORE.format(*horizon)
    tally = check_nothing(session, "no table before datfrozenxid", "pg_class", query)

    on_standby = session.value("SELECT pg_is_in_recovery()")
    for table in tables:
        session.run(f"BEGIN; LOCK {table.name} IN {'ACCESS SHARE' if on_standby else 'SHARE'} MODE")
        tally += check_table(session, table, model.rows(table, read_ledger(session)), on_standby)
        session.run("COMMIT")
    return tally
