"""Run PostgreSQL's own tests with pg_upkeep preloaded. See docs/testing.md."""

import argparse
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from harness.installation import Installation
from tools import results
from tools.journal import Journal
from tools.server_suites import exceptions, schedules, tap
from tools.server_suites.trial import Outcome, Server

SUITES = [*schedules.SUITES, *tap.SUITES]

# The tests to run in each suite. An empty name stands for a whole schedule.
Choice = dict[str, list[str]]


def whole(server: Server, suite: str) -> list[str]:
    return tap.tests(server, suite) if suite in tap.SUITES else [""]


def matching(server: Server, suite: str, word: str) -> list[str]:
    """A TAP test goes by its number, its name, or both."""
    if suite in schedules.SUITES:
        return [test for test in schedules.tests(server, suite) if test.lower() == word]
    word = word.removeprefix("t/").removesuffix(".pl")
    return [test for test in whole(server, suite) if word in (test.lower(), *test.split("_", 1))]


def choose(server: Server, words: list[str]) -> Choice:
    # TAP tests turn autovacuum off where nothing may vacuum, which would not stop the scheduler.
    allowed = list(schedules.SUITES) if server.beside_all else SUITES
    choice: Choice = {}
    for word in " ".join(words).lower().replace(",", " ").split() or allowed:
        suite, _, name = word.partition("/")
        if suite not in allowed:
            raise ValueError(f"{suite!r} is not one of the suites {', '.join(allowed)}")
        tests = matching(server, suite, name) if name else whole(server, suite)
        if not tests:
            raise ValueError(f"{server.source} has no test {word!r}")
        choice[suite] = list(dict.fromkeys(choice.get(suite, []) + tests))
    return choice


def run(server: Server, suite: str, test: str, journal: Journal, resume: bool) -> Outcome:
    step = f"{suite}/{test}".rstrip("/")
    earlier = journal.steps().get(step) if resume else None
    if earlier and not earlier["problems"] and not earlier["skipped"]:
        outcome, verdict = Outcome(**earlier), "earlier"
    else:
        outcome = (tap.run if suite in tap.SUITES else schedules.run)(server, suite, test)
        journal.note(step, asdict(outcome))
        verdict = "FAILED" if outcome.problems else "skipped" if outcome.skipped else "passed"
    remarks = [f"It {remark}." for remark in exceptions.remarks(suite, test)]
    print(
        f"{verdict:9}{step}: {outcome}", *remarks, *outcome.problems, sep="\n" + " " * 9, flush=True
    )
    return outcome


def figures(outcomes: dict[str, Outcome]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in outcomes.values():
        total.update(checks=each.checks, vacuums=each.vacuums)
        total.update({"vacuums with workers": each.with_workers})
        total.update({f"tables by {source}": count for source, count in each.unasked.items()})
    return dict(total)


def summary(suite: str, outcomes: dict[str, Outcome]) -> str:
    def naming(label: str, tests: list[str]) -> str:
        return f" {label}: {', '.join(f'`{test or suite}`' for test in tests)}." if tests else ""

    total = figures(outcomes)
    failed = [test for test, each in outcomes.items() if each.problems]
    skipped = [test for test, each in outcomes.items() if each.skipped]
    if suite in tap.SUITES:
        passed = len(outcomes) - len({*failed, *skipped})
        text = f"{passed} of {len(outcomes)} TAP tests pass, with {total['checks']:,} checks."
    else:
        text = f"{total['checks']} tests ran." if failed else f"All {total['checks']} tests pass."
    text += f" The engine did {total['vacuums']:,} vacuums, {total['vacuums with workers']:,}"
    text += " with workers."
    if "tables by job" in total:
        text += f" Jobs took {total['tables by job']} tables,"
        text += f" and early passes {total['tables by early pass']}."
    for label, names in (("Adjusted", exceptions.EDITS), ("About stock", exceptions.ABOUT_STOCK)):
        text += naming(label, [test for test in outcomes if exceptions.key(suite, test) in names])
    return text + naming("Skipped", skipped) + naming("Failed", failed)


def parse_arguments() -> tuple[argparse.Namespace, Server, Choice]:
    parser = argparse.ArgumentParser(prog="make server-suites ARGS=...", description=__doc__)
    add = parser.add_argument
    add("--source", type=Path, required=True, help="PostgreSQL's source tree")
    add("--build", type=Path, help="where it was built, if not in that tree")
    add("--pg-config", type=Path, required=True, help="of that build, installed")
    add("--preload", default="pg_upkeep", help="shared_preload_libraries")
    add("--all", action="store_true", help="beside pg_upkeep.scheduler = all")
    add("--resume", action="store_true", help="leave out what has passed on the same sources")
    add("--record", action="store_true", help="keep each suite's result in docs/results")
    add("suites", nargs="*", help=f"{', '.join(SUITES)}, or one test, as in recovery/048")
    arguments = parser.parse_intermixed_args()

    source, build = arguments.source.resolve(), (arguments.build or arguments.source).resolve()
    if not (source / "src/test/regress/parallel_schedule").exists():
        parser.error(f"{source} is not PostgreSQL's source tree")
    if not (build / "src/Makefile.global").exists():
        parser.error(f"PostgreSQL was not built in {build}: give that directory with --build")
    installation = Installation(arguments.pg_config)
    server = Server(installation, source, build, arguments.preload, arguments.all)
    try:
        choice = choose(server, arguments.suites)
    except ValueError as error:
        parser.error(str(error))
    if choice.keys() & tap.SUITES and not tap.is_possible():
        parser.error("the TAP tests need Perl's prove and IPC::Run (Debian's libipc-run-perl)")
    if arguments.record and any(set(choice[each]) != set(whole(server, each)) for each in choice):
        parser.error("only whole suites can be recorded: --resume counts earlier pieces")
    if arguments.record and arguments.preload != parser.get_default("preload"):
        parser.error("a run with --preload cannot be recorded")
    return arguments, server, choice


def main() -> int:
    arguments, server, choice = parse_arguments()
    release = results.describe(server.installation)
    journal = Journal("suites", release, server)
    all_passed = True
    for suite, tests in choice.items():
        outcomes = {test: run(server, suite, test, journal, arguments.resume) for test in tests}
        passed = not any(outcome.problems for outcome in outcomes.values())
        all_passed &= passed
        print(f"{suite}: {summary(suite, outcomes)}\n", flush=True)
        if arguments.record:
            name = f"{suite}{'-all' * server.beside_all}-{server.installation.major}"
            results.write(name, [release], passed, summary(suite, outcomes), figures(outcomes))
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main())
