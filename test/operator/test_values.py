"""The values of options, as people type them."""

import json
import re
import signal

import pytest

from harness.session import wait_for


def refusal(site, *arguments):
    result = site.run(*arguments, code=1)
    assert result.stdout == ""
    return result.stderr.splitlines()[0]


@pytest.fixture
def database(shared):
    name = shared.new_database()
    yield name
    shared.sql(f"DROP DATABASE {name} (FORCE)")


def test_choices(shared):
    for arguments in (["status", "--format=JSON"], ["STATUS", "--format", " Json, "]):
        assert json.loads(shared.run(*arguments, "--sample=0", code=None).stdout)["limits"]
    for word in ("OFF", "false", "No", "0"):
        assert shared.status(f"--engine={word}")["engine"] == "off"


def test_whole_numbers(shared):
    shared.sql(*["SELECT pg_current_xact_id()"] * 13)

    def target(value):
        output = shared.run("status", "--sample=0", "--format=json", value, code=2).stdout
        return re.search(r"--target-age=(\d+)", output)[1]

    assert target("--max-xid-age= +12 ,") == target("--max-xid-age=1.2e1") == "6"
    assert target("--max-xid-age=0.012K") == target("--max-xid-age=12.0") == "6"
    shared.run("vacuum", "--dry-run", "-j=4", "-P", " 2 ")

    # The highest target is two billion, so these show how much each is taken for.
    spellings = ["{},000,000,000", "{}_000_000_000", "{} 000 000 000", "{}.000.000.000"]
    for spelling in [*spellings, "{}000M", "{}B", "{} billion", "{}e9", "{},000,000k"]:
        shared.run("rescue", "--dry-run", "--target-age", spelling.format(2))
        assert refusal(shared, "rescue", "--target-age", spelling.format(3)).endswith("000,000")


def test_percentages(shared, database):
    shared.sql(
        "CREATE TABLE t AS SELECT a, repeat('x', 900) FROM generate_series(1, 10000) a",
        "DELETE FROM t WHERE a <= 4050",
        database=database,
    )
    shared.await_counters("SELECT sum(n_dead_tup) = 4050 FROM pg_stat_user_tables", database)
    for value, is_exceeded in [("40%", True), ("40.25 %", True), ("40.75", False), ("41%,", False)]:
        assert ("dead_rows" in shared.status("--max-dead", value)["codes"]) == is_exceeded
    has_limit = shared.major < 19
    assert ("members" in shared.status("--max-members=0.001%")["codes"]) == has_limit


def test_durations(site):
    site.sql("CREATE TABLE t ()")
    standby = site.standby()
    standby.cluster.wait_for_replay(site.cluster)
    standby.sql("SELECT pg_wal_replay_pause()")
    site.sql("DROP TABLE t")
    wait_for(lambda: standby.status()["standby"]["lag_seconds"], "some lag")

    def lags(value):
        return "replay_lag" in standby.status("--max-replay-lag", value)["codes"]

    for long in [
        "2H",
        "1h30m",
        "0h 90 Min",
        "1.5 hours",
        "01:30:00",
        "0d, 1h and 1s",
        "3,600",
        "1w",
    ]:
        assert not lags(long), long
    for short in ["1MS", "0h0m1ms", "00:00:00.001", " .001 ", "1e-3s", "0"]:
        assert lags(short), short
    assert site.status("--sample=100ms 200000us")["sample_seconds"] >= 0.3


def test_sizes(shared, database):
    if shared.major < 16:
        pytest.skip("--buffer-usage-limit needs PostgreSQL 16")
    for value in ["2MB", "2mb", "2 M", "2MiB", "2048", "2,048 KB", "2097152B"]:
        result = shared.run("vacuum", database, "-etpg_am", "--buffer-usage-limit", value)
        assert "BUFFER_USAGE_LIMIT '2MB'" in result.stderr


def test_the_interval_of_watch_may_be_a_word_of_its_own(shared, database):
    for words in (["0.05", database], ["50ms"], [database]):
        process = shared.start("status", "--sample=0", "--format=json", "--watch", *words)
        for _ in range(1 if words == [database] else 3):
            assert json.loads(process.stdout.readline())["limits"]
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert "more than zero" in refusal(shared, "status", "--watch", "0")
    assert '"absent" does not exist' in refusal(shared, "status", "--watch", "absent")


