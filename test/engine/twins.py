"""Vacuums one copy of a database with stock and another with the engine, and compares them."""

import re

from engine.kit import Database, assert_sound, btree_entries, btrees, proof, statement

from harness.verbose import figures

SAME_FIGURES = ("truncated", "pages", "removed", "remain", "not_removable", "frozen", "dead_items")


INDEX_LINE = re.compile(
    r'index "(.*)": pages: (\d+) in total, (\d+) newly deleted, (\d+) currently deleted, (\d+) reus'
)


def btree_pages(database, notices):
    """What VERBOSE says of each B-tree of the table."""
    lines = INDEX_LINE.findall("\n".join(notice.text for notice in notices))
    names = btrees(database, "t")
    return {name: tuple(map(int, numbers)) for name, *numbers in lines if name in names}


def tables(database):
    rows = database.rows(
        """SELECT unnest(ARRAY[oid, nullif(reltoastrelid, 0)])::regclass::text
           FROM pg_class WHERE oid = 't'::regclass"""
    )
    return [name for (name,) in rows if name]


def describe(database, table, fork_xid):
    """Everything about a table that a vacuum may change."""

    def rows(query):
        return database.rows(query.replace("TABLE", f"'{table}'"))

    pages = "generate_series(0, pg_relation_size(TABLE) / 8192 - 1) block"
    return {
        # Each vacuum makes its own replacement for a multixact, so compare only that there is one.
        "items": rows(
            f"""SELECT block, lp, lp_flags, CASE WHEN lp_flags = 2 THEN lp_off END, t_xmin::text,
                       CASE WHEN t_infomask & 4096 = 0 THEN t_xmax::text END,
                       t_ctid::text, t_infomask, t_infomask2, md5(t_data)
                FROM {pages}, heap_page_items(get_raw_page(TABLE, block)) WHERE lp_flags <> 0"""
        ),
        "headers": rows(
            f"""SELECT greatest(lower, 28), upper, flags & ~1, prune_xid::text
                FROM {pages}, page_header(get_raw_page(TABLE, block))"""
        ),
        "visibility": rows("SELECT * FROM pg_visibility(TABLE)"),
        "free space": rows("SELECT * FROM pg_freespace(TABLE)"),
        # Truncation takes a transaction ID, so the second vacuum may see a later cutoff.
        "catalog": rows(
            f"""SELECT relname, relpages, reltuples, relallvisible, to_jsonb(c) -> 'relallfrozen',
                       least(relfrozenxid::text::bigint, {fork_xid}), relminmxid::text, relhasindex
                FROM pg_class c
                WHERE oid = TABLE::regclass
                   OR oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = TABLE::regclass)
                ORDER BY 1"""
        ),
        "entries": [btree_entries(database, index) for index in btrees(database, table)],
    }


class Twins:
    """Two copies of a database, which is closed by this."""

    def __init__(self, database):
        self.fork_xid = database.value("SELECT pg_snapshot_xmax(pg_current_snapshot())::text::int")
        database.disconnect()
        self.stock = Database.copy_of(database.cluster, database.name)
        self.ours = Database.copy_of(database.cluster, database.name)

    def hold_snapshots(self):
        for twin in (self.stock, self.ours):
            twin.connect("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")

    def vacuum(self, options="", workers=0, **settings):
        if "maintenance_work_mem" in settings:
            self.stock.run(f"SET maintenance_work_mem = '{settings['maintenance_work_mem']}'")
        # Until a session has written WAL, stock misses its chance to freeze a page that it images.
        self.stock.run("SELECT pg_logical_emit_message(false, 'warm', '')")
        notices = self.stock.run(statement(self.stock.session, options))
        self.stock_report = figures(notices)
        assert "planned" not in self.stock_report
        self.stock_index_pages = btree_pages(self.stock, notices)

        session = self.ours.engine(workers, **settings)
        notices = session.run(statement(session, options))
        self.report = proof(session, notices)
        self.index_pages = btree_pages(self.ours, notices)
        return self

    def assert_alike(self):
        for table in tables(self.stock):
            expected = describe(self.stock, table, self.fork_xid)
            for aspect, found in describe(self.ours, table, self.fork_xid).items():
                differences = [
                    (a, b) for a, b in zip(expected[aspect], found, strict=False) if a != b
                ]
                assert not differences, f"{aspect} of {table}: {differences[0]}"
                assert len(found) == len(expected[aspect]), f"{aspect} of {table}"
            assert_sound(self.ours, table)
        for figure in SAME_FIGURES:
            assert self.report[figure] == self.stock_report[figure], figure
        assert self.index_pages == self.stock_index_pages
        assert self.report["rounds"] <= self.stock_report["rounds"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stock.drop()
        self.ours.drop()
