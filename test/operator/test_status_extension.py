"""What status shows of the extension: its work, early passes, the scheduler's queue and pace."""

import re

import pytest
from diagnosis import (
    SLOW,
    await_finding,
    await_health,
    await_report,
    change,
    create_wide,
    delete_most,
    obey,
)

from harness.installation import CHECKOUT

ANY_RELEASE_WILL_DO = True
SETTINGS = {
    "shared_preload_libraries": "pg_upkeep",
    "pg_upkeep.scheduler_naptime": "100ms",
    "shared_buffers": "16MB",
}


@pytest.fixture(scope="session")
def preloaded(new_lasting_site):
    site = new_lasting_site(SETTINGS)
    site.sql("CREATE ROLE plain LOGIN")
    return site


@pytest.fixture
def site(preloaded):
    preloaded.sql("CREATE EXTENSION pg_upkeep")
    yield preloaded
    preloaded.sql(
        "ALTER SYSTEM RESET ALL",
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity"
        " WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()",
    )
    preloaded.cluster.reload({})
    preloaded.sql("DROP TABLE IF EXISTS t", "DROP EXTENSION pg_upkeep")


def set_up(site, **settings):
    change(site, {f"pg_upkeep.{name}": value for name, value in settings.items()})


def screen(site):
    return site.run("status", "--sample=0", code=None).prose


def metrics(site):
    return site.run("status", "--sample=0", "--format=prometheus", code=None).stdout


def test_the_work_done_and_what_early_passes_saved(site, promtool):
    create_wide(site, "t")
    delete_most(site, "t")
    site.sql("VACUUM t", "DROP TABLE t")
    set_up(site, early_vacuum="on")
    create_wide(site, "t")
    site.await_counters("SELECT pages_marked > 1000 AND pid IS NULL FROM upkeep.early_vacuum")
    set_up(site, scheduler_pause_hours="00:00-24:00")
    site.await_counters("SELECT state = 'paused' AND pid IS NULL FROM upkeep.early_vacuum")

    work = site.status()["work"]
    sources = {each["source"]: each for each in work["sources"]}
    figures = ("rows_removed", "rows_frozen", "wal_bytes", "scanned_bytes", "dirtied_bytes")
    assert {name: [each[figure] for figure in figures] for name, each in sources.items()} == {
        name: rest
        for name, *rest in site.connect().rows(
            "SELECT source, rows_removed, rows_frozen, wal_bytes, pages_scanned * 8192,"
            " pages_dirtied * 8192 FROM upkeep.work"
        )
    }
    assert sources["statement"]["rows_removed"] >= 8100 < sources["early pass"]["rows_frozen"]
    spared = site.value("SELECT pages_marked - pages_reopened FROM upkeep.early_vacuum")
    assert work["early_passes"]["spared_bytes"] == spared * 8192 > 0

    removed = sum(each["rows_removed"] for each in sources.values())
    prose = screen(site)
    assert f"{removed:,} rows removed" in prose and f"vacuums {spared:,} pages, and up to" in prose
    assert 'Early passes are paused, as it is within "pg_upkeep.scheduler_pause_hours"' in prose
    text = metrics(site)
    frozen = sources["early pass"]["rows_frozen"]
    assert f'pg_upkeep_work_rows_frozen_total{{source="early pass"}} {frozen}\n' in text
    assert f"pg_upkeep_early_passes_spared_bytes {spared * 8192}\n" in text
    promtool("metrics", text=text)


def test_early_passes_that_a_standby_holds_back(site):
    set_up(site, scheduler="all")
    standby = site.standby({"wal_receiver_status_interval": 1})
    report = await_report(site, lambda each: each["work"]["early_passes"]["state"] == "held back")
    assert report["healthy"] and standby.status()["work"] is None
    assert 'held back, as a standby is connected without "hot_standby_feedback"' in screen(site)
    assert 'pg_upkeep_early_passes_state{state="held back"} 1' in metrics(site)
    standby.cluster.stop("immediate")


def test_an_extension_without_the_views_of_work_and_a_role_without_the_right(site):
    site.sql("DROP EXTENSION pg_upkeep")
    assert site.status()["work"] is None and site.status()["not_seen"] == []

    site.sql("CREATE EXTENSION pg_upkeep VERSION '0.3.0'")
    set_up(site, scheduler="on")
    report = site.status()
    assert report["healthy"] and report["work"] is None and report["scheduler"]["pace"] is None
    (omission,) = report["not_seen"]
    obey(site, omission)
    assert site.status()["work"]["sources"] and site.status()["not_seen"] == []

    set_up(site, scheduler="off")
    report = site.status("-Uplain")
    assert report["healthy"] and report["work"] is None
    for omission in report["not_seen"]:
        obey(site, omission)
    assert site.status("-Uplain")["work"]["sources"] and site.status("-Uplain")["not_seen"] == []


def test_a_table_that_waits_in_the_schedulers_queue(site):
    set_up(site, scheduler="all", scheduler_pause_hours="00:00-24:00")
    create_wide(site, "t")
    delete_most(site, "t")
    finding = await_finding(site, "dead_rows", "queued")
    assert 'queue, with the state "paused"' in finding["message"]
    backlog = site.status()["scheduler"]
    assert backlog["tables_due"] > 0 and backlog["queued_bytes"] > 2**23
    obey(site, finding)
    await_health(site)


def test_the_pace_of_a_job_and_every_metric_that_the_examples_use(site):
    create_wide(site, "t", SLOW)
    set_up(site, scheduler="all")
    site.await_counters("SELECT pace FROM upkeep.scheduler_pace WHERE table_name = 't'")
    scheduler = await_report(site, lambda each: each["scheduler"]["pace"])["scheduler"]
    assert 0 < scheduler["pace"] <= 1 and scheduler["pace_reason"] and scheduler["running_jobs"]
    assert re.search(r"Its slowest job works for \d+% of the time \(\w+", screen(site))

    examples = "".join(file.read_text() for file in (CHECKOUT / "examples").iterdir())
    used = set(re.findall(r"pg_upkeep_(?:scheduler|work|early|verdict)\w*", examples))
    assert "pg_upkeep_scheduler_pace_ratio" in used
    assert used <= set(re.findall(r"^\w+", metrics(site), re.MULTILINE))


def test_a_vacuum_that_max_slowdown_throttles(site):
    create_wide(site, "t")
    site.connect().start("DO $$ BEGIN LOOP END LOOP; END $$")
    again = f"VACUUM (DISABLE_PAGE_SKIPPING) {', '.join('t' * 100)}"
    site.connect().start("SET pg_upkeep.max_slowdown = 1", *[again] * 10_000)

    def find_throttled(report):
        return [each for each in report["vacuums"] if each["cause"] == "throttled"]

    report = await_report(site, find_throttled)
    (vacuum,) = find_throttled(report)
    assert "throttled by pg_upkeep.max_slowdown" in vacuum["explanation"] and report["healthy"]
