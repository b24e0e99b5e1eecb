"""The engine's plans, asked directly, also about tables far larger than a test can make."""

from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.libraries import probe_library
from harness.properties import seeded

AUTOMATIC = -1
MOST_PAGES = 2**32 - 2
MOST_ROWS_ON_A_PAGE = 291

PAGES = st.integers(0, 200) | st.integers(0, 100_000) | st.integers(0, MOST_PAGES)
BUFFERS = st.integers(16, 2000) | st.integers(16, 2**30 - 1)


class Table(NamedTuple):
    pages: int
    visible: int
    frozen: int
    aggressive: bool = False
    skipping_disabled: bool = False
    old: bool = False
    freezable: bool = True
    eager_failure_rate: float = 0


class Scan(NamedTuple):
    read_frozen: bool
    read_unfrozen: bool
    has_clean_pages: bool
    expected_pages: int
    eager_successes: int
    eager_failures: int


# The counts of the map are read without a lock, so they need not agree with the size.
TABLES = st.builds(Table, PAGES, PAGES, PAGES, *[st.booleans()] * 4, st.sampled_from([0, 0.03, 1]))


@pytest.fixture(scope="session")
def plan(new_lasting_cluster, installation):
    def call(name, *arguments):
        results = session.value("SELECT probe_plan(%s, %s)", name, [float(n) for n in arguments])
        return results if len(results) > 1 else results[0]

    with new_lasting_cluster().connect() as session:
        session.run(
            f"""CREATE FUNCTION probe_plan(text, float8[]) RETURNS float8[]
                AS '{probe_library(installation)}' LANGUAGE C STRICT"""
        )
        yield call


@pytest.mark.parametrize(
    ("changed", "unfrozen", "old", "read"),
    [
        (0, 31, False, True),
        (0, 32, False, False),
        (400, 100, False, True),
        (400, 101, False, False),
        (10, 351, True, True),
        (10, 352, True, False),
    ],
)
def test_unfrozen_pages_are_read_if_they_are_few_beside_the_work(
    plan, changed, unfrozen, old, read
):
    table = Table(5000, 5000 - changed, 5000 - changed - unfrozen, old=old)
    scan = Scan(*plan("scan", *table))
    assert (scan.read_unfrozen, scan.expected_pages) == (read, changed + read * unfrozen)


@seeded
@given(TABLES)
def test_a_scan_reads_all_that_it_must_and_no_more_than_the_table(plan, table):
    scan = Scan(*plan("scan", *table))
    visible = min(table.visible, table.pages)
    frozen = min(table.frozen, visible)
    assert scan.read_frozen == table.skipping_disabled
    assert scan.read_unfrozen or not table.aggressive
    if table.skipping_disabled:
        assert not scan.has_clean_pages
    elif table.aggressive:
        assert (scan.expected_pages, scan.has_clean_pages) == (table.pages - frozen, frozen > 0)
    else:
        assert table.pages - visible <= scan.expected_pages <= table.pages - frozen
        assert scan.has_clean_pages == (visible > 0)


