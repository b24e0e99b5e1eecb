"""--max-wal-rate and --max-slowdown, and a vacuum that waits for a pin."""

import json
import re
import time

import pytest

ROWS = "SELECT a, repeat('x', 900) AS b FROM generate_series(1, {}) a"


def make_dirty(site, names, pages):
    """Vacuuming each of these writes an image of every page."""
    for name in names:
        site.sql(f"CREATE TABLE {name} AS {ROWS.format(8 * pages)}")
        site.sql(f"DELETE FROM {name} WHERE a % 8 = 0")
    site.sql("CHECKPOINT")


def wal_and_seconds(site, *arguments):
    """A busy machine only makes a run longer, so the rate is never measured too high."""
    before, started = site.value("SELECT pg_current_wal_insert_lsn()"), time.monotonic()
    result = site.run(*arguments)
    seconds = time.monotonic() - started
    written = site.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", before)
    return result, float(written) / 2**20, seconds


def test_the_rate_is_one_budget_for_all_jobs(site):
    for engine in ["on", "off"] if site.major >= 17 else ["auto"]:
        large, small = [f"{engine}{i}" for i in range(3)], [f"{engine}_{i}" for i in range(12)]
        make_dirty(site, large, 300)
        make_dirty(site, small, 25)
        flags = ["-e", "-j3", "-t", f"{engine}*", "--engine", engine, "--max-wal-rate=8 mb/s"]
        result, megabytes, seconds = wal_and_seconds(site, "vacuum", *flags)
        assert megabytes > 8 and megabytes / seconds < 8 * 1.15
        assert ("by the cost delay" in result.stdout) == (engine != "on")
        assert ("SET pg_upkeep.max_wal_rate" in result.stderr) == (engine == "on")


def test_a_rate_too_small_to_divide_still_serves_every_table(shared):
    flags = ["-j4", "-tpg_am,pg_cast,pg_language", "--max-wal-rate=100"]
    result = shared.run("vacuum", *flags, "--format=json")
    assert json.loads(result.stdout)["tables_done"] == 3


def test_rescue_keeps_the_rate_or_says_that_the_failsafe_lifts_it(site):
    site.open_template0()
    site.sql("VACUUM FREEZE")
    make_dirty(site, ["one", "two"], 600)
    site.set_age(300_000_000)
    result, megabytes, seconds = wal_and_seconds(site, "rescue", "--max-wal-rate=8MB")
    assert megabytes > 7 and megabytes / seconds < 8 * 1.15 and "failsafe" not in result.output

    site.set_age(1_700_000_000)
    for command in ("vacuum", "rescue"):
        warnings = site.run(command, "--dry-run", "--max-wal-rate=1MB", code=None).stderr
        assert "will not hold for the oldest tables" in warnings


def test_the_slowdown_reaches_the_engine_or_is_refused(site):
    make_dirty(site, ["t"], 200)
    site.open_template0()
    site.sql("CREATE ROLE plain LOGIN")
    for command in ("vacuum", "rescue"):
        for flag in ("--engine=off", "-Uplain"):
            result = site.run(command, flag, "--max-slowdown=15", code=1)
            assert "--max-slowdown needs the engine" in result.stderr and result.stdout == ""
    if site.major < 17:
        return
    assert "pg_upkeep: pace: " in site.run("vacuum", "-vtt", "--max-slowdown=15%").stderr
    assert (
        "pg_upkeep: pace: " in site.run("rescue", "-v", "--target-age=0", "--max-slowdown=9").stderr
    )

    # Here the role has the engine in its first database only.
    site.sql("ALTER ROLE plain IN DATABASE postgres SET session_preload_libraries = pg_upkeep")
    site.sql("GRANT pg_maintain TO plain")
    result = site.run("vacuum", "-Uplain", "-atpg_am", "--max-slowdown=15", code=2)
    assert "template1: --max-slowdown needs the engine" in result.stderr


def test_limits_that_cannot_be_kept_or_read(site):
    for flags, cause in [
        (["--max-wal-rate=40"], "a bare number counts kilobytes"),
        (["--max-wal-rate=40MB/h"], "for each second"),
        (["--max-slowdown=12.5"], "whole number"),
        (["--max-slowdown=101"], "from 0 to 100"),
        (["--full", "--max-wal-rate=1MB"], "--full cannot be used"),
    ]:
        assert cause in site.run("vacuum", *flags, code=1).stderr

    pools = {"postgres": (site, "pool_mode=session"), "template1": (site, "")}
    site.pooler(pools, "transaction")
    refusal = "--max-wal-rate does not work through a transaction pooler"
    flags = ["vacuum", "-p6432", "-tpg_am", "--max-wal-rate=1MB"]
    assert refusal in site.run(*flags, "template1", code=1).stderr
    assert refusal in site.run(*flags, "--all", code=2).stderr


@pytest.mark.parametrize("engine", ["auto", "off"])
def test_rescue_names_the_session_that_has_pinned_its_page(site, engine):
    site.open_template0()
    site.sql(f"CREATE TABLE pinned AS {ROWS.format(2000)}", "CREATE TABLE other ()")
    site.set_age(300_000_000)
    bystander, reader = site.connect(), site.connect(application_name="report")
    bystander.run("BEGIN", "TABLE other")
    reader.run("BEGIN", "DECLARE c CURSOR FOR TABLE pinned", "FETCH c")

    process = site.start("rescue", "-q", "--engine", engine)
    seen = site.read_until(process, "most likely")
    assert "public.pinned is waiting for a page that another session has pinned" in seen
    assert re.findall(r"Session (\d+) of postgres", seen) == [str(reader.pid)]
    assert "application report, idle in transaction for" in seen
    reader.run("CLOSE c")
    process.communicate()
    assert process.returncode == 0
