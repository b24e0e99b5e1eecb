"""The sums of work and the history: what they count, and that they outlast a restart."""

import os
import signal

import pytest
from psycopg.rows import namedtuple_row
from scheduler.kit import Scheduled

from harness.session import wait_for

FILES = ("pg_upkeep_work.stat", "pg_upkeep_history.stat")


def work(db):
    with db.session.connection.cursor(row_factory=namedtuple_row) as cursor:
        return {row.source: row for row in cursor.execute("TABLE upkeep.work")}


def run_one_job(db):
    db.bloated()
    db.start(include="t")
    job = db.done()
    db.configure(**{"pg_upkeep.scheduler": "off"})
    return job


def test_work_is_counted_by_its_source(db):
    job = run_one_job(db)
    db.bloated("by_hand", percent=30)
    before = work(db)
    db.run("CHECKPOINT", "SET pg_upkeep.max_wal_rate = '400kB'", "VACUUM (FREEZE) by_hand")
    db.run("RESET ALL", "VACUUM pg_am")
    after = work(db)

    assert after["job"] == before["job"]
    assert (after["job"].tables, after["job"].rows_removed) == (1, 500)
    assert after["job"].pages_scanned == job.pages_scanned and after["job"].stock_runs == 1
    assert after["job"].wal_bytes > job.wal_bytes > 0

    def added(column):
        return getattr(after["statement"], column) - getattr(before["statement"], column)

    assert (added("tables"), added("stock_runs")) == (1, 1)
    assert (added("rows_removed"), added("rows_frozen")) == (300, 700)
    assert added("pages_dirtied") >= added("pages_scanned") > 30
    assert added("total_time") > added("paused_time") > 0


def test_both_outlast_a_restart_but_not_a_crash(db):
    job = run_one_job(db)
    before = work(db)
    db.cluster.restart()
    db = Scheduled(db.cluster)
    assert work(db) == before and db.view("history") == [job]
    assert not any((db.cluster.data / "pg_stat" / name).exists() for name in FILES)

    db.cluster.expects_crash = True
    os.kill(db.session.pid, signal.SIGKILL)
    wait_for(lambda: "reinitializing" in db.cluster.log(), "the crash")
    db.cluster.wait_until_ready()
    db = Scheduled(db.cluster)
    assert work(db)["job"].tables == 0 and db.view("history") == []
    assert work(db)["job"].stats_since > before["job"].stats_since


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda data: b"", "it is damaged"),
        (lambda data: data[:-1], "it is damaged"),
        (lambda data: data[:30] + bytes([data[30] ^ 1]) + data[31:], "it is damaged"),
        (lambda data: data[:4] + bytes(4) + data[8:], "another release wrote it"),
    ],
)
def test_a_bad_file_is_ignored(db, damage, complaint):
    run_one_job(db)
    db.cluster.stop()
    for name in FILES:
        file = db.cluster.data / "pg_stat" / name
        file.write_bytes(damage(file.read_bytes()))
    db = Scheduled(db.cluster.start())
    assert db.cluster.log().count(complaint) == len(FILES)
    assert work(db)["job"].tables == 0 and db.view("history") == []
