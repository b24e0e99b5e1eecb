"""The rule behind max_slowdown, on traces of simulated servers. No real time passes."""

import math
import random
from dataclasses import dataclass
from enum import IntEnum

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.libraries import probe_library
from harness.properties import seeded

LOOK = 0.01
Reason = IntEnum("Reason", "OFF IDLE HARMLESS QUERIES COMMITS FLOOR FAILSAFE", start=0)


@dataclass(frozen=True)
class Load:
    """Rates without a vacuum, and the share of each that is lost while one works."""

    processors: float = 0
    commits: float = 0
    processors_lost: float = 0
    commits_lost: float = 0
    busy: float = 1  # the chance that a look finds a session at work
    noise: float = 0


IDLE = Load(busy=0)


def writers(lost, noise=0.0):
    return Load(1, 1000, lost, lost, noise=noise)


class Vacuum:
    """Works and pauses as the rule says."""

    def __init__(self, session, limit, vacuums=1):
        self.session, self.limit, self.vacuums = session, limit / 100, vacuums
        self.history, self.worked, self.chance = b"", 0.0, random.Random(1)
        self.decide()

    def decide(self, overrun=0.0):
        terms = [self.limit, float(self.vacuums), self.worked, overrun]
        self.share, self.reason, self.step, self.pause = self.session.value(
            "SELECT pg_temp.probe_pace_decide(%s, %s)", self.history, terms
        )

    def observe(self, *interval):
        numbers = [float(number) for number in interval]
        terms = [self.limit, float(self.vacuums), self.worked, 0.0]
        query = """SELECT history, pg_temp.probe_pace_decide(history, %s)
                   FROM pg_temp.probe_pace_observe(%s, %s) history"""
        [(self.history, decision)] = self.session.rows(query, terms, self.history, numbers)
        self.share, self.reason, self.step, self.pause = decision

    def spend(self, load, seconds, paused):
        def done(rate, lost):
            error = self.chance.gauss(0, load.noise * math.sqrt(LOOK / seconds))
            return rate * seconds * (1 if paused else 1 - lost) * max(0, 1 + error)

        self.worked = 0.0 if paused or self.share == 1 else self.worked + seconds
        used = done(load.processors, load.processors_lost)
        busy = self.chance.random() < load.busy
        self.observe(seconds, used, done(load.commits, load.commits_lost), paused, busy)

    def run(self, load, seconds):
        """Returns the share of that time in which it worked."""
        working = pausing = 0
        while working + pausing < seconds:
            if self.step - self.worked > 1e-6:
                length = min(self.step - self.worked, LOOK)
                working += length
                self.spend(load, length, paused=False)
            else:
                pausing += self.pause
                self.spend(load, self.pause, paused=True)
        return working / (working + pausing)


@pytest.fixture(scope="module")
def session(shared_cluster):
    body = f"AS '{probe_library(shared_cluster.installation)}' LANGUAGE C STRICT"
    with shared_cluster.connect() as session:
        session.run(
            f"CREATE FUNCTION pg_temp.probe_pace_observe(bytea, float8[]) RETURNS bytea {body}",
            f"CREATE FUNCTION pg_temp.probe_pace_decide(bytea, float8[]) RETURNS float8[] {body}",
        )
        yield session


@pytest.mark.parametrize("limit", [2, 15, 40])
@pytest.mark.parametrize("lost", [0.5, 1])
def test_it_keeps_the_limit_from_the_start_and_then_uses_it(session, limit, lost):
    vacuum = Vacuum(session, limit)
    assert lost * vacuum.run(writers(lost), 2) < limit / 100 + 0.01
    assert lost * vacuum.run(writers(lost), 2) == pytest.approx(limit / 100, rel=0.05)
    assert vacuum.reason == Reason.COMMITS


@pytest.mark.parametrize("lost", [0.2, 0.8])
def test_noise_errs_on_the_side_of_the_other_sessions(session, lost):
    assert 0.06 < lost * Vacuum(session, 15).run(writers(lost, noise=0.3), 5) < 0.155


def test_several_vacuums_divide_the_limit(session):
    assert Vacuum(session, 15, vacuums=3).run(writers(1), 4) == pytest.approx(0.05, rel=0.1)


@pytest.mark.parametrize("load", [IDLE, Load(0.01, 2, 1, 1, busy=0.01)])
def test_idle_server_gets_no_pauses_to_speak_of(session, load):
    assert Vacuum(session, 10).run(load, 5) > 0.95


def test_busy_server_that_is_not_harmed_gets_nearly_full_speed(session):
    vacuum = Vacuum(session, 10)
    vacuum.run(writers(0), 3)
    assert vacuum.run(writers(0), 2) == pytest.approx(0.9, abs=0.01)
    assert vacuum.reason == Reason.HARMLESS


@pytest.mark.parametrize("limit", [1, 15])
def test_it_follows_a_load_that_comes_and_goes(session, limit):
    vacuum = Vacuum(session, limit)
    assert vacuum.run(IDLE, 1) == 1
    vacuum.run(writers(1), 0.1)
    assert vacuum.run(writers(1), 2) < limit / 100 * 1.1
    vacuum.run(IDLE, 1)
    assert (vacuum.run(IDLE, 1), vacuum.reason) == (1, Reason.IDLE)


def test_it_slows_down_when_its_work_turns_harmful(session):
    vacuum = Vacuum(session, 10)
    vacuum.run(writers(0), 4)
    assert vacuum.run(writers(1), 2) < 0.15


def test_readers_do_not_hide_the_harm_to_writers(session):
    vacuum = Vacuum(session, 10)
    assert vacuum.run(Load(30, 500, commits_lost=1), 4) < 0.11
    assert vacuum.reason == Reason.COMMITS


def test_long_query_is_spared_though_it_never_commits(session):
    vacuum = Vacuum(session, 10)
    vacuum.run(Load(1, processors_lost=0.5), 2)
    assert vacuum.run(Load(1, processors_lost=0.5), 2) == pytest.approx(0.2, rel=0.05)
    assert vacuum.reason == Reason.QUERIES


def test_busy_sessions_that_cannot_be_measured_are_taken_to_lose_everything(session):
    assert Vacuum(session, 10).run(Load(), 4) < 0.11


def test_step_leaves_time_for_its_flush_unless_every_flush_is_slow(session):
    vacuum = Vacuum(session, 20)
    vacuum.run(writers(1), 0.1)
    for overrun, step in {0.0: 0.005, 0.003: 0.002, 0.008: 0.0008, 0.1: 0.005}.items():
        vacuum.decide(overrun)
        assert vacuum.step == pytest.approx(step)


INTERVALS = st.tuples(
    st.sampled_from([0, 1e-6, 0.003, 0.02, 5, 1e6]),
    st.floats(0, 1e4),
    st.integers(0, 2**32),
    st.booleans(),
    st.integers(0, 5000),
)


@settings(seeded, max_examples=60)
@given(st.lists(INTERVALS, max_size=12), st.integers(1, 100), st.integers(1, 65))
def test_no_trace_stops_the_vacuum(session, intervals, limit, vacuums):
    vacuum = Vacuum(session, limit, vacuums)
    vacuum.worked = 1000.0
    for interval in intervals:
        vacuum.observe(*interval)
        assert max(0.01, limit / 100 / vacuums) * 0.9 <= vacuum.share <= 1
        assert vacuum.step >= 0.001
        assert 0 <= vacuum.pause <= 0.5
