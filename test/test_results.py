"""The table of results says what the files say, and they say what was run."""

import shutil

import pytest

from harness.installation import CHECKOUT
from tools import journal, results

REST = "\n## Next\n\n| `soak` | a command |\n"


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "DIRECTORY", tmp_path / "checks")
    monkeypatch.setattr(results, "PAGE", tmp_path / "testing.md")
    results.PAGE.write_text(f"# Results\n{results.BEGIN}{results.END}{REST}")
    assert results.main([]) == 0
    return results.PAGE


def test_a_result_becomes_a_row(page):
    assert results.read("soak") is None
    results.write("soak", ["18.6", "17.2", "18.6"], False, "One | was\nlost.", {"lost": 1})
    assert results.read("soak")["figures"] == {"lost": 1}
    assert results.main(["--check"]) == 1

    assert results.main([]) == results.main(["--check"]) == 0
    release = f"{results.version()} (`{results.fingerprint()}`)"
    assert rf"| {release} | 18.6, 17.2 | **Failed.** One \| was lost. |" in page.read_text()
    assert page.read_text().endswith(results.END + REST)

    page.write_text(page.read_text().replace("**Failed.** ", ""))
    assert results.main(["--check"]) == 1


@pytest.mark.parametrize("text", ["{", "[]", '{"format": 2, "check": "soak"}'])
def test_a_bad_file_is_named(page, capsys, text):
    results.write("soak", [], True, "", {}).write_text(text)
    assert results.main([]) == 1
    assert "soak.json" in capsys.readouterr().err


def test_a_page_without_a_marker_is_left_alone(page):
    page.write_text(text := page.read_text().replace(results.END, ""))
    assert results.main([]) == 1
    assert page.read_text() == text


def test_the_fingerprint_follows_every_source_and_no_readme(tmp_path):
    for part in ("extension", "cli"):
        shutil.copytree(CHECKOUT / part, tmp_path / part)
    before = results.fingerprint()
    for name, counts in {
        "extension/vacuum/README.md": False,
        "extension/module.o": False,
        "extension/module.c": True,
        "cli/Makefile": True,
        "cli/base/new.h": True,
    }.items():
        with (tmp_path / name).open("a") as file:
            file.write("\n")
        after = results.fingerprint(tmp_path)
        assert (after != before) == counts, name
        before = after


def test_a_journal_holds_only_for_its_sources_and_conditions(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "state_directory", lambda: tmp_path)
    for step, outcome in (("one", "passed"), ("two", "passed"), ("one", "failed")):
        journal.Journal("check", "18.6").note(step, outcome)
    assert journal.Journal("check", "18.6").steps() == {"one": "failed", "two": "passed"}
    assert journal.Journal("check", "17.2").steps() == {}
    monkeypatch.setitem(results.AT_START, "sources", "edited")
    assert journal.Journal("check", "18.6").steps() == {}
