"""The manual page and completion have all that --help has, and the manual's links hold."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.installation import CHECKOUT

COMMANDS = ["status", "vacuum", "rescue", "restore-wal"]


def output(*command, **options):
    return subprocess.run(command, check=True, text=True, capture_output=True, **options)


def options_in(text):
    return set(re.findall(r"^ +(?:-\S, )?(--[a-z-]+)", text, re.M))


def options_of(installation, command):
    options = options_in(output(installation.bindir / "pg_upkeep", command, "--help").stdout)
    assert "--version" in options and len(options) > 5
    return options


def test_the_manual_page_has_every_option(installation):
    if shutil.which("groff") is None:
        pytest.skip("groff is not installed")
    page = Path(installation.config("--mandir"), "man1", "pg_upkeep.1")
    rendered = output("groff", "-man", "-ww", "-Tascii", "-P-cbou", page)
    assert rendered.stderr == "" and "@" not in rendered.stdout
    parts = re.split(r"^([A-Z][A-Z -]+)$", rendered.stdout, flags=re.M)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    for command in COMMANDS:
        assert options_in(sections[command.upper()]) >= options_of(installation, command)


def test_the_manual_page_has_each_help_word_for_word(installation):
    """The page is made from the source of the help, which only the program itself can confirm."""
    program = installation.bindir / "pg_upkeep"
    assert re.findall(r"^  ([a-z][a-z-]*)  ", output(program, "--help").stdout, re.M) == COMMANDS
    page = Path(installation.config("--mandir"), "man1", "pg_upkeep.1").read_text()
    page = re.sub(r"\\(&|f[BR])|^\.(TP|IP|PP|EX|EE)$", "", page, flags=re.M)
    page = page.replace(r"\-", "-").replace(r"\(aq", "'").replace(r"\e", "\\")
    sections = dict(section.split("\n", 1) for section in page.split("\n.SH ")[1:])
    for command in COMMANDS:
        words = output(program, command, "--help").stdout.split()
        assert sections[command.upper()].split() == words


def test_completion_offers_every_option(installation):
    script = installation.bindir.parent / "share/bash-completion/completions/pg_upkeep"
    driver = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _pg_upkeep "$1"; echo "${COMPREPLY[@]}" """

    def offered(*words):
        return output("bash", "-c", driver, script, installation.bindir / "pg_upkeep", *words)

    def words(*typed):
        return offered(*typed).stdout.split()

    assert words("") == [*COMMANDS, "--help", "--version"]
    for command in COMMANDS:
        assert {word.rstrip("=") for word in words(command, "--")} == options_of(
            installation, command
        )
    assert words("vacuum", "--max-w") == ["--max-wal-rate="]
    assert words("vacuum", "--order", "=") == words("vacuum", "--order", "") == ["urgent", "size"]
    assert words("status", "--format", "=", "p") == ["prometheus"]
    assert words("vacuum", "--due", "") == words("nonsense", "--") == []


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_leads_to_a_file_and_a_heading():
    pages = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]
    pages += CHECKOUT.glob("extension/**/README.md")
    links = [(page, link) for page in pages for link in re.findall(r"]\(([^):]+)\)", prose(page))]
    assert len(links) > len(pages)
    broken = [f"{page.name}: {link}" for page, link in links if not leads_somewhere(page, link)]
    assert broken == []
