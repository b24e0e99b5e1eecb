"""Keep the results of the long checks, and write their table into docs/testing.md.

Each result is a file in docs/results/checks, which only a run of its check writes. The table
follows from those files alone. Each row says what it ran on, so it stays true when the product
changes.
"""

import argparse
import hashlib
import json
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from harness.installation import CHECKOUT, Installation

FORMAT = 1
DIRECTORY = CHECKOUT / "docs/results/checks"
PAGE = CHECKOUT / "docs/testing.md"
BEGIN = "<!-- `make results` writes the table from here -->\n"
END = "<!-- to here -->\n"
HEADING = "| Check | Release (sources) | Servers | Result |\n| --- | --- | --- | --- |\n"
NAME = re.compile(r"[a-z0-9][a-z0-9_.-]*")
NO_SOURCE = (".md", ".o", ".so", ".bc", ".orig", "~")

Result = dict[str, Any]


def fingerprint(root: Path = CHECKOUT) -> str:
    """Of the product's sources. READMEs, and what a compiler or an editor leaves, do not count."""
    files = (file for part in ("extension", "cli") for file in (root / part).rglob("[!.]*"))
    sources = (file for file in files if file.is_file() and not file.name.endswith(NO_SOURCE))
    digest = hashlib.sha256()
    for name in sorted(file.relative_to(root).as_posix() for file in sources):
        digest.update(name.encode() + b"\0" + hashlib.sha256((root / name).read_bytes()).digest())
    return digest.hexdigest()[:12]


def version() -> str:
    control = (CHECKOUT / "extension/pg_upkeep.control").read_text()
    return str(re.findall(r"(?m)^default_version = '(.*)'", control)[0])


# A check builds the product as it starts. Nothing may install into its servers while it runs.
AT_START = {"version": version(), "sources": fingerprint()}


def describe(server: Installation) -> str:
    """As in "18.6 with assertions"."""
    header = Path(server.config("--includedir-server"), "pg_config.h").read_text()
    return server.version + " with assertions" * ("#define USE_ASSERT_CHECKING 1" in header)


def file_of(name: str) -> Path:
    if not NAME.fullmatch(name):
        raise ValueError(f"{name!r} cannot name a check: use small letters, digits and hyphens")
    return DIRECTORY / f"{name}.json"


def read(name: str) -> Result | None:
    """None if the check has no result."""
    file = file_of(name)
    if not file.exists():
        return None
    try:
        result: Result = json.loads(file.read_text())
    except ValueError as error:
        raise ValueError(f"{file} is damaged: {error}") from error
    if not isinstance(result, dict) or (result.get("format"), result.get("check")) != (
        FORMAT,
        name,
    ):
        raise ValueError(f"{file} is not a result of {name} in format {FORMAT}")
    return result


def write(
    name: str, servers: Iterable[str], passed: bool, summary: str, figures: Mapping[str, object]
) -> Path:
    """The summary is whole sentences with the figures. It goes into the table as Markdown."""
    file = file_of(name)
    result = {
        "format": FORMAT,
        "check": name,
        **AT_START,
        "servers": list(dict.fromkeys(servers)),
        "passed": passed,
        "summary": summary,
        "figures": dict(figures),
    }
    DIRECTORY.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_suffix(".new")
    unfinished.write_text(json.dumps(result, indent=2) + "\n")
    unfinished.replace(file)
    print(f"Wrote {file}. `make results` puts it into the table.", flush=True)
    return file


def read_all() -> list[Result]:
    names = sorted(file.stem for file in DIRECTORY.glob("*.json"))
    return [result for name in names if (result := read(name))]


def row(result: Result) -> str:
    cells = (
        f"[`{result['check']}`](results/checks/{result['check']}.json)",
        f"{result['version']} (`{result['sources']}`)",
        ", ".join(result["servers"]),
        ("" if result["passed"] else "**Failed.** ") + result["summary"],
    )
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |\n"


def rewritten(page: str, results: list[Result]) -> str:
    """The page with a new table."""
    if page.count(BEGIN) != 1 or page.partition(BEGIN)[2].count(END) != 1:
        raise ValueError(f"{PAGE} must have each of these lines once:\n{BEGIN}{END}")
    before, _, rest = page.partition(BEGIN)
    after = rest.partition(END)[2]
    table = HEADING + "".join(map(row, results))
    return f"{before}{BEGIN}\n{table}\n{END}{after}"


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if the table differs")
    arguments = parser.parse_args(words)
    try:
        results = read_all()
        page = rewritten(PAGE.read_text(), results)
    except ValueError as error:
        print(error, file=sys.stderr)
        return 1

    if arguments.check:
        if page != PAGE.read_text():
            print(f"{PAGE} differs from {DIRECTORY}: run `make results`", file=sys.stderr)
            return 1
        return 0

    PAGE.write_text(page)
    sources = fingerprint()
    print(f"The sources are now {sources}.")
    if older := [result["check"] for result in results if result["sources"] != sources]:
        print(f"These ran on other sources: {', '.join(older)}.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
