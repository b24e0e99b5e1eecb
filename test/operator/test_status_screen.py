"""The verdict stays in sight on a terminal of 80 by 24, and in the alerts."""

import json
import re
import shutil
import subprocess

import pytest
from diagnosis import create_wide, delete_most
from terminal import CLEAR, ROWS, rows_of, run_on_terminal

from harness.installation import CHECKOUT

ANY_RELEASE_WILL_DO = True


@pytest.fixture(scope="session")
def crowded(new_lasting_site):
    """Its report is far longer than a screen. Copies of a row cost less than 100 databases."""
    site = new_lasting_site()
    site.create_tables(5)
    for number in range(8):
        create_wide(site, f"t{number}", f"autovacuum_enabled = {number % 2}")
        delete_most(site, f"t{number}")
    site.sql(
        "INSERT INTO pg_database SELECT (jsonb_populate_record(d, jsonb_build_object("
        "'oid', 900000 + n, 'datname', 'tenant' || n, 'datallowconn', false))).*"
        " FROM pg_database d, generate_series(1, 100) n WHERE datname = 'postgres'"
    )
    return site


def test_a_report_that_scrolls_ends_with_its_verdict(crowded):
    rows = rows_of(run_on_terminal(crowded))
    assert len(rows) > ROWS and sum("tenant" in row for row in rows) <= 5
    visible = "\n".join(rows[-ROWS:])
    assert "Needs attention" in visible and crowded.status()["findings"][0]["command"] in visible
    assert crowded.run("status", "--sample=0", code=2).stdout.count("Needs attention") == 1


def test_a_watched_report_never_scrolls(crowded):
    rows = rows_of(run_on_terminal(crowded, "--watch=10ms", "--top=100").split(CLEAR)[1])
    assert len(rows) <= ROWS and rows[0].startswith("Needs attention")
    assert crowded.status()["findings"][0]["command"] in "\n".join(rows)
    assert "does not fit" in rows[-2]


def check_alerts(directory, series, firing_at):
    """The series have a sample every 5 minutes. An alert is a name, an instance and labels."""
    if shutil.which("promtool") is None:
        pytest.skip("promtool is not installed")
    alert = (
        'ALERTS{{alertname="Postgres{}", instance="{}", alertstate="firing", severity="warning"{}}}'
    )
    test = {
        "interval": "5m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [
            {
                "expr": "ALERTS",
                "eval_time": time,
                "exp_samples": [{"labels": alert.format(*each, ""), "value": 1} for each in firing],
            }
            for time, firing in firing_at.items()
        ],
    }
    rules = str(CHECKOUT / "examples" / "alerts.yml")
    file = directory / "test.yml"
    file.write_text(
        json.dumps({"rule_files": [rules], "evaluation_interval": "5m", "tests": [test]})
    )
    subprocess.run(["promtool", "test", "rules", file], check=True)


def test_the_alerts_for_a_silent_or_stale_server_last(tmp_path):
    series = {
        'pg_upkeep_healthy{instance="well"}': "1x600",
        'pg_upkeep_report_timestamp_seconds{instance="well"}': "0+300x600",
        'pg_upkeep_healthy{instance="gone"}': "1x10 stale",
        'pg_upkeep_healthy{instance="stale"}': "1x600",
        'pg_upkeep_report_timestamp_seconds{instance="stale"}': "0+300x10 3000x590",
    }
    firing = [("UpkeepSilent", "gone"), ("UpkeepStale", "stale")]
    check_alerts(tmp_path, series, {"30m": [], "90m": firing, "48h": firing})


def test_the_alert_about_a_cluster(tmp_path):
    series = {
        'pg_upkeep_healthy{instance="all"}': "1x20",
        'pg_upkeep_cluster_finding{instance="all", node="a", code="node_unhealthy"}': "1x20",
        'pg_upkeep_cluster_finding{instance="all", node="b", code="split_brain"}': "1x20",
    }
    firing = [("ClusterFinding", "all", ', node="b", code="split_brain"')]
    check_alerts(tmp_path, series, {"20m": firing})


def test_the_alerts_about_the_extension(tmp_path):
    series = {
        'pg_upkeep_healthy{instance="well"}': "1x200",
        'pg_upkeep_scheduler_pace_ratio{instance="well"}': "0.05x200",
        'pg_upkeep_scheduler_longest_wait_seconds{instance="well"}': "60x200",
        'pg_upkeep_early_passes_state{instance="well", state="paused"}': "1x200",
        'pg_upkeep_early_passes_failures_total{instance="well"}': "0x50 1x150",
        'pg_upkeep_scheduler_longest_wait_seconds{instance="late"}': "90000x200",
        'pg_upkeep_scheduler_tables_failing{instance="failing"}': "1x200",
        'pg_upkeep_scheduler_pace_ratio{instance="slow"}': "0.05x200",
        'pg_upkeep_scheduler_longest_wait_seconds{instance="slow"}': "20000x200",
        'pg_upkeep_work_seconds_total{instance="paused", source="job"}': "0+300x200",
        'pg_upkeep_work_paused_seconds_total{instance="paused", source="job"}': "0+290x200",
        'pg_upkeep_scheduler_longest_wait_seconds{instance="paused"}': "20000x200",
        'pg_upkeep_early_passes_state{instance="held", state="held back"}': "1x200",
        'pg_upkeep_early_passes_failures_total{instance="broken"}': "0+1x200",
    }
    firing = [
        ("SchedulerBacklog", "late"),
        ("SchedulerFailing", "failing"),
        ("SchedulerSlow", "slow"),
        ("SchedulerSlow", "paused"),
        ("EarlyPassesHeldBack", "held", ', state="held back"'),
        ("EarlyPassesFailing", "broken"),
    ]
    check_alerts(tmp_path, series, {"8h": firing})


def test_the_dashboard_asks_for_documented_metrics_in_valid_queries(tmp_path, promtool):
    panels = json.loads((CHECKOUT / "examples" / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    manual = (CHECKOUT / "docs" / "status.md").read_text()
    names = set(re.findall(r"pg_upkeep_\w+", " ".join(queries)))
    assert names and {name for name in names if f"`{name}`" not in manual} == set()
    rules = [{"record": f"query{number}", "expr": each} for number, each in enumerate(queries)]
    file = tmp_path / "rules.yml"
    file.write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("rules", file)
