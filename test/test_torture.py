"""A short run of `make torture`, and proof that its faults bite and its oracles can fail."""

import re
import shutil
import signal
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from random import Random

import psycopg
import pytest

from harness.installation import scratch_directory
from tools import results
from tools.torture import __main__ as command
from tools.torture.disk import Disk
from tools.torture.failsafe import check_firing
from tools.torture.logs import check_log, check_sanitizer_reports
from tools.torture.model import History, Violation
from tools.torture.node import kill_all
from tools.torture.oracles import check_rows, check_structure, check_tables
from tools.torture.record import Record
from tools.torture.report import CRASHES_OF_A_LONG_RUN, DUE
from tools.torture.schema import Index, Table
from tools.torture.template import make_template
from tools.torture.trial import Outcome, Plan, Trial, run_trial
from tools.torture.vacuums import Vacuums

# It has checksums, WAL checking, a vacuum in several rounds, and each kind of crash within three.
SEED = 45


@pytest.fixture(scope="session")
def template(installation):
    directory = scratch_directory()
    yield make_template(installation, directory)
    shutil.rmtree(directory)


@pytest.fixture
def results_file(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "DIRECTORY", tmp_path.resolve())
    return tmp_path / "torture.json"


def test_short_run(installation, template, results_file, monkeypatch, capsys):
    monkeypatch.setattr(command, "make_template", lambda *_: template)
    arguments = f"--seed {SEED} --vacuums 36 --crashes 3 --pg-config {installation.pg_config}"
    status = command.main([*arguments.split(), "--results", str(results_file)])
    output = capsys.readouterr().out
    assert status == 0, output

    counts = {
        item: int(n.replace(",", "")) for n, item in re.findall(r"(?m)^ +([\d,]+)  (.*)", output)
    }
    assert counts["engine, by statement"] >= 36 and counts["crashes"] >= 3
    for item in (
        "engine, by statement, with workers",
        "engine, by statement, that deferred pages",
        "engine, by scheduler",
        "stock, by autovacuum",
        "early passes",
        "XID wraparounds",
        "multixact wraparounds",
        *(f"model, by {scan}scan" for scan in ("seq", "index", "indexonly", "bitmap")),
        "standby, with wal_consistency_checking",
        "logical subscriber",
        "point-in-time restore",
        "for XIDs, at the start of a vacuum",
        "for XIDs, in the middle of a vacuum",
        "for multixacts, at the start of a vacuum",
        "for multixacts, in the middle of a vacuum",
        "vacuumed through the parent",
        "DETACH under a vacuum",
        "ATTACH under a vacuum",
        "rows moved from one to another",
        "standby, kill -9 while streaming",
        "standby, power cut while streaming",
        "promoted without the library, and checked",
        "old primary rewound",
    ):
        assert counts[item] > 0, item
    for fault in (
        "aimed splits",
        "cancel",
        "terminated worker",
        "kill -9",
        "power cut",
        "full data disk",
        "full WAL disk",
        "failover",
    ):
        assert re.search(rf"(?m)^  {fault} [ 0]*[1-9]", output), fault
    for crash in ("kill -9", "power cut"):
        assert any(item.startswith(f"primary, beside the prefetcher, {crash}") for item in counts)

    result = results.read("torture")
    assert result["passed"] and result["sources"] == results.fingerprint()
    assert result["servers"] == [results.describe(installation)]
    assert result["figures"]["tally"]["trials: crashes"] == counts["crashes"]


def test_results_add_up_only_for_the_same_sources(installation, results_file, monkeypatch, capsys):
    def add(seed, failure=None):
        tally = Counter({"vacuums: engine, by statement": 600})
        command.add_to_file("torture", Outcome(installation, Plan(seed, 1, 1), tally, failure), 2)
        return results.read("torture")

    assert add(1)["passed"] and not add(2, "rows are missing")["passed"]
    result = add(3)
    assert not result["passed"] and result["figures"]["seconds"] == 6
    assert "Failed seeds: [2]. The 3 trials had 1,800 vacuums" in result["summary"]
    for typed in ("torture", "torture.json", str(results_file)):
        assert command.parse_arguments(["--results", typed]).results == "torture"

    explaining = ["--results", "torture", "--false-alarm"]
    with pytest.raises(SystemExit, match="seed 1 is not among the failed"):
        command.main([*explaining, "1: no cause"])
    command.main([*explaining, " 2 : stock does it too."])
    result = add(4)
    assert result["passed"] and "No check failed" not in result["summary"]
    assert result["summary"].endswith("Seed 2 was a false alarm: stock does it too.")
    assert not add(5, "a multixact is lost")["passed"]
    command.main(["--results", "torture", "--server-bug", "5: stock loses it too"])
    result = add(6)
    assert result["passed"] and "Seed 2 was a false alarm" in result["summary"]
    assert "Seed 5 met a bug of PostgreSQL: stock loses it too." in result["summary"]

    monkeypatch.setitem(results.AT_START, "sources", "edited")
    for typed, complaint in (("torture", "these are edited"), ("/other/t.json", "is not in")):
        with pytest.raises(SystemExit):
            command.main(["--results", typed])
        assert complaint in capsys.readouterr().err
    assert results.read("torture") == result