@seeded
@given(PAGES)
def test_without_skipping_every_page_is_expected(plan, pages):
    table = Table(pages, pages, pages // 2, True, True, eager_failure_rate=0.03)
    assert Scan(*plan("scan", *table)) == (True, True, False, pages, 0, 0)


def test_eager_freezing_has_stocks_limits(plan):
    table = Table(8192, 8192, 192, eager_failure_rate=0.03)
    assert Scan(*plan("scan", *table))[3:] == (1600, 1600, 122)
    for change in (
        {"pages": 8191},
        {"freezable": False},
        {"eager_failure_rate": 0},
        {"aggressive": True},
    ):
        assert Scan(*plan("scan", *table._replace(**change)))[4:] == (0, 0), change


@seeded
@given(PAGES, st.sampled_from([0, 1, 1024, 2**31 - 1]), st.integers(-1, 64))
def test_each_fourfold_work_gets_a_worker_while_processors_last(plan, pages, threshold, processors):
    earned = sum(pages >= max(threshold, 1) * 4**n for n in range(17)) or threshold == 0
    assert plan("heap_workers", pages, threshold, processors) == min(earned, max(processors - 1, 1))


def test_each_process_needs_64_buffers(plan):
    assert [plan("most_workers", buffers) for buffers in (16, 127, 128, 16384)] == [0, 0, 1, 255]


@seeded
@given(st.just(AUTOMATIC) | st.integers(128, 16 * 1024**2), st.integers(1, 1025), BUFFERS)
def test_the_rings_together_keep_the_limit_and_each_has_two_buffers(
    plan, limit, processes, buffers
):
    ring = plan("ring_kilobytes", limit, processes, buffers)
    allowed = min(16384 * processes if limit == AUTOMATIC else limit, buffers // 8 * 8)
    assert ring >= 16
    assert ring % 8 == 0
    assert ring == 16 or ring * processes <= allowed
    assert (ring + 8) * processes > allowed
    assert plan("ring_kilobytes", 0, processes, buffers) == 0


def test_a_small_index_is_swept_in_short_chunks(plan):
    sizes = (1, 256, 1024, 4096, 2**32 - 2)
    assert [plan("sweep_chunk", pages, 2) for pages in sizes] == [16, 16, 64, 256, 256]


@seeded
@given(st.integers(1, 2**32 - 2), st.integers(1, 256), st.integers(64 * 1024, 2**41))
def test_marks_are_exact_or_take_their_whole_share_of_memory(plan, pages, processes, memory):
    words = plan("mark_words", pages, processes, memory)
    sets = 2 * processes
    assert 0 < words * 4 * sets <= memory / 32
    assert words * 32 > pages or (words + 1) * 4 * sets > memory / 32


@pytest.mark.parametrize(
    ("random_cost", "sequential_cost", "gap"),
    [(4, 1, 16), (1.1, 1, 4), (100, 1, 32), (0, 1, 0), (4, 0, 32), (0, 0, 32)],
)
def test_the_bridged_gap_follows_the_page_costs(plan, random_cost, sequential_cost, gap):
    assert plan("bridged_gap", random_cost, sequential_cost) == gap


@seeded
@given(PAGES)
def test_bypass_and_truncation_have_stocks_limits(plan, pages):
    assert not plan("bypass_indexes", pages // 50, pages)
    assert pages < 50 or plan("bypass_indexes", pages // 50 - 1, pages)
    assert plan("shortest_truncation", pages) == max(min(pages // 16, 1000), 1)


@pytest.mark.parametrize(
    ("gaps", "long_runs", "scanned", "in_doubt", "counts_gaps", "stride"),
    [
        pytest.param(0, 0, 500, True, False, 0, id="nothing is skipped"),
        pytest.param(100, 1000, 100, False, True, 1, id="a small table is counted"),
        pytest.param(10, 100_000, 10, False, True, 0, id="a small vacuum leaves long runs"),
        pytest.param(10, 100_000, 10, True, True, 3125, id="unless in doubt"),
        pytest.param(0, 10**6, 10**5, False, False, 976, id="a large table is sampled"),
        pytest.param(102_400, 0, 10_000, False, False, 100, id="too many gaps are sampled"),
    ],
)
def test_which_skipped_pages_are_counted(
    plan, gaps, long_runs, scanned, in_doubt, counts_gaps, stride
):
    pages = gaps + long_runs + scanned
    assert plan("count", pages, gaps, long_runs, scanned, in_doubt) == [counts_gaps, stride]


@seeded
@given(*[PAGES.map(lambda pages: pages // 3)] * 3, st.booleans())
def test_counting_stays_cheap_and_sees_something_when_in_doubt(
    plan, gaps, long_runs, scanned, in_doubt
):
    pages = gaps + long_runs + scanned
    counts_gaps, stride = plan("count", pages, gaps, long_runs, scanned, in_doubt)
    others = long_runs + (0 if counts_gaps else gaps)
    counted = counts_gaps * gaps + (others / stride if stride else 0)
    assert counted <= max(8192, scanned / 2) + 2048
    assert stride or not (in_doubt and others)


def sums(rows):
    return len(rows), sum(rows), sum(n * n for n in rows)


SAMPLES = st.lists(st.integers(0, MOST_ROWS_ON_A_PAGE), min_size=1, max_size=100)
GUESSES = st.integers(0, 10**9)


@seeded
@given(SAMPLES, st.integers(0, 10**6), GUESSES)
def test_a_guess_moves_only_towards_the_sample(plan, rows, unsampled, guess):
    pages = len(rows) + unsampled
    estimate = sum(rows) / len(rows) * pages
    result = plan("unseen_rows", guess, pages, *sums(rows))
    assert min(guess, estimate) - 0.01 <= result <= max(guess, estimate) + 0.01
    assert plan("unseen_rows", result, pages, *sums(rows)) == result


@seeded
@given(SAMPLES, GUESSES)
def test_a_sample_of_every_page_overrules_any_guess(plan, rows, guess):
    assert plan("unseen_rows", guess, len(rows), *sums(rows)) == pytest.approx(sum(rows))


def test_a_uniform_sample_allows_for_rare_pages_that_it_missed(plan):
    sample = sums([100] * 600)
    assert plan("unseen_rows", 99_500_000, 10**6, *sample) == 99_500_000
    assert plan("unseen_rows", 0, 10**6, *sample) == pytest.approx(99_000_000, rel=1e-4)
    assert plan("unseen_rows", 10**9, 10**6, *sample) == pytest.approx(101_910_000, rel=1e-4)


@pytest.mark.parametrize(
    ("counter", "guess", "preferred"),
    [
        pytest.param(100_000_100, 100_000_000, True, id="both are likely"),
        pytest.param(99_500_000, 100_000_000, False, id="only the guess is likely"),
        pytest.param(99_500_000, 50_000_000, True, id="possible, and the guess is not likely"),
        pytest.param(100_000_295, 100_000_290, True, id="a bound falls between close figures"),
        pytest.param(0, 50_000_000, False, id="reset by a crash"),
        pytest.param(-1, 50_000_000, False, id="fewer than were seen"),
    ],
)
def test_the_servers_counter_is_preferred_unless_the_sample_is_against_it(
    plan, counter, guess, preferred
):
    assert plan("prefers_counter", counter, guess, 10**6, *sums([100] * 600)) == preferred
