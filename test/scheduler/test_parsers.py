"""The parsers of hours and of name patterns agree with models made of regular expressions."""

import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scheduler.kit import scheduler_probe

from harness.properties import seeded


@pytest.fixture(scope="session")
def parsers(new_lasting_cluster, installation):
    with new_lasting_cluster().connect() as session:
        for function in ("probe_hours(text, int)", "probe_patterns(text, text, text, text)"):
            session.run(
                f"""CREATE FUNCTION {function} RETURNS bool
                    AS '{scheduler_probe(installation)}' LANGUAGE C STRICT"""
            )
        yield session


@st.composite
def perhaps_mistyped(draw, texts, signs):
    text = draw(texts)
    if draw(st.booleans()):
        return text
    place = draw(st.integers(0, len(text)))
    return text[:place] + draw(st.text(signs, max_size=2)) + text[place + draw(st.integers(0, 1)) :]


DAYS = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"]


def days_from(first, last):
    """None if a name is unknown."""
    ends = [
        [n for n, day in enumerate(DAYS) if day.startswith(name.lower())] for name in (first, last)
    ]
    if not all(ends):
        return None
    (start,), (end,) = ends
    return [n % 7 for n in range(start, (end if start <= end else end + 7) + 1)]


def minutes_of_week(text):
    """None if the list is invalid."""
    day = r"[ \t]*([a-zA-Z]{3,})[ \t]*"
    time = r"[ \t]*([0-9]{1,2}):([0-5][0-9])[ \t]*"
    minutes, days_were_named = set(), False
    items = [item for item in text.split(",") if item.strip(" \t")]
    if "," in text and not items:
        return None
    for item in items:
        if not (found := re.fullmatch(f"(?:{day}(?:-{day})?)?{time}-{time}", item)):
            return None
        days = days_from(found[1], found[2] or found[1]) if found[1] else range(7)
        start, end = (int(found[n]) * 60 + int(found[n + 1]) for n in (3, 5))
        if not days or start == end or start >= 1440 or end > 1440:
            return None
        if days_were_named and not found[1]:
            return None
        days_were_named = bool(found[1])
        span = range(start, end if start < end else end + 1440)
        minutes |= {(each * 1440 + n) % (7 * 1440) for each in days for n in span}
    return minutes


TIMES = st.builds(
    str.format,
    st.sampled_from(["{}:{:02}", "{:02}:{:02}", " {}:{:02}\t"]),
    st.integers(0, 24),
    st.sampled_from([0, 0, 1, 30, 59]),
)
DAY = st.builds(
    lambda name, letters, case: case(name[:letters]),
    st.sampled_from(DAYS),
    st.sampled_from([3, 3, 4, 9]),
    st.sampled_from([str.lower, str.title, str.upper]),
)
SPANS = st.just("") | DAY.map("{} ".format) | st.builds("{} - {}".format, DAY, DAY)
RANGES = st.builds("{}{}-{}".format, SPANS, TIMES, TIMES)
HOURS = st.lists(RANGES, min_size=1, max_size=3).map(",".join)


@seeded
@given(perhaps_mistyped(HOURS, "0169:-, xs٣"))
@example("Sat 23:00-1:00")
@example("1:00-2:00, Fri-Mon 22:00-6:00")
@example("Tue-Mon 0:00-24:00")
@example(" ")
@example(" , ")
@example(",1:00-2:00, ,3:00-4:00,")
@example("0:00-24:00")
@example("23:59-0:00")
@example("24:00-1:00")
@example("1:00-24:01")
def test_hours(parsers, text):
    valid, minutes = parsers.rows(
        """SELECT count(within) > 0, array_agg(n) FILTER (WHERE within)
           FROM generate_series(0, 7 * 1440 - 1) n, probe_hours(%s, n) within""",
        text,
    )[0]
    assert (set(minutes or ()) if valid else None) == minutes_of_week(text)


PIECE = r'"(?:[^"]|"")*"(?!")|[^".,\s]'
PART = rf"(?:{PIECE})+"
PATTERN = rf"\s*{PART}\s*(?:\.\s*{PART}\s*){{0,2}}"


def expression(part):
    result = ""
    for piece in re.findall(PIECE, part, re.ASCII):
        if piece.startswith('"'):
            result += re.escape(piece[1:-1].replace('""', '"'))
        else:
            result += ".*" if piece == "*" else re.escape(piece.encode().lower().decode())
    return result


def parse_patterns(text):
    """For each pattern the expressions of its parts, or None if the list is invalid."""
    if not re.fullmatch(rf"\s*|[\s,]*{PATTERN}(?:,[\s,]*{PATTERN})*[\s,]*", text, re.ASCII):
        return None
    patterns = [
        [expression(part) for part in re.findall(PART, pattern, re.ASCII)]
        for pattern in re.findall(PATTERN, text, re.ASCII)
    ]
    return patterns if all(map(all, patterns)) else None


NAMES = st.text('aabAÉé*"., ', min_size=1, max_size=5)


@st.composite
def names_and_patterns(draw):
    """Random patterns would hardly ever match, so these are derived from the names."""
    names = draw(st.tuples(NAMES, NAMES, NAMES))

    def spell(letter):
        quoted = '"' + letter.replace('"', '""') + '"'
        bare = [letter, letter.upper(), letter + "*"] if letter.isalpha() else []
        return draw(st.sampled_from([*bare, quoted, "*"]))

    def pattern():
        parts = ["".join(map(spell, name)) for name in names[draw(st.integers(0, 2)) :]]
        return draw(st.sampled_from([".", " . "])).join(parts)

    text = ", ".join(pattern() for _ in range(draw(st.integers(1, 2))))
    return names, draw(perhaps_mistyped(st.just(text), 'ab*".,\n'))


@seeded
@given(names_and_patterns())
@example((("d", "s", "t"), " "))
@example((("d", "s", "t"), ","))
@example((("d", "s", "t"), ",a, ,t,"))
@example((("d", "s", "t"), "*.d.s.t"))
@example((("d", "s", "t"), "s.d.t, t*t"))
@example((("d", "s", "aabaab"), "*aab"))
def test_patterns(parsers, case):
    names, text = case
    patterns = parse_patterns(text)
    expected = None
    if patterns is not None:
        expected = any(all(map(re.fullmatch, parts, names[-len(parts) :])) for parts in patterns)
    assert parsers.value("SELECT probe_patterns(%s, %s, %s, %s)", text, *names) == expected
