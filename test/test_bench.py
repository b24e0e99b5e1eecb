"""The benchmarks refuse a run that left work undone, and their arithmetic is right."""

from dataclasses import replace

import pytest

from bench import cpu, outcome, profile
from bench.keepers import Keeper
from bench.steady import ledger, load, side
from bench.steady.ledger import LOAD, MAINTENANCE
from bench.template import Template
from bench.vacuuming import UPKEEP
from harness import workloads
from harness.session import wait_for


def test_index_entry_that_a_vacuum_left_behind_is_noticed(new_cluster):
    session = new_cluster().connect()
    readiness = "UPDATE pg_index SET indisready = {} WHERE indexrelid = 'second'::regclass"
    session.run(
        "CREATE TABLE t AS SELECT g a, -g b FROM generate_series(1, 1000) g",
        "CREATE INDEX ON t (a)",
        "CREATE INDEX second ON t (b, a)",
        "VACUUM t",
    )
    assert outcome.live_rows(session) == 1000

    # A vacuum passes over an index that is not ready.
    session.run("DELETE FROM t WHERE a = 7", readiness.format(False))
    session.run("VACUUM (INDEX_CLEANUP ON) t", readiness.format(True))
    with pytest.raises(RuntimeError, match="999 rows, but its index on b, a has 1000"):
        outcome.live_rows(session)


def test_runs_from_a_kept_template_must_end_as_stock_did(installation, new_cluster, tmp_path):
    workload = workloads.orders(2000)
    with Template(installation, store=tmp_path) as template:
        reference = template.prepare(workload)
    assert reference.outcome.dead_items > 100

    def never(server):
        raise AssertionError("the template was built again")

    with Template(installation, store=tmp_path) as template:
        assert template.prepare(replace(workload, client=never)) == reference
    server = new_cluster.empty().copy_from(template.origin).configure({"fsync": "off"}).start()
    session = UPKEEP.connect(server)
    _, report = UPKEEP.vacuum(server, session, workload)
    outcome.check(session, report, reference.outcome)

    _, idle_report = UPKEEP.vacuum(server, session, workload)
    with pytest.raises(RuntimeError, match="the vacuum ended with"):
        outcome.check(session, idle_report, reference.outcome)

    session.run("SET pg_upkeep.enabled = off")
    with pytest.raises(RuntimeError, match="the wrong code vacuumed"):
        UPKEEP.vacuum(server, session, workload)


def test_cpu_time_includes_processes_that_have_exited(new_cluster):
    cluster = new_cluster()
    before = cpu.of_server(cluster)
    with cluster.connect() as session:
        while (used := cpu.of_process(session.pid)) < 0.2:
            session.run("SELECT count(*) FROM generate_series(1, 100000)")
    wait_for(lambda: cpu.of_process(session.pid) is None, "the process to be reaped")
    assert cpu.of_server(cluster) - before > used - 0.03


def test_estimate_spreads_only_parallel_work_and_stops_at_the_disks_speed():
    phase = profile.Phase()
    phase.add(1, 1, 0, ["IO:WalSync", "Extension:UpkeepNextPhase"])
    phase.add(4, 8, 100, ["", "LWLock:WALWrite"])
    figures = phase.figures()
    assert figures["serial_share"] == 0.2
    assert figures["waits"] == {"CPU": 0.4, "WAL locks": 0.4, "WAL flush": 0.1, "idle": 0.1}
    assert phase.estimate(8, 0.001) == 2
    assert phase.estimate(8, 0.03) == 3


def test_ledger_tells_who_wrote_each_record_of_the_wal(new_cluster):
    session = new_cluster({"wal_keep_size": "1GB"}).connect()
    session.run("CREATE EXTENSION pg_walinspect", *load.Load(0.001).setup(), "VACUUM")
    groups = ledger.groups_by_file(session)

    def written_by(*statements):
        start = session.value("SELECT pg_current_wal_insert_lsn()::text")
        session.run(*statements)
        end = session.value("SELECT pg_current_wal_insert_lsn()::text")
        session.run("SELECT pg_switch_wal()")
        return ledger.read(session, groups, start, end)

    appends = written_by(*["CALL change_events(0)"] * 50)
    assert ledger.total(appends, writer=LOAD, group="events") > 50 * 20 * 90
    assert ledger.total(appends, writer=MAINTENANCE, group="events") == 0

    # The images for hints are the load's if it sets them, and otherwise maintenance's.
    hints = {"group": "orders", "record": "XLOG/FPI_FOR_HINT"}
    by_load = written_by("CALL change_orders(0)", "CHECKPOINT", "CALL change_orders(0)")
    by_analysis = written_by("CHECKPOINT", "ANALYZE orders")
    assert ledger.total(by_load, writer=LOAD, **hints) == ledger.total(by_load, **hints) > 0
    assert ledger.total(by_analysis, writer=MAINTENANCE, **hints) > 0
    assert ledger.total(by_analysis, writer=LOAD) == 0

    pages = session.value("SELECT pg_relation_size('events') / 8192")
    freezing = written_by("CHECKPOINT", "VACUUM (FREEZE) events")
    assert ledger.total(freezing, writer=MAINTENANCE, group="events", is_image=True) > pages * 7000
    assert ledger.total(freezing, writer=LOAD) == 0


def test_steady_side_counts_the_closing_vacuum_and_checks_the_rows(installation, monkeypatch):
    scale, check = 0.02, load.Load.check

    def check_also_a_loss(self, session, transactions):
        check(self, session, transactions)
        for kind in load.RATES:
            with pytest.raises(RuntimeError, match="there are"):
                check(self, session, [*transactions, load.Transaction(kind, 0, 0)])

    monkeypatch.setattr(load.Load, "rate", 200)
    monkeypatch.setattr(load.Load, "check", check_also_a_loss)
    with Template(installation) as template:
        side.prepare(template, scale)
        results = side.run_side(template, Keeper({"autovacuum": "off"}), scale, seconds=2)

    # Nobody was in charge, so nearly all maintenance was the closing vacuum's.
    figures, series = results["figures"], results["series"]
    assert 0 < figures["freezing_wal_mb"] < figures["closing_wal_mb"]
    assert series["freezing_wal_mb"][-2:] == [0, figures["freezing_wal_mb"]]
    assert figures["maintenance_wal_mb"] + figures["load_wal_mb"] <= figures["cluster_wal_mb"]
    assert 0 < figures["maintenance_page_writes"] < figures["cluster_page_writes"]
    assert figures["autovacuum_page_visits"] == 0 and figures["xids_millions"] > 0
