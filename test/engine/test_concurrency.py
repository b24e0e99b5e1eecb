"""Vacuums beside writers, cancelled and crashed, with a standby that lacks the extension."""

import collections
import contextlib
import random
import threading

import psycopg
import pytest
from engine.kit import ENGINE_SETTINGS, Database, assert_sound, count_by, vacuum

WRITERS = 3
KEYS = 1500  # of each writer
ROUNDS = 10
CHECKSUM = "SELECT (count(*), sum(id::int8 * (v + 1)))::text FROM t WHERE id >= 0"


class Writer(threading.Thread):
    """Changes its own keys, and keeps a model of what it committed.

    Stock's wal_consistency_checking raises a false alarm over a row that keeps a combo command ID,
    is frozen, and is then locked: replay of the lock clears the flag, and the primary does not. So
    a writer either locks rows, or rolls back changes to its own new rows, which leaves such IDs.
    """

    def __init__(self, db, number, model):
        super().__init__(daemon=True)
        self.session = db.connect(
            f"SET synchronous_commit = {number > 0}", "SET enable_seqscan = off"
        )
        self.random = random.Random(number)
        self.base, self.model = number * KEYS, model
        self.locks_rows = number > 0
        self.stopping = threading.Event()
        self.error = None

    def some_keys(self):
        first = self.base + self.random.randrange(KEYS - 60)
        return range(first, first + self.random.randint(1, 60))

    def change(self, rows, keys):
        where = f"WHERE id BETWEEN {keys[0]} AND {keys[-1]}"
        kinds = ["hot", "hot", "indexed", "delete", "insert", "insert"] + ["lock"] * self.locks_rows
        kind = self.random.choice(kinds)
        if kind == "insert":
            self.session.run(
                f"""INSERT INTO t SELECT g, 0, '{{0}}', repeat('x', 100)
                    FROM generate_series({keys[0]}, {keys[-1]}) g ON CONFLICT DO NOTHING"""
            )
            return dict.fromkeys(keys, 0) | rows
        if kind == "delete":
            self.session.run(f"DELETE FROM t {where}")
            return {key: value for key, value in rows.items() if key not in keys}
        if kind == "lock":
            seen = self.session.rows(f"SELECT id, v FROM t {where} ORDER BY id FOR SHARE")
            assert seen == [(key, rows[key]) for key in keys if key in rows]
            return rows
        tags = ", tags = ARRAY[v]" if kind == "indexed" else ""
        self.session.run(f"UPDATE t SET v = v + 1{tags} {where}")
        return rows | {key: rows[key] + 1 for key in keys if key in rows}

    def transaction(self):
        ending = self.random.choice(["COMMIT", "COMMIT", "ROLLBACK TO s; COMMIT", "ROLLBACK"])
        keys, later_keys = self.some_keys(), self.some_keys()
        while self.locks_rows and "TO s" in ending and set(keys) & set(later_keys):
            later_keys = self.some_keys()

        self.session.run("BEGIN")
        rows = self.change(self.model, keys)
        self.session.run("SAVEPOINT s")
        changed = self.change(rows, later_keys)
        self.session.run(ending)
        self.model = {"COMMIT": changed, "ROLLBACK": self.model}.get(ending, rows)

    def run(self):
        try:
            while not self.stopping.is_set():
                self.transaction()
        except Exception as error:
            self.error = error


@contextlib.contextmanager
def writing(db, models):
    writers = [Writer(db, number, model) for number, model in enumerate(models)]
    for writer in writers:
        writer.start()
    try:
        yield
    finally:
        for writer in writers:
            writer.stopping.set()
            writer.join()
    assert [writer.error for writer in writers] == [None] * WRITERS
    models[:] = [writer.model for writer in writers]


def random_vacuum(db, chance, totals):
    options = chance.choice(["", "", "FREEZE", "INDEX_CLEANUP OFF", "BUFFER_USAGE_LIMIT '128kB'"])
    settings = {
        "write_once": chance.random() < 0.8,
        "vacuum_freeze_min_age": chance.choice([0, 50]),
    }
    with db.engine(chance.randint(0, 3), **settings) as session:
        session.run(f"SET statement_timeout = {chance.choice([0, 0, chance.randint(10, 60)])}")
        with contextlib.suppress(psycopg.errors.QueryCanceled):
            totals.update(vacuum(session, f"TRUNCATE OFF, {options}".rstrip(", ")))


def assert_matches(db, models):
    expected = sorted((key, value) for model in models for key, value in model.items())
    assert db.rows("SELECT id, v FROM t ORDER BY id + 0") == expected
    checksum = count_by(db.session, "seqscan", CHECKSUM)
    for method in ("indexscan", "bitmapscan"):
        assert count_by(db.session, method, CHECKSUM) == checksum
    assert count_by(db.session, "indexonlyscan", "SELECT count(id) FROM t WHERE id >= 0") == len(
        expected
    )
    tagged = "SELECT count(*) FROM t WHERE tags @> '{0}'"
    assert count_by(db.session, "bitmapscan", tagged) == count_by(db.session, "seqscan", tagged)


@pytest.mark.parametrize("checksums", [False, True])
def test_vacuums_beside_writers(new_cluster, checksums):
    settings = ENGINE_SETTINGS | {"wal_consistency_checking": "heap2", "wal_keep_size": "1GB"}
    cluster = new_cluster(settings, checksums=checksums)
    db = Database.prepared(cluster)
    db.run(
        "CREATE TABLE t (id int PRIMARY KEY, v int, tags int[], pad text) WITH (fillfactor = 80)"
    )
    db.run("CREATE INDEX ON t USING gin (tags)")
    db.run(
        f"""INSERT INTO t SELECT g, 0, '{{0}}', repeat('x', 100)
            FROM generate_series(0, {WRITERS * KEYS - 1}) g"""
    )
    standby = new_cluster.standby(cluster, {"wal_retrieve_retry_interval": "10ms"})
    models = [dict.fromkeys(range(n * KEYS, (n + 1) * KEYS), 0) for n in range(WRITERS)]
    chance, totals = random.Random(int(checksums)), collections.Counter()

    for _ in range(3):
        with writing(db, models):
            for _ in range(ROUNDS):
                random_vacuum(db, chance, totals)
                if chance.random() < 0.2:
                    db.run("CHECKPOINT")
        standby.wait_for_replay(cluster)  # This also flushes the asynchronous commits.
        db.engine(2).start("VACUUM (FREEZE) t")
        cluster.restart("immediate")

        db = Database(cluster)
        assert_matches(db, models)
        assert_sound(db)
        standby.wait_for_replay(cluster)
        assert_matches(Database(standby), models)

    assert min(totals["deferred"], totals["workers_finished"], totals["frozen"]) > 0