def test_long_run_fails_if_something_never_happened():
    run = Record(tally=Counter(DUE))
    run.tally["failover: old primary rewound"] = 0
    assert run.complaint() is None
    run.tally["trials: crashes"] = CRASHES_OF_A_LONG_RUN
    assert run.complaint() == "These never happened: failover: old primary rewound"
    run.tally["failover: old primary rewound"] = 1
    assert run.complaint() is None


def test_a_trial_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setattr(command, "HUNG_SECONDS_PER_ROUND", 0)
    monkeypatch.setattr(command, "run_trial", lambda *_: signal.pause())
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        running = pool.submit(command.run_unless_hung, None, Plan(SEED, 1, 1))
        with pytest.raises(TimeoutError, match="the trial hangs"):
            running.result()


def test_a_missing_relation_is_explained_only_if_it_is_a_retired_index(new_cluster):
    cluster = new_cluster.empty()
    line = "[1] {} XX000 ERROR:  could not open relation with OID 17395\n"
    cluster.log_file.write_text(line.format("client backend"))
    check_log(cluster, {17395})
    with pytest.raises(Violation):
        check_log(cluster, {1739})
    cluster.log_file.write_text(line.format("pg_upkeep job"))
    with pytest.raises(Violation):
        check_log(cluster, {17395})
    cluster.log_file.unlink()


def test_a_sanitizers_report_fails_the_trial(tmp_path, monkeypatch):
    monkeypatch.setenv("UPKEEP_SANITIZER_REPORTS", str(tmp_path))
    check_sanitizer_reports()
    (tmp_path / "report.1").touch()
    with pytest.raises(Violation, match=r"report\.1"):
        check_sanitizer_reports()


def test_failure_names_its_seed_and_keeps_the_logs(template, monkeypatch, capsys):
    def lose_rows(trial, number):
        vacuums = Vacuums(trial.primary, Random(0), Counter())
        vacuums.start(trial.model.tables[0], SKIP_LOCKED=False, vacuum_failsafe_age=0)
        vacuums.finish()
        with pytest.raises(Violation, match="the failsafe has not fired"):
            check_firing(vacuums, "t0", at_start=True)
        by_stock = {"SKIP_LOCKED": False, "pg_upkeep.enabled": "off"}
        vacuums.start(trial.model.partitioned_table, **by_stock)
        with pytest.raises(Violation, match="the engine has not vacuumed all of t3"):
            vacuums.finish()

        trial.subscriber.check(trial.model)
        trial.subscriber.session.run("DELETE FROM t1 WHERE id = 5")
        with pytest.raises(Violation, match="1 rows missing"):
            trial.subscriber.check(trial.model)
        trial.session.run("DELETE FROM t0 WHERE id = 7")
        with pytest.raises(Violation, match="1 rows missing"):
            trial.standby.check(trial.session, trial.model)
        return True

    monkeypatch.setattr(Trial, "play_round", lose_rows)
    command.announce(run_trial(template, Plan(SEED, 1, 1)), None)
    output = capsys.readouterr().out
    evidence = Path(re.search(r"directories are in (.*)", output)[1])
    log = (evidence / "primary.log").read_text()
    shutil.rmtree(evidence)
    assert "1 rows missing [(7, 0, 7)]" in output and f"--seed {SEED} " in output
    assert "ready to accept connections" in log


