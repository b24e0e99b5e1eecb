"""What the tests of the engine share: sessions that use it, gates that stop it, and oracles."""

import itertools
from concurrent import futures

from harness.libraries import probe_library
from harness.session import wait_for
from harness.verbose import figures

ENGINE_SETTINGS = {
    "max_parallel_maintenance_workers": 3,
    "max_prepared_transactions": 4,
    # A page that is being written is pinned, and a vacuum passes over a pinned page.
    "bgwriter_lru_maxpages": 0,
    "checkpoint_timeout": "1d",
}
EXTENSIONS = ("amcheck", "pageinspect", "pg_visibility", "pg_freespacemap", "pg_buffercache")
ANY_PROCESS, ANY_WORKER = -1, -2

# About 26 rows a page.
WIDE_TABLE = """
    CREATE TABLE t (id int, v int, pad text);
    INSERT INTO t SELECT g, 0, repeat('x', 268) FROM generate_series(1, {rows}) g
"""


class Database:
    """A database with the inspection extensions, and a session in it without the engine."""

    names = (f"db{n}" for n in itertools.count())

    def __init__(self, cluster, name="postgres"):
        self.cluster = cluster
        self.name = name
        self.sessions = []
        self.session = self.connect()
        self.run, self.rows, self.value = self.session.run, self.session.rows, self.session.value

    @classmethod
    def prepared(cls, cluster, name="postgres"):
        database = cls(cluster, name)
        database.run(*(f"CREATE EXTENSION IF NOT EXISTS {extension}" for extension in EXTENSIONS))
        return database

    @classmethod
    def copy_of(cls, cluster, template):
        """The files are copied as they are, so the two start alike to the last hint bit."""
        name = next(cls.names)
        with cluster.connect() as session:
            session.run(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        return cls(cluster, name)

    def connect(self, *statements, **options):
        session = self.cluster.connect(self.name, **options)
        session.run(*statements)
        self.sessions.append(session)
        return session

    def engine(self, workers=None, **settings):
        """A session that vacuums with the engine, and with workers forced on if any are given."""
        session = self.connect(
            f"LOAD '{probe_library(self.cluster.installation)}'", "LOAD 'pg_upkeep'"
        )
        if workers is not None:
            settings |= {"min_parallel_size": 0, "max_parallel_maintenance_workers": workers}
        for name, value in settings.items():
            ours = session.value("SELECT current_setting(%s, true)", f"pg_upkeep.{name}")
            session.run(f"SET {'' if ours is None else 'pg_upkeep.'}{name} = '{value}'")
        session.workers = workers
        return session

    def disconnect(self):
        for session in self.sessions:
            session.close()

    def drop(self):
        self.disconnect()
        with self.cluster.connect() as session:
            session.run(f"DROP DATABASE {self.name} WITH (FORCE)")

    def wide_table(self, rows, *statements):
        self.run(WIDE_TABLE.format(rows=rows), *statements)

    def burn_xids(self, count):
        self.run(
            "SET synchronous_commit = off",
            f"""DO $$ BEGIN
                    FOR i IN 1..{count} LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP;
                END $$""",
            "RESET synchronous_commit",
            "SELECT pg_logical_emit_message(true, 'flush', '')",
        )

    def frozen_xid(self, table="t"):
        return self.value(
            "SELECT relfrozenxid::text::bigint FROM pg_class WHERE oid = %s::regclass", table
        )

    def pin(self, block, table="t"):
        """A session that keeps a block pinned, with a snapshot that hides nothing older."""
        return self.connect(
            "BEGIN",
            "SET LOCAL enable_seqscan = off",
            f"DECLARE pin CURSOR FOR SELECT 1 FROM {table} WHERE ctid >= '({block},0)'",
            "FETCH 1 FROM pin",
        )

    def wait_for_event(self, event, *pids):
        query = "SELECT pid FROM pg_stat_activity WHERE datname = %s AND wait_event = %s"
        only = f" AND pid IN ({', '.join(map(str, pids))})" if pids else ""
        return self.session.wait_for(query + only, self.name, event)


def statement(session, options="", table="t"):
    workers = getattr(session, "workers", None)
    parts = ["VERBOSE", options, "" if workers is None else f"PARALLEL {workers}"]
    return f"VACUUM ({', '.join(filter(None, parts))}) {table}"


def absences(notices):
    """Why workers that were launched took no part."""
    return [n.text.partition("could not start: ")[2] for n in notices if "not start: " in n.text]


def proof(session, notices):
    """The figures of a vacuum, which must have been the engine's, with the workers it was given."""
    report = figures(notices)
    assert "planned" in report, "the engine did not run"
    assert not [notice for notice in notices if "not advancing" in notice.text]
    if session.workers is not None:
        assert report["launched"] == session.workers
    if session.workers:
        assert report["workers_scanned"] > 0
        assert not absences(notices)
    return report


def vacuum(session, options="", table="t"):
    return proof(session, session.run(statement(session, options, table)))


def ends(running):
    """Whether statements in the background end, for a test of what would else wait for ever."""
    return bool(futures.wait([running], timeout=20).done)


def stock_vacuum(database, options="", table="t"):
    report = figures(database.run(statement(database.session, options, table)))
    assert "planned" not in report
    return report


class Gate:
    """Holds vacuums of a database at one of the engine's named points."""

    def __init__(self, database, point, key=ANY_PROCESS):
        self.database = database
        self.holder = database.connect(f"SELECT pg_advisory_lock(hashtext('{point}'), {key})")

    def arrival(self):
        """The process that has arrived, or None."""
        query = """SELECT waiter.pid FROM pg_locks held JOIN pg_locks waiter
                   USING (locktype, database, classid, objid, objsubid)
                   WHERE held.pid = %s AND locktype = 'advisory' AND NOT waiter.granted"""
        return self.holder.value(query, self.holder.pid)

    def wait(self):
        return wait_for(self.arrival, "a process at the gate")

    def open(self):
        self.holder.run("SELECT pg_advisory_unlock_all()")


class Paused:
    """A vacuum that stands at a point within a `with` block, and is complete after it."""

    def __init__(self, database, session, point, options="", key=ANY_PROCESS):
        self.session = session
        self.gate = Gate(database, point, key)
        self.running = session.start(statement(session, options))

    def __enter__(self):
        self.pid = wait_for(lambda: self.gate.arrival() or self.running.done(), "the gate")
        assert not self.running.done(), f"it ended before the gate: {self.running.exception()}"
        return self

    def __exit__(self, error, *_):
        self.gate.open()
        if error is None:
            self.notices = self.running.result()
            self.report = proof(self.session, self.notices)


def half_deleted(db, rows=2000):
    db.wide_table(rows, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id % 2 = 0")


# Oracles, none of which involves the engine


def line_pointers(database, table="t"):
    """How many line pointers are unused (0), normal (1), redirects (2) and dead (3)."""
    counts = database.rows(
        """SELECT lp_flags, count(*)
           FROM generate_series(0, pg_relation_size(%s) / 8192 - 1) block,
                heap_page_items(get_raw_page(%s, block))
           GROUP BY 1""",
        table,
        table,
    )
    return {flags: 0 for flags in range(4)} | dict(counts)


def btree_entries(database, index):
    """The heap TIDs in a B-tree."""
    rows = (
        database.rows(
            """SELECT unnest(coalesce(tids, ARRAY[htid]))::text
           FROM bt_multi_page_stats(%s, 1, -1) page, bt_page_items(%s, page.blkno) item
           WHERE page.type IN ('l', 'r') AND page.btpo_level = 0
             AND (page.btpo_next = 0 OR item.itemoffset > 1)""",
            index,
            index,
        )
        if database.value("SELECT pg_relation_size(%s) > 8192", index)
        else []
    )
    return sorted(tid for (tid,) in rows)


def btrees(database, table):
    rows = database.rows(
        """SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class c ON c.oid = indexrelid
           WHERE indrelid = %s::regclass AND relam = 403 AND indisvalid ORDER BY 1""",
        table,
    )
    return [name for (name,) in rows]


def assert_sound(database, table="t"):
    """amcheck and pg_visibility find nothing, and no index entry outlives its line pointer."""
    assert database.rows("SELECT * FROM verify_heapam(%s, check_toast => true)", table) == []
    assert database.rows("SELECT * FROM pg_check_visible(%s)", table) == []
    assert database.rows("SELECT * FROM pg_check_frozen(%s)", table) == []
    assert not database.value(
        "SELECT bool_or(all_visible AND NOT pd_all_visible) FROM pg_visibility(%s)", table
    )
    roots = database.rows(
        """SELECT format('(%%s,%%s)', block, lp)
           FROM generate_series(0, pg_relation_size(%s) / 8192 - 1) block,
                heap_page_items(get_raw_page(%s, block))
           WHERE lp_flags > 1 OR t_infomask2 & 32768 = 0""",
        table,
        table,
    )
    for index in btrees(database, table):
        database.rows("SELECT bt_index_check(%s::regclass, true)", index)
        assert set(btree_entries(database, index)) <= {tid for (tid,) in roots}


def count_by(session, method, query="SELECT count(*) FROM t WHERE id > 0"):
    """Run a query with one kind of scan: seqscan, indexscan, indexonlyscan or bitmapscan."""
    allowed = {method, "indexscan"} if method == "indexonlyscan" else {method}
    kinds = ("seqscan", "indexscan", "indexonlyscan", "bitmapscan")
    session.run(*(f"SET enable_{kind} = {kind in allowed}" for kind in kinds))
    result = session.value(query)
    session.run(*(f"RESET enable_{kind}" for kind in kinds))
    return result


def assert_scans_agree(database, expected):
    for method in ("seqscan", "indexscan", "indexonlyscan", "bitmapscan"):
        assert count_by(database.session, method) == expected, method
