"""Break each safety rule of the extension in a scratch copy, and show that a test notices.

The tests run first without any break, since one that fails anyway shows nothing. Nor does one that
runs out of time, which a busy machine can cause.
"""

import argparse
import importlib
import os
import pkgutil
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from harness.installation import (
    CHECKOUT,
    SUPPORTED_MAJORS,
    Installation,
    scratch_directory,
    state_directory,
)
from tools import results
from tools.journal import Journal
from tools.mutations import lists
from tools.mutations.mutation import Mutation

MUTATIONS: list[Mutation] = [
    mutation
    for area in pkgutil.iter_modules(lists.__path__, f"{lists.__name__}.")
    for mutation in importlib.import_module(area.name).MUTATIONS
]

TESTS_FAILED = 1

# A test's own limit does not end a server that loops while it sends messages.
MUTATION_SECONDS = 300

# From pytest-timeout, from waiting for a condition, and from waiting for a program.
TIMEOUTS = ("Failed: Timeout", "TimeoutError", "subprocess.TimeoutExpired")

# After a test, its servers' logs are searched for crashes and leaks.
TROUBLE_IN_THE_LOG = ('failed on teardown with "assert', 'failed on teardown with "AssertionError')


@dataclass(frozen=True)
class Target:
    """A scratch copy of the checkout, and the server that its tests run on."""

    copy: Path
    major: int
    given: Installation | None  # Without one, the copy fetches a server of its own.

    def install(self) -> str:
        """Put the copy as it stands into the server. Returns pytest's option for that server."""
        if self.given is None:
            return f"--pg={self.major}"  # The tests install into that one by themselves.
        self.given.make("install", directory=self.copy)
        return f"--pg-config={self.given.pg_config}"

    def describe(self) -> str:
        """The copy's own server may be newer than the checkout's."""
        if self.given is not None:
            return results.describe(self.given)
        # Python can crash if it shuts down in the ordinary way just after a download.
        script = (
            "import os; from harness.installation import stock;"
            f" print(stock({self.major}).pg_config, flush=True); os._exit(0)"
        )
        found = subprocess.check_output([sys.executable, "-c", script], cwd=self.copy, text=True)
        return results.describe(Installation(Path(found.strip())))


def mutated(root: Path, mutation: Mutation) -> str:
    original = (root / "extension" / mutation.file).read_text()
    if original.count(mutation.right) != 1:
        sys.exit(f"{mutation.file} no longer has exactly one {mutation.right!r}")
    return original.replace(mutation.right, mutation.wrong)


def verdict(report: Path) -> str:
    """What a JUnit report says of a mutation. Only "caught" is good."""
    cases = ElementTree.parse(report).findall(".//testcase")
    failures = [failure.get("message", "") for case in cases for failure in case.findall("failure")]
    if any(not failure.startswith(TIMEOUTS) for failure in failures):
        return "caught"
    errors = [error.get("message", "") for case in cases for error in case.findall("error")]
    if any(error.startswith(TROUBLE_IN_THE_LOG) for error in errors):
        return "caught"
    if failures:
        return "TIMED OUT"
    if errors:
        return "NOT RUN"
    return "SKIPPED" if all(case.find("skipped") is not None for case in cases) else "SURVIVED"


def run_tests(
    target: Target, selection: str, timeout: float | None = None
) -> subprocess.CompletedProcess[str]:
    copy = target.copy
    options = ["-n0", "-x", "--timeout=90", target.install(), "--junitxml=report.xml"]
    command = [sys.executable, "-m", "pytest", *options, "-k", selection]
    environment = os.environ | {"UPKEEP_SCRATCH": str(copy.parent)}
    result = subprocess.run(
        command, cwd=copy, env=environment, capture_output=True, text=True, timeout=timeout
    )
    if result.returncode not in (0, TESTS_FAILED):
        sys.exit(f"the tests did not run:\n{result.stdout}{result.stderr}")
    return result


