"""One of PostgreSQL's tests does not count as passed if it got by without pg_upkeep."""

import pytest

from tools.server_suites import exceptions, tap

LOADED = 'now [7] DEBUG:  loaded library "pg_upkeep"\n'
STARTED = "now [7] LOG:  starting PostgreSQL 18.6\n"
VACUUMED = 'now [9] psql DEBUG:  pg_upkeep: vacuumed "t" with 2 workers\n'
GOOD = LOADED + STARTED + VACUUMED


@pytest.mark.parametrize(
    ("passed", "output", "log", "problem"),
    [
        (True, "", GOOD, None),
        (True, "", GOOD + "was terminated by signal 9: Killed", None),
        (True, "t/008.pl .. skipped: no way", "", None),
        (False, "", GOOD, "prove failed"),
        (True, f"# {tap.GAVE_UP} executing", GOOD, "gave up waiting"),
        (True, "", LOADED + STARTED, "no vacuum went through the engine"),
        (True, "", GOOD + STARTED.replace("7", "8"), "1 starts of a server"),
        (True, "", GOOD + "was terminated by signal 11: Segmentation fault", "signal 11"),
        (True, "", GOOD + "TRAP: failed Assert", "TRAP"),
    ],
)
def test_verdict(passed, output, log, problem):
    problems = tap.judge("recovery/fsm_truncation", passed, output, [log]).problems
    assert [problem in each for each in problems] == [True] * bool(problem)


def test_an_edit_must_find_its_place():
    edits = exceptions.EDITS["recovery/stream_regress"]
    assert exceptions.edited("shared_preload_libraries = 'a'", edits, "b").endswith("'a,b'")
    with pytest.raises(LookupError):
        exceptions.edited("nothing", edits, "b")
