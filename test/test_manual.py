"""The installed manual page and completion have every command and option of --help."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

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