def try_mutation(target: Target, mutation: Mutation) -> str:
    copy = target.copy
    file = copy / "extension" / mutation.file
    original = file.read_text()
    file.write_text(mutated(copy, mutation))
    try:
        run_tests(target, mutation.test, MUTATION_SECONDS)
    except subprocess.TimeoutExpired:
        return "TIMED OUT"
    finally:
        file.write_text(original)
    return verdict(copy / "report.xml")


def try_all(target: Target, mutations: list[Mutation], journal: Journal) -> None:
    unbroken = run_tests(target, " or ".join(f"({each.test})" for each in mutations))
    if unbroken.returncode != 0:
        sys.exit(f"the tests fail without any mutation:\n{unbroken.stdout}")
    print(f"{'passed':10}the tests, with nothing broken", flush=True)

    for mutation in mutations:
        outcome = try_mutation(target, mutation)
        journal.note(repr(mutation), outcome)
        print(f"{outcome:10}{mutation.fault}", flush=True)


def uncaught(mutations: list[Mutation], journal: Journal) -> dict[Mutation, str]:
    """The journal knows a mutation by all of its fields, so one that was edited is tried again."""
    steps = journal.steps()
    outcomes = {mutation: steps.get(repr(mutation), "NOT RUN") for mutation in mutations}
    return {mutation: outcome for mutation, outcome in outcomes.items() if outcome != "caught"}


def record(major: int, server: str, count: int, missed: dict[Mutation, str]) -> None:
    summary = f"A test caught each of the {count} breaks."
    if missed:
        faults = "; ".join(f"{each.fault} ({outcome.lower()})" for each, outcome in missed.items())
        summary = f"Tests caught {count - len(missed)} of the {count} breaks, but not: {faults}."
    figures = {"mutations": count, "caught": count - len(missed)}
    figures |= Counter(outcome.lower() for outcome in missed.values())
    results.write(f"mutations-{major}", [server], not missed, summary, figures)


def given_server(text: str) -> Installation:
    if (found := shutil.which(text)) is None:
        raise argparse.ArgumentTypeError(f"{text} is not a program")
    return Installation(Path(found).absolute())


def parse_arguments() -> tuple[argparse.Namespace, list[Mutation]]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("only", nargs="*", help="words of the faults to try (default: all)")
    servers = parser.add_mutually_exclusive_group()
    servers.add_argument("--pg", type=int, default=max(SUPPORTED_MAJORS))
    servers.add_argument(
        "--pg-config",
        type=given_server,
        help="install the broken builds into this server, which nothing else may use",
    )
    add("--resume", action="store_true", help="leave out what was caught on the same sources")
    add("--record", action="store_true", help="keep the result in docs/results")
    arguments = parser.parse_args()

    if arguments.pg_config:
        arguments.pg = arguments.pg_config.major
    if arguments.record and arguments.only:
        parser.error("only a run of all faults can be recorded: --resume counts earlier pieces")
    for word in arguments.only:
        if not any(word in mutation.fault for mutation in MUTATIONS):
            parser.error(f"no fault has the words {word!r}")
    words = arguments.only or [""]
    chosen = [each for each in MUTATIONS if any(word in each.fault for word in words)]
    chosen = [each for each in chosen if each.since <= arguments.pg]
    if not chosen:
        parser.error(f"PostgreSQL {arguments.pg} cannot have those faults")
    return arguments, chosen


def main() -> int:
    arguments, chosen = parse_arguments()
    for mutation in chosen:
        mutated(CHECKOUT, mutation)

    scratch = scratch_directory()
    copy = scratch / "checkout"
    shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".*", "build"))
    target = Target(copy, arguments.pg, arguments.pg_config)
    try:
        server = target.describe()
        journal = Journal("mutations", server)
        left = list(uncaught(chosen, journal)) if arguments.resume else chosen
        if arguments.resume:
            print(f"{'caught':10}{len(chosen) - len(left)} of {len(chosen)}, earlier", flush=True)
        if left:
            try_all(target, left, journal)
    finally:
        target.install()  # A server that was given keeps no broken build.
        shutil.rmtree(scratch)
        shutil.rmtree(state_directory(copy))

    missed = uncaught(chosen, journal)
    if arguments.record:
        record(arguments.pg, server, len(chosen), missed)
    return 1 if missed else 0
