"""What the tests of status's diagnoses share."""

import contextlib
import os
import signal

from harness.session import wait_for

SLOW = "autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1"
IMPATIENT = "--max-replay-lag=0"
QUICK = {"wal_retrieve_retry_interval": "100ms", "max_standby_streaming_delay": -1}


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def change(site, settings):
    """Unlike a line in the file, this is undone by ALTER SYSTEM RESET ALL."""
    site.sql(*(f"ALTER SYSTEM SET {name} = '{value}'" for name, value in settings.items()))
    site.cluster.reload({})


def burn(site, count):
    site.sql(
        f"DO $$ BEGIN FOR i IN 1..{count} LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$"
    )


def count_rows(site, table, column, count, database="postgres"):
    query = f"SELECT {column} = {count} FROM pg_stat_all_tables WHERE relid = '{table}'::regclass"
    site.await_counters(query, database)


def create_wide(site, table, options="fillfactor = 100", database="postgres"):
    """It is just large enough for a finding."""
    site.sql(
        f"CREATE TABLE {table} WITH ({options}) AS"
        " SELECT a, repeat('x', 900) AS b FROM generate_series(1, 9000) a",
        database=database,
    )
    count_rows(site, table, "n_live_tup", 9000, database)


def delete_most(site, table, database="postgres"):
    site.sql(f"DELETE FROM {table} WHERE a > 900", database=database)
    count_rows(site, table, "n_dead_tup", 8100, database)


def await_report(site, condition, *arguments):
    return wait_for(lambda: condition(report := site.status(*arguments)) and report, "a report")


def await_finding(site, code, cause, *arguments):
    def find():
        findings = site.status(*arguments)["findings"]
        return next((f for f in findings if (f["code"], f["cause"]) == (code, cause)), None)

    return wait_for(find, f"{code} by {cause}")


def await_cause(standby, cause, *arguments):
    return await_report(standby, lambda report: report["standby"]["cause"] == cause, *arguments)


def await_health(site, *arguments):
    return await_report(site, lambda report: report["healthy"], *arguments)


def obey(site, advice, field="command"):
    """Run a command exactly as status gave it, in a shell or in the database that it names."""
    command = advice[field]
    if command.startswith("pg_"):
        return site.paste(command)
    return site.sql(*command.split("; "), database=advice.get("database") or "postgres")