def test_lists_of_names(shared, database):
    shared.sql(
        "CREATE SCHEMA other",
        *(f'CREATE TABLE {name} (x int, "order" int)' for name in ("a", "b", "other.c")),
        database=database,
    )

    def chosen(*flags):
        errors = shared.run("vacuum", database, "-eZ", *flags).stderr
        statements = "".join(re.findall("^ANALYZE.*", errors, re.M))
        return sorted(re.findall(r"(?:public|other)\.(\w+(?:\(.*?\))?)", statements))

    assert chosen("-t", " A, public.b,") == chosen("-N", "Other,") == ["a", "b"]
    assert chosen("-n", "public, other") == ["a", "b", "c"]
    assert chosen("-t", 'a ( X, "x", order, ), b') == ['a("order", x)', "b"]
    assert "must be names" in refusal(shared, "vacuum", database, "-Z", "-t", "a(x); DROP TABLE b")
    assert "must be names" in refusal(shared, "vacuum", database, "-Z", "-t", 'a("x)')


def test_lists_of_holders(site):
    slots = (
        "SELECT pg_create_logical_replication_slot(name, 'pgoutput') FROM unnest(%s::text[]) name"
    )
    site.value(slots, ["one", "two", "three"])
    sessions = [site.connect() for _ in range(2)]
    for session in sessions:
        session.run("BEGIN", "SELECT pg_current_xact_id()")
    pids = "".join(f"{session.pid}, " for session in sessions)
    assert (
        site.run("rescue", "--drop-slot= One, two,", "--terminate", pids).stdout.count("Removed")
        == 4
    )
    assert site.value("SELECT array_agg(slot_name::text) FROM pg_replication_slots") == ["three"]


def test_what_is_ambiguous_or_wrong_is_refused_with_the_cause(shared):
    for arguments, cause in [
        ("vacuum --time-limit=1h30", "without a unit is ambiguous"),
        ("vacuum --time-limit=1:30", "one colon is ambiguous"),
        ("vacuum --time-limit=1,5h", "write a fraction as 1.5"),
        ("vacuum --time-limit=30m1h", "from larger to smaller"),
        ("vacuum --time-limit=1month", "the unit is not one of"),
        ("vacuum --time-limit=-1h", "negative"),
        ("vacuum --time-limit=1e999", "too large"),
        ("vacuum --time-limit=", "empty"),
        ("vacuum --min-xid-age=100.000", "the point is ambiguous"),
        ("vacuum --min-xid-age=50%", "only k, M or B"),
        ("vacuum --jobs=2.5", "not whole"),
        ("vacuum --jobs=2,4", "ambiguous"),
        ("vacuum --buffer-usage-limit=17GB", "from 128kB to 16GB"),
        ("vacuum --table=", "--table needs a value"),
        ("vacuum --schema=,", "--schema needs a value"),
        ("status --max-dead=0.5", "write 50% or 0.5%"),
        ("status --watch 1h30", "without a unit is ambiguous"),
        ("rescue --terminate=123,456", "ambiguous"),
        ("rescue --terminate=1k", "in digits"),
        ("rescue --terminate=", "empty"),
    ]:
        assert cause in refusal(shared, *arguments.split())


def test_a_unit_is_not_taken_for_a_database(site):
    site.sql("CREATE DATABASE min", "CREATE DATABASE k")
    for option, *words in [["--time-limit", "90", "min"], ["--buffer-usage-limit", "256", "k"]]:
        errors = site.run("vacuum", "--dry-run", option, *words, code=1).stderr
        assert f"{option}='{' '.join(words)}'" in errors

    # No duration ends in "k", and after an equals sign the value is plainly complete.
    assert site.run("vacuum", "--dry-run", "--time-limit", "90", "k").stderr == ""
    result = site.run("vacuum", "--dry-run", "--time-limit=90", "min")
    assert "taken for a database" in result.stderr and "min.pg_catalog" in result.stdout
