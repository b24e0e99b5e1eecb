"""Run the formatters, the linters and the type checker, on every file or on those named."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

from harness.installation import CHECKOUT, SUPPORTED_MAJORS, stock

SOURCE_DIRECTORIES = ("extension", "cli", "harness", "test", "bench", "tools")
Command = list[str]


def tool(name: str, *arguments: object) -> Command:
    return [str(Path(sys.executable).parent / name), *map(str, arguments)]


def find(paths: list[Path], *suffixes: str) -> list[Path]:
    files = (file for path in paths for file in ([path] if path.is_file() else path.rglob("*")))
    return sorted(file for file in files if file.suffix in suffixes)


def formatters(paths: list[Path], fix: bool) -> Iterator[Command]:
    if sources := find(paths, ".c", ".h"):
        yield tool("clang-format", *(["-i"] if fix else ["--dry-run", "-Werror"]), *sources)
    if scripts := find(paths, ".py"):
        yield tool("ruff", "format", "-q", *([] if fix else ["--diff"]), *scripts)
        yield tool("ruff", "check", "-q", *(["--fix"] if fix else []), *scripts)


def analysers(paths: list[Path]) -> Iterator[Command]:
    yield tool("python", "-m", "tools.structure", *paths)
    yield tool("python", "-m", "tools.mutations.check")
    yield tool("python", "-m", "tools.results", "--check")
    if find(paths, ".py"):
        yield tool("mypy")
    server = stock(max(SUPPORTED_MAJORS))
    flags = {
        part: server.make("print-flags", f"PARTS={part}").replace("../../../", "").split()
        for part in ("extension", "cli")
    }
    for folder, sources in groupby(find(paths, ".c"), lambda source: source.parent):
        part = "cli" if folder.parts[:1] == ("cli",) else "extension"
        yield tool("clang-tidy", "--quiet", *sources, "--", *flags[part])
    for script in sorted(
        {file.parent for file in find(paths, ".sql") if "extension" in file.parts}
    ):
        whole = CHECKOUT / "build" / f"lint-{script.name}.sql"
        whole.write_text("".join(part.read_text() for part in sorted(script.glob("*.sql"))))
        yield tool("pgspot", whole)


def passes(command: Command) -> bool:
    result = subprocess.run(command, text=True, capture_output=True)
    if result.returncode != 0:
        name = command[2] if command[1:2] == ["-m"] else Path(command[0]).name
        print(f"{name} failed:\n{result.stdout}{result.stderr}", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format in place and stop there")
    parser.add_argument("paths", nargs="*", type=Path, default=list(map(Path, SOURCE_DIRECTORIES)))
    arguments = parser.parse_args()

    results = [passes(command) for command in formatters(arguments.paths, arguments.fix)]
    if not arguments.fix:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results += pool.map(passes, analysers(arguments.paths))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
