"""Lack of memory and lost output never pass for success."""

import os
import resource
import subprocess

import pytest

ANY_RELEASE_WILL_DO = True
KILOBYTE = 1024
COMMANDS = [
    ["status", "--sample=0"],
    ["status", "--sample=0", "--format=json"],
    ["status", "--sample=0", "--format=prometheus"],
    ["status", "--sample=0", "--watch=10ms"],
    ["status", "--help"],
    ["vacuum", "-tpg_am"],
    ["vacuum", "--dry-run"],
    ["vacuum", "--version"],
    ["rescue"],
    ["rescue", "--dry-run", "--target-age=0"],
    ["--help"],
    ["--version"],
]


def run(site, arguments, prepare=None, **streams):
    process = site.start(*arguments, preexec_fn=prepare, **{"stderr": subprocess.PIPE} | streams)
    output, errors = process.communicate(timeout=100)
    return process.returncode, output, errors


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


@pytest.mark.parametrize("how", ["closed", "full", "broken pipe", "file size limit"])
def test_lost_output_is_a_failure(shared, tmp_path, how):
    reader, writer = os.pipe()
    os.close(reader)
    with (
        open("/dev/full" if how == "full" else tmp_path / "out", "w") as file,
        open(writer) as pipe,
    ):
        prepare = {
            "closed": lambda: os.close(1),
            "file size limit": limit(resource.RLIMIT_FSIZE, 0),
        }.get(how)
        for command in COMMANDS:
            stdout = pipe if how == "broken pipe" else file
            code, _, errors = run(shared, command, prepare, stdout=stdout)
            assert code == 1 and "could not write to standard output" in errors, command


def test_no_socket_takes_the_place_of_a_closed_descriptor(site):
    site.log_statements()
    assert run(site, ["vacuum", "-ev", "-tpg_am"], lambda: os.closerange(0, 3))[0] == 1
    code, output, _ = run(site, ["vacuum", "-ev", "-tpg_proc"], lambda: os.close(2))
    assert code == 0 and "Done: 1 table" in output
    assert len(site.vacuums()) == 4 - 2 * (site.major < 16)
    assert "invalid" not in site.cluster.log()


def test_lost_warnings_are_a_failure(shared):
    with open("/dev/full", "w") as full:
        assert run(shared, ["vacuum", "-v", "-tpg_am"], stderr=full)[0] == 1


@pytest.mark.skipif(
    "ASAN_OPTIONS" in os.environ, reason="the sanitizer needs all the address space"
)
def test_lack_of_memory_is_a_failure(site):
    site.create_tables(1500)
    site.sql(
        "CREATE TABLE bloated AS SELECT repeat('x', 900) FROM generate_series(1, 10000)",
        "DELETE FROM bloated",
    )
    site.await_counters("SELECT sum(n_dead_tup) >= 10000 FROM pg_stat_user_tables")

    def within(size, command):
        return run(site, command, limit(resource.RLIMIT_AS, size * KILOBYTE))

    # With less than this, the program cannot be loaded.
    low, least = 0, 1024 * KILOBYTE
    while least - low > 64:
        middle = (low + least) // 2
        low, least = (low, middle) if within(middle, ["--version"])[0] == 0 else (middle, least)

    for command, finished in [
        (["status", "--sample=0", "--format=json", "--top=9999"], '"code":"dead_rows"'),
        (["vacuum", "--dry-run", "-npublic"], "1,501 tables"),
        (["rescue", "--dry-run", "--target-age=0"], "small1500"),
    ]:
        size = least
        while (result := within(size, command))[0] == 1:
            assert "memory" in result[2] and "healthy" not in result[1], (size, result)
            size += 512
        assert size > least and result[0] >= 0 and finished in result[1], (size, result[::2])


def test_tables_that_cannot_be_read_are_not_healthy(site):
    site.sql(
        "CREATE ROLE plain LOGIN", "REVOKE EXECUTE ON FUNCTION pg_stat_get_dead_tuples FROM PUBLIC"
    )
    assert site.status("-Uplain")["codes"] == ["tables_unknown"]


def test_a_server_that_stops_during_a_report_is_not_healthy(site):
    site.sql("CREATE DATABASE locked")
    site.connect("locked").run("BEGIN", "LOCK pg_class")
    process = site.start("status", "--sample=0")
    site.connect().wait_for("SELECT count(*) > 0 FROM pg_locks WHERE NOT granted")
    site.cluster.stop("immediate")
    assert "Healthy" not in process.communicate()[0] and process.returncode == 1


@pytest.mark.parametrize("fault", ["silence", "missing library", "missing catalog"])
def test_a_database_that_is_out_of_order_is_not_healthy(site, fault):
    site.sql("CREATE DATABASE broken")
    if fault == "silence":
        site.connect("broken").run("BEGIN", "LOCK pg_class")
    elif fault == "missing library":
        site.sql("ALTER DATABASE broken SET session_preload_libraries = absent")
    else:
        path = site.value("SELECT pg_relation_filepath('pg_class')", database="broken")
        site.cluster.stop()
        (site.cluster.data / path).unlink()
        site.cluster.start()
    report = site.status("dbname=postgres connect_timeout=2")
    assert report["codes"] == ["tables_unknown"] and "broken" in str(report["not_seen"])


def test_no_table_is_skipped_where_the_warning_would_be_hidden(site):
    site.sql("CREATE TABLE t (a int)", "CREATE ROLE plain LOGIN SUPERUSER")
    site.sql("ALTER ROLE plain SET client_min_messages = error")
    site.pooler({"postgres": (site, "")}, "transaction")
    site.run("vacuum", "-p6432", "-Uplain", "-tt")
    site.connect().run("BEGIN", "LOCK t")
    skipping = ["vacuum", "-p6432", "-tt", "--skip-locked"]
    assert "client_min_messages" in site.run(*skipping, "-Uplain", code=2).stderr
    assert "1 locked" in site.run(*skipping, code=2).stdout


def test_work_that_never_began_is_not_said_to_be_done(shared):
    output = shared.run("vacuum", "-tpg_am", "--time-limit=1us", code=2).stdout
    assert "1 left at the time limit" in output and "work was done" not in output
