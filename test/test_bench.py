"""The benchmarks refuse a run that left work undone, and their arithmetic is right."""

from dataclasses import replace

import pytest

from bench import cpu, outcome, profile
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
