"""Torture the vacuum engine with random workloads and faults. See docs/testing.md."""

import argparse
import itertools
import math
import random
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from pathlib import Path

from harness.installation import (
    SUPPORTED_MAJORS,
    Installation,
    exclusively,
    scratch_directory,
    with_upkeep,
)
from tools import results
from tools.torture.record import Record
from tools.torture.report import format_tally
from tools.torture.template import Template, make_template
from tools.torture.trial import Outcome, Plan, run_trial

DEFAULT_SECONDS = 60
ROUNDS_PER_TRIAL = 10
VACUUMS_PER_ROUND = 35
MOST_FAILURES = 3
HUNG_SECONDS_PER_ROUND = 120  # and one more for each of its vacuums


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def result_name(text: str) -> str:
    """A file among the results, which may be given without its folder and its suffix."""
    path = Path(text.strip())
    if path.parent != Path() and path.parent.resolve() != results.DIRECTORY:
        raise argparse.ArgumentTypeError(f"{path} is not in {results.DIRECTORY}")
    name = path.name.removesuffix(".json")
    try:
        Record.resume(name)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return name


def explanation(text: str) -> tuple[int, str]:
    seed, _, cause = map(str.strip, text.partition(":"))
    if not seed.isdecimal() or not cause:
        raise argparse.ArgumentTypeError("write it as SEED: CAUSE")
    return int(seed), cause


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make torture ARGS=...", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=random.randrange(10**6), help="of the first trial")
    add(
        "--seconds",
        type=positive,
        help=f"begin no round after this (without counts: {DEFAULT_SECONDS})",
    )
    add("--vacuums", type=positive, help="stop after this many VACUUM statements")
    add("--crashes", type=positive, help="stop after this many crashes; with --vacuums, after both")
    add("--jobs", type=positive, default=1, help="trials side by side")
    add("--pg", type=int, choices=SUPPORTED_MAJORS, action="append", help="only this major version")
    add("--pg-config", type=Path, help="use what is installed in this server")
    add(
        "--results",
        type=result_name,
        metavar="FILE",
        help="add each trial to this file, as in docs/results/checks/torture.json",
    )
    explanations = parser.add_mutually_exclusive_group()
    for option, what in (
        ("--false-alarm", "why this seed's failure was harmless"),
        ("--server-bug", "which bug of PostgreSQL made this seed fail"),
    ):
        explanations.add_argument(
            option,
            type=explanation,
            metavar="'SEED: CAUSE'",
            help=f"run nothing, but note in the results {what}",
        )
    arguments = parser.parse_args(words)
    if (arguments.false_alarm or arguments.server_bug) and not arguments.results:
        parser.error("--false-alarm and --server-bug need --results")
    return arguments


def plans(arguments: argparse.Namespace) -> Iterator[Plan]:
    rounds, vacuums = arguments.crashes, VACUUMS_PER_ROUND
    if arguments.vacuums:
        rounds = rounds or math.ceil(arguments.vacuums / VACUUMS_PER_ROUND)
        vacuums = math.ceil(arguments.vacuums / rounds)
    seconds = arguments.seconds or (None if rounds else DEFAULT_SECONDS)
    deadline = seconds and time.time() + seconds
    for number in itertools.count():
        left = rounds - number * ROUNDS_PER_TRIAL if rounds else ROUNDS_PER_TRIAL
        if left <= 0 or (deadline and time.time() > deadline):
            return
        yield Plan(arguments.seed + number, min(left, ROUNDS_PER_TRIAL), vacuums, deadline)


def run_unless_hung(template: Template, plan: Plan) -> Outcome:
    """Some waits have no limit of their own, as that for a shutdown. A hang is a failure too."""

    def give_up(*_: object) -> None:
        raise TimeoutError("the trial hangs")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(plan.rounds * (HUNG_SECONDS_PER_ROUND + plan.vacuums_per_round))
    try:
        return run_trial(template, plan)
    finally:
        signal.alarm(0)


def outcomes(templates: list[Template], arguments: argparse.Namespace) -> Iterator[Outcome]:
    # The servers take turns, out of step with the four seeds' cycle of conditions.
    turns = itertools.cycle(templates * 2 + templates[::-1] * 2)
    waiting = zip(turns, plans(arguments), strict=False)
    running: set[Future[Outcome]] = set()
    failures = 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        while True:
            room = arguments.jobs - len(running) if failures < MOST_FAILURES else 0
            starting = itertools.islice(waiting, room)
            running |= {pool.submit(run_unless_hung, *each) for each in starting}
            if not running:
                return
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for future in done:
                failures += future.result().failure is not None
                yield future.result()


def announce(outcome: Outcome, pg_config: Path | None) -> None:
    plan, tally = outcome.plan, outcome.tally
    counts = f"{tally['vacuums: engine, by statement']} vacuums, {tally['trials: crashes']} crashes"
    verdict = "FAILED" if outcome.failure else "passed"
    print(f"Seed {plan.seed} on {outcome.server.version} {verdict}: {counts}", flush=True)
    if outcome.failure:
        server = f"--pg-config {pg_config}" if pg_config else f"--pg {outcome.server.major}"
        size = f"--crashes {plan.rounds} --vacuums {plan.rounds * plan.vacuums_per_round}"
        print(
            f'{outcome.failure}\nAgain: make torture ARGS="--seed {plan.seed} {size} {server}"',
            flush=True,
        )


def add_to_file(name: str, outcome: Outcome, seconds: float) -> None:
    """It is read anew each time, so that runs on different servers can share it."""
    with exclusively("torture-results"):
        record = Record.resume(name)
        record.add(outcome, seconds)
        record.write(name)


def explain_in_file(name: str, seed: int, cause: str, is_server_bug: bool) -> None:
    with exclusively("torture-results"):
        record = Record.resume(name)
        try:
            record.explain(seed, cause, is_server_bug)
        except ValueError as error:
            sys.exit(str(error))
        record.write(name)


def main(words: list[str]) -> int:
    arguments = parse_arguments(words)
    if explained := arguments.false_alarm or arguments.server_bug:
        seed, cause = explained
        explain_in_file(arguments.results, seed, cause, arguments.server_bug is not None)
        return 0
    if arguments.pg_config:
        servers = [Installation(arguments.pg_config)]
    else:
        servers = [with_upkeep(major) for major in arguments.pg or SUPPORTED_MAJORS]

    started = time.monotonic()
    directories = [scratch_directory() for _ in servers]
    run = Record()
    try:
        for outcome in outcomes(list(map(make_template, servers, directories)), arguments):
            announce(outcome, arguments.pg_config)
            seconds = time.monotonic() - started - run.seconds
            run.add(outcome, seconds)
            if arguments.results:
                add_to_file(arguments.results, outcome, seconds)
    finally:
        for directory in directories:
            shutil.rmtree(directory)

    print(f"\n{format_tally(run.tally)}\n")
    print(f"{run.complaint() or 'No check failed'}, in {time.monotonic() - started:.0f} s.")
    return 1 if run.complaint() else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
