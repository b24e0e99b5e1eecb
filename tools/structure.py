"""Check that the code uses only what lies below it, and that no files form a circle.

A unit is a Python module, or a C file together with its header. One unit uses another if it
imports or includes it, or if its object file needs a symbol that the other defines. The symbols
reveal the calls that a header shared by several files would hide.

Folders need no check for circles, since each must be in a layer and may use only lower ones.
"""

import argparse
import ast
import graphlib
import itertools
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.installation import CHECKOUT, SUPPORTED_MAJORS, exclusively, stock
from tools import layers

INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)


@dataclass(frozen=True)
class Use:
    """The paths are relative to the checkout."""

    user: Path
    used: Path
    verb: str

    def __str__(self) -> str:
        return f"{self.user} {self.verb} {self.used}"


def unit(file: Path) -> Path:
    return file.with_suffix("")


def includes(root: Path, part: str) -> Iterator[Use]:
    """A header that is not found in the checkout is the server's."""
    for file in sorted((root / part).rglob("*.[ch]")):
        for name in INCLUDE.findall(file.read_text()):
            places = (file.parent, root / part, root / "extension")
            if found := [place / name for place in places if (place / name).exists()]:
                yield Use(file.relative_to(root), found[0].resolve().relative_to(root), "includes")


def references(objects: dict[Path, Path]) -> Iterator[Use]:
    """Takes the object file of each source file."""

    def symbols(source: Path, which: str) -> list[str]:
        command = ["nm", "--portability", "--extern-only", which, str(objects[source])]
        listing = subprocess.check_output(command, text=True)
        return [line.split()[0] for line in listing.splitlines()]

    homes = {name: source for source in objects for name in symbols(source, "--defined-only")}
    for source in objects:
        for name in symbols(source, "--undefined-only"):
            if name in homes:
                yield Use(source, homes[name], f"uses {name} of")


def imported_names(file: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imports(root: Path, packages: Iterable[str]) -> Iterator[Use]:
    """Tests import one another from test/. Ruff forbids relative imports."""
    files = sorted(file for package in packages for file in (root / package).rglob("*.py"))
    modules = {}
    for file in (file.relative_to(root) for file in files):
        name = ".".join(unit(file).parts).removesuffix(".__init__")
        modules[name] = modules[name.removeprefix("test.")] = file
    for file in files:
        for name in imported_names(file):
            if used := modules.get(name) or modules.get(name.rpartition(".")[0]):
                yield Use(file.relative_to(root), used, "imports")


def wrong_directions(
    uses: Iterable[Use], table: str, folder: Callable[[Path], Path] = lambda file: file.parent
) -> Iterator[str]:
    lines = enumerate(table.splitlines())
    depths = {Path(entry): depth for depth, line in lines for entry in line.split()}

    def entry(file: Path) -> Path:
        return unit(file) if unit(file) in depths else folder(file)

    for use in uses:
        user, used = entry(use.user), entry(use.used)
        if unknown := [each for each in (user, used) if each not in depths]:
            yield f"{unknown[0]} is in no layer of tools/layers.py that {user} may use"
        elif user != used and depths[used] <= depths[user]:
            yield f"{use}, but {used} is not below {user}"


def circles(uses: Iterable[Use]) -> Iterator[str]:
    """After reporting a circle this drops one of its steps, so as to find the others too."""
    graph: dict[Path, dict[Path, Use]] = {}
    for use in uses:
        if unit(use.user) != unit(use.used):
            graph.setdefault(unit(use.user), {})[unit(use.used)] = use
    while True:
        try:
            return graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            path = error.args[1][::-1]
            steps = [graph[user][used] for user, used in itertools.pairwise(path)]
            yield "a circle:" + "".join(f"\n    {step}" for step in steps)
            del graph[path[-2]][path[-1]]


def c_problems(root: Path, part: str, table: str, objects: dict[Path, Path]) -> list[str]:
    uses = [*includes(root, part), *references(objects)]
    return [*wrong_directions(uses, table), *circles(uses)]


def python_problems(root: Path, table: str) -> list[str]:
    uses = list(imports(root, table.split()))
    return [*wrong_directions(uses, table, lambda file: Path(file.parts[0])), *circles(uses)]


def built_objects(part: str) -> dict[Path, Path]:
    """These are the objects that the tests use, so that nothing is compiled twice."""
    server = stock(max(SUPPORTED_MAJORS))
    with exclusively("build"):
        directory, names = server.make("print-objects", f"PARTS={part}").splitlines()
    return {Path(part, name).with_suffix(".c"): Path(directory, name) for name in names.split()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="report only what names one of these")
    paths = [str(unit(path)) for path in parser.parse_args().paths] or [""]

    problems = python_problems(CHECKOUT, layers.PYTHON)
    for part, table in {"extension": layers.EXTENSION, "cli": layers.PROGRAM}.items():
        if any(path.partition("/")[0] in ("", part) for path in paths):
            problems += c_problems(CHECKOUT, part, table, built_objects(part))
    problems = [each for each in dict.fromkeys(problems) if any(path in each for path in paths)]
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