def test_power_cut_loses_just_what_was_not_flushed(template, new_cluster):
    cluster = new_cluster.empty().copy_from(template.data).configure({"fsync": "on"})
    cluster.expects_crash = True
    disk = Disk(cluster, template.disk_library)
    session = cluster.start().connect()
    session.run("CREATE TABLE t AS SELECT 'flushed' AS fate")
    cluster.reload({"fsync": "off"})
    cluster.connect().run("INSERT INTO t VALUES ('only written')")

    kill_all(cluster.postmaster)
    cluster.postmaster.wait()
    assert disk.lose_power(Random(0), odds=(0, 1, 0))["lost"] > 0
    cluster.restart()
    session = cluster.connect()
    assert session.rows("TABLE t") == [("flushed",)]

    disk.fill("base")
    with pytest.raises(psycopg.errors.DiskFull):
        session.run("INSERT INTO t SELECT 'too much' FROM generate_series(1, 1000)")


def hiding(index, *statements):
    """Statements of which an index does not hear."""
    where = f"WHERE indexrelid = '{index}'::regclass"
    flag = f"UPDATE pg_index SET indisready = %s, indisvalid = %s {where}"
    return (flag % (False, False), *statements, flag % (True, True))


def raising(column):
    return (
        f"UPDATE pg_class SET {column} = ({column}::text::int8 + 50)::text::xid WHERE relname = 't'"
    )


DAMAGES = {
    "seqscan differs": ["UPDATE t SET v = 1 WHERE id = 3"],
    "bitmapscan differs": hiding("t_gist_1", "UPDATE t SET k = 0", "UPDATE t SET k = 3"),
    "lacks matching index tuple": hiding("t_pkey", "UPDATE t SET k = 0", "UPDATE t SET k = 3"),
    "no B-tree entry for a freed item": hiding("t_pkey", "DELETE FROM t WHERE id < 5", "VACUUM t"),
    "amcheck, heap": [raising("relfrozenxid")],
    "no table before datfrozenxid": [
        "UPDATE pg_class SET relminmxid = '4000000000' WHERE relname = 't'"
    ],
}


def test_oracles_notice_damage(template, new_cluster):
    cluster = new_cluster.empty().copy_from(template.data).start()
    table = Table("t", 0, "''", 100, True, True, (Index("t", "gist", 1),))
    rows = [(key, 0, 3) for key in range(100)]

    def damaged(*statements):
        session = cluster.connect()
        session.run("DROP TABLE IF EXISTS t", *table.definition())
        session.run("INSERT INTO t SELECT generate_series(0, 99), 0, 3", *statements)
        return session

    def check(session):
        session.run("BEGIN")
        try:
            check_tables(session, None, [])
            check_structure(session, "t")
            check_rows(session, table, rows)
        finally:
            session.run("ROLLBACK")

    check(damaged())
    for complaint, statements in DAMAGES.items():
        with pytest.raises((Violation, psycopg.errors.DataCorrupted), match=complaint):
            check(damaged(*statements))

    # amcheck looks at no xmax that is only a lock.
    locked = damaged("VACUUM FREEZE t", "SELECT FROM t FOR SHARE", raising("relfrozenxid"))
    with pytest.raises(Violation, match="no ID before relfrozenxid"):
        check(locked)

    session = damaged("VACUUM FREEZE t", "CHECKPOINT")
    stale_map = cluster.data / session.value("SELECT pg_relation_filepath('t') || '_vm'")
    all_frozen = stale_map.read_bytes()
    session.run("UPDATE t SET v = 0")
    cluster.stop()
    stale_map.write_bytes(all_frozen)
    session = cluster.start().connect()
    with pytest.raises(Violation, match="pg_visibility"):
        check(session)

    with pytest.raises(Violation, match="XX001 ERROR"):
        check_log(cluster)


def test_model_allows_only_asynchronous_commits_to_be_lost():
    history = History([])
    history.states |= {1: {}, 2: {}, 4: {}}
    history.durable, history.committed = 2, 4
    for impossible in (1, 3):
        with pytest.raises(Violation):
            history.recover(impossible)
    assert history.recover(2) == 1


def test_model_allows_a_failover_to_lose_only_what_the_standby_had_not_replayed():
    history = History([])
    history.states |= {1: {}, 2: {}, 3: {}}
    history.durable, history.committed = 1, 2
    floor = history.floor()
    history.durable, history.committed, history.prepared = 3, 3, 4
    history.fail_over(floor)
    assert history.prepared is None
    with pytest.raises(Violation):
        history.recover(1)
    assert history.recover(2) == 1

    history.prepared = 5
    history.fail_over(history.floor())
    assert history.prepared == 5
