"""In its pause hours the scheduler works only against wraparound."""

import datetime

import psycopg
import pytest
from engine.kit import Gate

from harness.session import wait_for

ALWAYS = "0:00-24:00"


def around_now(hours_east, days_later=0):
    """Two hours around the present time in that zone, on the day on which they start."""
    zone = datetime.timezone(datetime.timedelta(hours=hours_east))
    start = datetime.datetime.now(zone) + datetime.timedelta(days=days_later, hours=-1)
    return f"{start:%a %H:%M}-{start + datetime.timedelta(hours=2):%H:%M}"


def test_tables_wait_for_the_end_of_the_pause_in_the_servers_zone(db):
    db.bloated()
    db.start(pause_hours=around_now(14), timezone="Pacific/Kiritimati")
    db.run("SET timezone = 'UTC'")
    db.wait("queue", "t", state="paused")
    db.wait("queue", db.marker(), state="paused")
    assert db.view("jobs") == db.view("history") == []

    db.configure(pause_hours=around_now(14, days_later=1))
    db.done()


def test_a_running_job_is_stopped_and_done_later(db):
    db.bloated()
    gate = Gate(db, "cutoffs")
    db.start()
    gate.wait()
    db.configure(pause_hours=ALWAYS)
    assert "pause hours" in db.wait("history", "t", outcome="stopped").message
    db.wait("queue", "t", state="paused")

    gate.open()
    db.configure(pause_hours="")
    assert db.done().rows_removed == 500


def test_a_job_against_wraparound_starts_and_goes_on(db):
    db.table("old", options="WITH (autovacuum_freeze_max_age = 100000)")
    db.bloated()
    db = db.aged(90_000)
    gate = Gate(db, "cutoffs")
    db.start(pause_hours=ALWAYS)
    db.wait("queue", "t", state="paused")
    assert db.view("queue", "old", state="paused") == []
    wait_for(lambda: gate.arrival() or db.view("history"), "the job")
    db.wait("queue", db.marker(), state="paused")
    assert db.view("history") == []
    gate.open()
    assert db.done("old").reason == "xid age"
    assert [job.table_name for job in db.view("history")] == ["old"]


@pytest.mark.parametrize(
    ("hours", "expected"),
    [
        ("Sat, Sun 1:00-5:00", "times after each day"),
        ("Mon 9:00-12:00, 13:00-17:00", "days before each range"),
        ("Mo-Fr 9:00-17:00", "Mon-Fri 09:00-17:00"),
    ],
)
def test_a_list_that_is_unclear_is_refused_with_the_cause(db, hours, expected):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=expected):
        db.run(f"ALTER SYSTEM SET pg_upkeep.scheduler_pause_hours = '{hours}'")
