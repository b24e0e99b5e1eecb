"""The scheduler's decisions, asked directly: when a table is due, and when it is left to rest."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scheduler.kit import scheduler_probe

from harness.properties import seeded

# The reasons, in the order of their enum, and the groups of docs/scheduler.md.
NONE, XID_AGE, MULTIXACT_AGE, DEAD_ROWS, INSERTS, MAP, NO_STATISTICS, CHANGES = range(8)
FREEZING, BLOAT, STATISTICS = GROUPS = (
    (XID_AGE, MULTIXACT_AGE),
    (DEAD_ROWS, INSERTS, MAP),
    (NO_STATISTICS, CHANGES),
)
REASONS = FREEZING + BLOAT + STATISTICS

NAPTIME = 10
NAP = NAPTIME * 1000  # Timestamps are in microseconds.
DUE = (900, 1000)


@dataclass(frozen=True)
class Facts:
    gauges: dict = field(default_factory=dict)  # The amount and the threshold, by reason.
    now: int = 0
    next_xid: int = 6000
    pages: int = 100
    enabled: bool = True
    may_analyze: bool = True
    autovacuum: bool = False
    frozen: tuple = (1000, 1000)
    cutoffs: tuple = (5000, 5000)
    own_cost: tuple = (-1, -1)

    def numbers(self):
        flags = (self.enabled, self.may_analyze, self.autovacuum)
        gauges = [n for reason in range(12) for n in self.gauges.get(reason, (0, -1))]
        ids = (*self.frozen, *self.cutoffs)
        return [self.now, self.next_xid, self.pages, *flags, *ids, *self.own_cost, *gauges]

    def later(self, now, cutoff):
        return replace(self, now=now, cutoffs=(cutoff, self.cutoffs[1]), next_xid=cutoff + 1000)


class Last(NamedTuple):
    xid: int = 0
    multixact: int = 0
    against_wraparound: bool = False
    times_in_vain: int = 0
    rest_until: int = 0
    awaited_xid: int = 0


class Need(NamedTuple):
    reason: int
    pinned: bool
    vacuum: bool
    analyze: bool
    pages: int
    shares_budget: bool
    is_old: bool


NEVER = Last()


class Policy:
    def __init__(self, session):
        self.session = session

    def call(self, name, *arrays):
        places = ", ".join(["%s::float8[]"] * len(arrays))
        floats = [array and [float(n) for n in array] for array in arrays]
        return [int(n) for n in self.session.value(f"SELECT probe_{name}({places})", *floats)]

    def assess(self, facts, last=NEVER):
        return Need(*self.call("assess", facts.numbers(), last))

    def review(self, reason, before, after, removed=0, previous=NEVER):
        facts = (before.numbers(), after and after.numbers())
        return Last(*self.call("review", previous, *facts, (reason, removed, NAPTIME)))


@pytest.fixture(scope="session")
def policy(new_lasting_cluster, installation):
    arities = {"assess": 2, "review": 4, "urgency": 2}
    arities |= dict.fromkeys(("retry", "parallel_workers", "effort"), 1)
    with new_lasting_cluster().connect() as session:
        for name, arity in arities.items():
            session.run(
                f"""CREATE FUNCTION probe_{name}({", ".join(["float8[]"] * arity)}) RETURNS float8[]
                    AS '{scheduler_probe(installation)}' LANGUAGE C"""
            )
        yield Policy(session)


GAUGES = st.tuples(st.integers(0, 2000), st.sampled_from([-1, 0, 50, 1000]))
IDS = st.sampled_from([1000, 4000, 4900, 5000, 5500])
FREE_TABLES = st.builds(
    Facts,
    st.dictionaries(st.sampled_from(REASONS), GAUGES),
    enabled=st.booleans(),
    may_analyze=st.booleans(),
    autovacuum=st.booleans(),
)
TABLES = st.builds(replace, FREE_TABLES, frozen=st.tuples(IDS, IDS), cutoffs=st.tuples(IDS, IDS))
LAST_VACUUMS = st.builds(
    Last, IDS, IDS, st.booleans(), st.integers(0, 20), st.integers(0, 1), st.just(0) | IDS
)


def urgency(reason, gauge):
    group = next(n for n, members in enumerate(GROUPS) if reason in members)
    return (-group, gauge[0] / max(gauge[1], 1))


def due_reasons(facts):
    allowed = FREEZING + (BLOAT + STATISTICS * facts.may_analyze) * facts.enabled
    return [
        reason
        for reason, (amount, threshold) in facts.gauges.items()
        if reason in allowed and 0 <= 4 * threshold < 5 * amount
    ]


@pytest.mark.parametrize("reason", REASONS)
def test_a_table_is_due_past_four_fifths_of_a_threshold(policy, reason):
    assert policy.assess(Facts({reason: (800, 1000)})).reason == NONE
    need = policy.assess(Facts({reason: (801, 1000)}, pages=77))
    assert (need.reason, need.pages) == (reason, 77)
    assert (need.vacuum, need.analyze) == (reason not in STATISTICS, reason in STATISTICS)


def test_beside_autovacuum_changed_rows_are_analyzed_only_along_with_a_vacuum(policy):
    assert not policy.assess(Facts({CHANGES: DUE}, autovacuum=True)).analyze
    assert policy.assess(Facts({CHANGES: DUE, INSERTS: DUE}, autovacuum=True)).analyze


@seeded
@given(FREE_TABLES)
def test_a_table_that_nothing_holds_back_gets_its_most_urgent_need(policy, facts):
    due = due_reasons(facts)
    own = [reason for reason in due if reason != CHANGES or not facts.autovacuum]
    need = policy.assess(facts)
    if own:
        most = max(urgency(reason, facts.gauges[reason]) for reason in own)
        assert need.reason in own
        assert urgency(need.reason, facts.gauges[need.reason]) == most
    else:
        assert need.reason == NONE
    assert need.vacuum == any(reason not in STATISTICS for reason in due)
    assert need.analyze == (bool(own) and any(reason in STATISTICS for reason in due))
    assert need.is_old == any(reason in FREEZING for reason in due)


@seeded
@given(TABLES, LAST_VACUUMS)
def test_a_table_has_work_unless_it_is_pinned_and_only_what_is_due(policy, facts, last):
    need = policy.assess(facts, last)
    assert need.reason in [NONE, *due_reasons(facts)]
    assert need.pinned != (need.vacuum or need.analyze)


@seeded
@given(FREE_TABLES, LAST_VACUUMS, st.sampled_from(FREEZING))
def test_no_ordinary_vacuum_puts_freezing_off(policy, facts, last, reason):
    old = replace(facts, gauges=facts.gauges | {reason: DUE})
    need = policy.assess(old, last._replace(against_wraparound=False))
    assert need.vacuum
    assert need.reason in FREEZING


@seeded
@given(TABLES, LAST_VACUUMS, st.sampled_from([2**31 - 4950, 2**32 - 4950, 2**32 - 4500]))
def test_decisions_are_the_same_across_a_wraparound(policy, facts, last, shift):
    def moved(*ids):
        return tuple(each and (each + shift) % 2**32 for each in ids)

    shifted = replace(facts, frozen=moved(*facts.frozen), cutoffs=moved(*facts.cutoffs))
    xid, multixact, awaited = moved(last.xid, last.multixact, last.awaited_xid)
    shifted_last = last._replace(xid=xid, multixact=multixact, awaited_xid=awaited)
    assert policy.assess(shifted, shifted_last) == policy.assess(facts, last)


@pytest.mark.parametrize("reason", FREEZING + BLOAT)
def test_a_vacuum_is_not_repeated_until_the_removal_cutoff_moves(policy, reason):
    facts = Facts({reason: DUE})
    last = policy.review(reason, facts, None)
    assert policy.assess(facts.later(10**9, 5000), last)[:3] == (reason, True, False)
    assert policy.assess(facts.later(0, 5001), last).vacuum


@pytest.mark.parametrize(("reason", "frozen"), [(XID_AGE, (5000, 1)), (MULTIXACT_AGE, (3, 5000))])
def test_a_table_that_is_frozen_up_to_its_cutoff_yields_to_a_lesser_need(policy, reason, frozen):
    assert policy.assess(Facts({reason: DUE}, frozen=frozen))[:2] == (reason, True)
    assert policy.assess(Facts({reason: DUE, MAP: DUE}, frozen=frozen))[:2] == (MAP, False)


@pytest.mark.parametrize(
    ("reason", "left", "removed", "in_vain"),
    [
        (DEAD_ROWS, 2000, 250, True),
        (DEAD_ROWS, 2000, 251, False),
        (DEAD_ROWS, 800, 0, False),
        (XID_AGE, 1750, 999, True),
        (XID_AGE, 1749, 0, False),
    ],
)
def test_a_vacuum_is_in_vain_if_it_gains_a_quarter_at_most(policy, reason, left, removed, in_vain):
    before, after = (Facts({reason: (amount, 1000)}) for amount in (2000, left))
    last = policy.review(reason, before, after, removed, Last(times_in_vain=2))
    assert (last.times_in_vain, last.rest_until) == ((3, 8 * NAP) if in_vain else (0, 0))


def test_under_a_creeping_cutoff_each_rest_is_twice_as_long(policy):
    facts, last, rests = Facts({DEAD_ROWS: DUE}), NEVER, []
    for cutoff in range(5001, 5011):
        last = policy.review(DEAD_ROWS, facts, facts, previous=last)
        rests.append((last.rest_until - facts.now) // NAP)
        assert policy.assess(facts.later(last.rest_until - 1, cutoff), last).pinned
        facts = facts.later(last.rest_until, cutoff)
        assert policy.assess(facts, last).vacuum
    assert rests == [2, 4, 8, 16, 32, 64, 128, 256, 256, 256]


def test_the_cutoff_ends_a_rest_early_but_not_if_that_was_no_help_before(policy):
    facts = Facts({DEAD_ROWS: DUE})
    last = policy.review(DEAD_ROWS, facts, facts)
    assert policy.assess(facts.later(1, facts.next_xid - 1), last).pinned
    facts = facts.later(1, facts.next_xid)
    assert policy.assess(facts, last).vacuum

    last = policy.review(DEAD_ROWS, facts, facts, previous=last)
    assert policy.assess(facts.later(2, 10**6), last).pinned
    assert policy.assess(facts.later(last.rest_until, 10**6), last).vacuum


def test_freezing_rests_only_while_it_would_gain_little(policy):
    facts = Facts({XID_AGE: DUE})
    last = policy.review(XID_AGE, facts, facts)
    assert policy.assess(facts.later(1, 5250), last).pinned
    assert policy.assess(facts.later(1, 5251), last).vacuum


@seeded
@given(st.sampled_from(REASONS), GAUGES, st.sampled_from(REASONS), GAUGES)
def test_urgency_goes_by_group_and_then_by_share(policy, reason, gauge, other_reason, other_gauge):
    [order] = policy.call("urgency", (reason, *gauge), (other_reason, *other_gauge))
    first, second = urgency(reason, gauge), urgency(other_reason, other_gauge)
    assert (order > 0, order < 0) == (first > second, first < second)


@pytest.mark.parametrize(("cost", "shares"), [((-1, -1), True), ((0, -1), False), ((-1, 5), False)])
def test_a_table_with_a_cost_parameter_has_its_own_budget(policy, cost, shares):
    assert policy.assess(Facts({INSERTS: DUE}, own_cost=cost)).shares_budget == shares


@seeded
@given(st.integers(10, 2**31 - 1), st.integers(0, 20) | st.just(2**31 - 1), st.booleans())
def test_a_pause_doubles_up_to_its_limit_and_never_overflows(policy, naptime, setbacks, failed):
    naps = min(2 ** min(setbacks, 99), 256 if failed else 16)
    assert policy.call("retry", (naptime, setbacks, failed)) == [naptime * naps]


@seeded
@given(st.integers(0, 100), st.integers(1, 8))
def test_jobs_get_the_parallel_workers_that_leave_four_processes_free(policy, processes, jobs):
    [each] = policy.call("parallel_workers", (processes, jobs))
    assert each == 0 or 0 < jobs * (1 + each) <= processes - 4
    assert jobs * (2 + each) > processes - 4


@pytest.mark.parametrize(
    ("age", "greatest", "thousandths", "insists"),
    [
        (160e6, 200e6, 0, False),
        (199e6, 200e6, 162, False),
        (280e6, 200e6, 500, True),
        (400e6, 200e6, 1000, True),
        (1.25e9, 2e9, 500, False),  # Wraparound does not wait for a generous setting.
        (1.5e9, 2e9, 1000, True),
        (5, 0, 1000, True),  # The members of multixacts have run out of space.
    ],
)
def test_effort_rises_with_age(policy, age, greatest, thousandths, insists):
    effort, does_insist = policy.call("effort", (age, greatest, 2049))
    assert abs(effort - thousandths) <= 1 and does_insist == insists


@pytest.mark.parametrize(("age", "thousandths"), [(160e6, 0), (170e6, 500), (180e6, 1000)])
def test_a_small_table_has_full_effort_before_autovacuum_is_forced(policy, age, thousandths):
    assert policy.call("effort", (age, 200e6, 2048)) == [thousandths, False]
