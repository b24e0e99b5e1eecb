"""The parsers of quiet hours and of name patterns agree with models made of regular expressions."""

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


def quiet_minutes(text):
    """None if the list is invalid."""
    time = r"[ \t]*([0-9]{1,2}):([0-5][0-9])[ \t]*"
    minutes = set()
    items = [item for item in text.split(",") if item.strip(" \t")]
    if "," in text and not items:
        return None
    for item in items:
        if not (found := re.fullmatch(f"{time}-{time}", item)):
            return None
        start, end = (int(found[n]) * 60 + int(found[n + 1]) for n in (1, 3))
        if start == end or start >= 1440 or end > 1440:
            return None
        minutes |= {n % 1440 for n in range(start, end if start < end else end + 1440)}
    return minutes


TIMES = st.builds(
    str.format,
    st.sampled_from(["{}:{:02}", "{:02}:{:02}", " {}:{:02}\t"]),
    st.integers(0, 24),
    st.sampled_from([0, 0, 1, 30, 59]),
)
HOURS = st.lists(st.tuples(TIMES, TIMES).map("-".join), min_size=1, max_size=3).map(",".join)


@seeded
@given(perhaps_mistyped(HOURS, "0169:-, x٣"))
@example(" ")
@example(" , ")
@example(",1:00-2:00, ,3:00-4:00,")
@example("0:00-24:00")
@example("23:59-0:00")
@example("24:00-1:00")
@example("1:00-24:01")
def test_quiet_hours(parsers, text):
    valid, minutes = parsers.rows(
        """SELECT count(quiet) > 0, array_agg(n) FILTER (WHERE quiet)
           FROM generate_series(0, 1439) n, probe_hours(%s, n) quiet""",
        text,
    )[0]
    assert (set(minutes or ()) if valid else None) == quiet_minutes(text)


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
