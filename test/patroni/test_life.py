"""pg_upkeep's life in a cluster under Patroni, by the steps of docs/patroni.md: `make patroni`."""

import os
import re
import signal

import pytest
from engine.kit import Gate, assert_scans_agree, assert_sound
from scheduler.kit import FLUSH, Scheduled

from harness.installation import Installation, conda_prefix, exclusively
from harness.libraries import probe_library
from harness.patroni import Patroni
from harness.session import wait_for

ROWS = 10_000
LATE_BLOCK = 300  # Of about 385 in the table. No other table has it.
TROUBLE = re.compile(r"TRAP:|PANIC:|terminated by signal|was not closed|leak|pg_upkeep: error")
OUR_PROCESSES = "SELECT backend_type FROM pg_stat_activity WHERE backend_type LIKE 'pg_upkeep%'"


class Shop:
    """The cluster, and the rows that its table must have."""

    def __init__(self, patroni, owns_files):
        self.patroni, self.server, self.owns_files = patroni, patroni.installation, owns_files
        self.probe = probe_library(self.server)
        self.fetch = f"cp {patroni.archive}/%f %p"
        self.ids = set(range(1, ROWS + 1))

    def ctl(self, command, *arguments):
        print(f"$ patronictl {command}", *arguments)
        print(self.patroni.ctl(command, *arguments))

    def leader(self):
        return Scheduled(self.patroni.wait_until_settled())

    def replicas(self, leader):
        return [
            each for each in self.patroni.members if each.patroni and each is not leader.cluster
        ]

    def catch_up(self, leader):
        for replica in self.replicas(leader):
            replica.wait_for_replay(leader.cluster)

    def delete(self, leader, remainder):
        """A fifth of the rows that it began with, from every page. That makes the table due."""
        leader.run(f"DELETE FROM t WHERE id % 5 = {remainder}", FLUSH)
        self.ids = {each for each in self.ids if each % 5 != remainder}

    def restart(self, *roles):
        self.patroni.wait_for_pending_restarts()
        self.ctl("list")
        for role in roles:
            self.ctl("restart", "--role", role, "--force")
            self.patroni.wait_until_settled()

    def check_rows(self, leader):
        self.catch_up(leader)
        for db in map(Scheduled, self.patroni.members):
            assert [each for (each,) in db.rows("SELECT id FROM t ORDER BY id")] == sorted(self.ids)
            assert_scans_agree(db, len(self.ids))
            assert_sound(db)

    def check_schedulers(self, leader):
        leader.wait("status", state="running")
        assert leader.launcher()
        for db in map(Scheduled, self.replicas(leader)):
            db.idle("in recovery")
            show(db, "SELECT state, reason FROM upkeep.scheduler_status")
            assert db.rows(OUR_PROCESSES) == []
            db.session.wait_for("SELECT pid FROM upkeep.prefetch")


def show(db, query):
    """With -s, the test prints what the manual shows."""
    print(f"{db.cluster.name}=# {query};", db.cluster.run("psql", "-Xc", query).stdout, sep="\n")


def start_without_it(shop):
    archive = shop.patroni.archive
    parameters = {
        "shared_preload_libraries": str(shop.probe),
        "archive_mode": "on",
        "archive_command": f"cp %p {archive}/%f.new && mv {archive}/%f.new {archive}/%f",
        "autovacuum_naptime": "1d",
        "fsync": "off",
        "shared_buffers": "32MB",
    }
    shop.patroni.start(["one", "two", "three"], parameters, shop.fetch)
    Scheduled.prepared(shop.leader().cluster).table(rows=ROWS)


def roll_out(shop):
    if shop.owns_files:
        shop.server.make("install")
    program, fetch = shop.server.bindir / "pg_upkeep", shop.fetch.replace("%", "%%")
    shop.ctl(
        "edit-config",
        "--force",
        f"--pg=shared_preload_libraries={shop.probe},pg_upkeep",
        "--pg=max_worker_processes=12",
        "--pg=pg_upkeep.scheduler=all",
        "--pg=pg_upkeep.scheduler_naptime=200ms",
        "--pg=pg_upkeep.prefetch=on",
        f'--set=postgresql.recovery_conf.restore_command={program} restore-wal -v %f %p "{fetch}"',
    )
    shop.restart("replica", "primary")
    leader = shop.leader()
    assert leader.cluster.name == "one"
    leader.run("CREATE EXTENSION pg_upkeep")
    shop.catch_up(leader)
    shop.check_schedulers(leader)


def hold_job(leader, gate):
    """Only the engine stops at a gate, and here it must be a job's."""
    gate.wait()
    assert leader.view("jobs", "t")
    return leader.value("SELECT phase FROM pg_stat_progress_vacuum WHERE relid = 't'::regclass")


