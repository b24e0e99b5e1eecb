"""docs/settings.md has every setting, view and wait event, as the server and the source do."""

import re

import pytest
from conftest import majors

from harness.installation import CHECKOUT

PAGE = (CHECKOUT / "docs/settings.md").read_text()

UNITS = {None: "", "8kB": " pages", "kB": " kB", "ms": " ms"}
WAYS_TO_CHANGE = {
    "user": "Session",
    "superuser": "Superuser",
    "sighup": "Reload",
    "postmaster": "Restart",
    "internal": "Never",
}
NOT_IN_EVERY_BUILD = {"lz4", "zstd"}


@pytest.fixture(scope="session")
def session(request, installation, new_lasting_cluster):
    if not request.config.getoption("--pg-config") and installation.major != max(
        majors(request.config)
    ):
        pytest.skip("the page is the same for every major version")
    session = new_lasting_cluster({"shared_preload_libraries": "pg_upkeep"}).connect()
    session.run("CREATE EXTENSION pg_upkeep")
    return session


def rows_under(heading, text=PAGE):
    """The cells of every table whose first column has this heading."""
    tables = re.findall(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", text, re.M)
    return [line[2:-2].split(" | ") for table in tables for line in table.splitlines()]


def names_in(cell):
    return re.findall(r"`([^`]+)`", cell)


def first_column(heading, text=PAGE):
    return sorted(name for row in rows_under(heading, text) for name in names_in(row[0]))


def test_every_setting_has_its_default_range_and_way_to_change(session):
    settings = session.rows(
        "SELECT name, current_setting(name), context, vartype, min_val::int, max_val::int, unit,"
        " enumvals FROM pg_settings WHERE name LIKE 'pg\\_upkeep.%'"
    )
    assert first_column("Setting") == sorted(name for name, *_ in settings)

    page = {row[0].strip("`"): row[1:4] for row in rows_under("Setting")}
    for name, value, context, kind, least, most, unit, choices in settings:
        default, values, way = page[name]
        assert default == (f"`{value}`" if value else "Empty"), name
        assert way == WAYS_TO_CHANGE[context], name
        if kind == "integer":
            assert values == f"{least:,} to {most:,}{UNITS[unit]}", name
        elif kind != "string":
            offered = set(choices or ["on", "off"])
            assert offered <= set(names_in(values)) <= offered | NOT_IN_EVERY_BUILD, name


def test_every_view_has_its_columns(session):
    views = session.rows(
        "SELECT relname::text, array_agg(attname::text) FROM pg_class c JOIN pg_attribute"
        " ON attrelid = c.oid WHERE relnamespace = 'upkeep'::regnamespace GROUP BY 1"
    )
    sections = dict(re.findall(r"^### upkeep\.(\w+)\n(.*?)(?=^#)", PAGE, re.M | re.S))
    assert sorted(sections) == sorted(name for name, _ in views)
    assert first_column("View") == sorted(f"upkeep.{name}" for name in sections)

    for name, columns in views:
        listed = first_column("Column", sections[name])
        if "(#the-columns-that-name-a-table)" in sections[name]:
            listed += first_column("Common column")
        assert sorted(listed) == sorted(columns), name


def test_every_wait_event_is_listed():
    source = "".join(path.read_text() for path in (CHECKOUT / "extension").rglob("*.[ch]"))
    events = re.findall(r"WaitEventExtensionNew\(\s*([^)]*)\)", source)
    locks = [
        re.search(rf'#define {macro} (".*")', source)[1]
        for macro in re.findall(r"RequestNamedLWLockTranche\((\w+)", source)
    ]
    assert first_column("Wait event") == sorted({name.strip('"') for name in events})
    assert first_column("Lock") == sorted(name.strip('"') for name in locks)