def finish_job(shop, since):
    """The new leader has not counted the deletions, yet must go on where the old one stopped."""
    leader = shop.leader()
    shop.ctl("list")

    def new_jobs():
        jobs = leader.view("history", "t", outcome="done", vacuumed=True)
        return [job for job in jobs if job.started_at > since]

    job = wait_for(new_jobs, "the new leader to vacuum the table")[0]
    assert job.reason == "visibility map" and job.pages_scanned > 0
    columns = "table_name, reason, outcome, rows_removed"
    show(leader, f"SELECT {columns} FROM upkeep.scheduler_history WHERE table_name = 't'")
    leader.settle()
    assert leader.value("SELECT bool_and(all_visible) FROM pg_visibility_map('t')")
    shop.check_schedulers(leader)
    return leader


def switch_over(shop, candidate, remainder):
    """The vacuum has cleaned the index, and has most of the table's pages still to clean."""
    old = shop.leader()
    gate = Gate(old, "finished", 100)
    shop.delete(old, remainder)
    assert hold_job(old, gate) == "vacuuming heap"
    since = old.value("SELECT now()")
    shop.ctl("switchover", "--candidate", candidate, "--force")
    leader = finish_job(shop, since)
    assert leader.cluster.name == candidate
    shop.check_rows(leader)


def fail_over(shop):
    """The leader dies having vacuumed the index and committed a row. The others have neither."""
    old = shop.leader()
    scanned, finished = Gate(old, "scanned", LATE_BLOCK), Gate(old, "finished", LATE_BLOCK)
    shop.delete(old, 2)
    assert hold_job(old, scanned) == "scanning heap"
    old.run("SELECT pg_switch_wal()")  # What follows fits in a segment, and so is not archived.
    shop.catch_up(old)
    for (sender,) in old.rows("SELECT pid FROM pg_stat_replication"):
        os.kill(sender, signal.SIGSTOP)
    scanned.open()
    assert hold_job(old, finished) == "vacuuming heap"
    old.run("INSERT INTO t VALUES (0, 0, 'lost')", "CHECKPOINT")
    since = old.value("SELECT now()")
    old.cluster.halt()
    return old.cluster, finish_job(shop, since)


def rewind(shop, old, leader):
    for _ in range(3):
        leader.run("SELECT pg_logical_emit_message(true, 'filler', '')")
        segment = leader.value("SELECT pg_walfile_name(pg_switch_wal() - 1)")
    wait_for((shop.patroni.archive / segment).exists, "the archive")

    before = len(old.log())
    old.start()
    assert shop.leader().cluster is leader.cluster
    log = old.log()[before:]
    print(*(line for line in log.splitlines() if re.search("rewind|pg_upkeep", line)), sep="\n")
    assert "pg_rewind exit code=0" in log and "pg_rewind: rewinding from last common" in log
    assert re.search(rf'pg_upkeep: .*(took|fetched) "{segment}"', log)
    assert f'restored log file "{segment}"' in log
    shop.check_schedulers(leader)
    shop.check_rows(leader)


def remove(shop):
    shop.leader().run("DROP EXTENSION pg_upkeep")
    shop.ctl(
        "edit-config",
        "--force",
        f"--pg=shared_preload_libraries={shop.probe}",
        *(f"--pg=pg_upkeep.{name}=null" for name in ("scheduler", "scheduler_naptime", "prefetch")),
        f"--set=postgresql.recovery_conf.restore_command={shop.fetch}",
    )
    shop.restart("replica", "primary")
    if shop.owns_files:
        shop.server.make("uninstall")

    # Each member must start without the files, and the old leader as a replica.
    shop.ctl("switchover", "--force")
    shop.leader()
    shop.ctl("restart", "--force")
    leader = shop.leader()
    shop.delete(leader, 3)
    assert not [each for each in leader.run("VACUUM (VERBOSE) t") if "pg_upkeep" in each.text]
    shop.check_rows(leader)
    for db in map(Scheduled, shop.patroni.members):
        assert db.rows(OUR_PROCESSES) == []
        settings = db.rows("SELECT name || ' ' || setting FROM pg_file_settings")
        assert not [line for (line,) in settings if re.search(r"pg_upkeep(?!-)", line)]


@pytest.fixture
def shop(request, installation):
    """Unless a server is given, this has one of its own, at first without pg_upkeep's files."""
    with exclusively("patroni"):
        if owns_files := not request.config.getoption("--pg-config"):
            specs = [f"postgresql =={installation.version}"]
            prefix = conda_prefix(f"patroni-{installation.major}", specs)
            installation = Installation(prefix / "bin/pg_config")
            installation.make("all")
            installation.make("uninstall")
        with Patroni(installation) as patroni:
            yield Shop(patroni, owns_files)
            logs = [member.log() for member in patroni.members]
    for log in logs:
        print(log[-6000:])  # pytest shows it if the test failed.
    assert not [line for log in logs for line in log.splitlines() if TROUBLE.search(line)]


@pytest.mark.timeout(1200)
def test_roll_out_switch_over_fail_over_rewind_and_remove(shop):
    start_without_it(shop)
    roll_out(shop)
    switch_over(shop, "two", 0)
    switch_over(shop, "one", 1)  # It has kept the counters of its first turn as the leader.
    rewind(shop, *fail_over(shop))
    remove(shop)
