"""Check, without running them, that the mutations still apply and name tests that exist."""

import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.installation import CHECKOUT
from tools.mutations.mutation import Mutation
from tools.mutations.runner import MUTATIONS


def collected_tests() -> list[str]:
    """Naming a server keeps pytest from building one, and collecting does not use it."""
    options = ["--collect-only", "-q", "-n0", "--pg-config=unused"]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *options], cwd=CHECKOUT, capture_output=True, text=True
    )
    if result.returncode != 0:
        sys.exit(f"the tests could not be listed:\n{result.stdout}{result.stderr}")
    return [line for line in result.stdout.splitlines() if "::" in line]


def problems(root: Path, mutations: Iterable[Mutation], tests: list[str]) -> Iterator[str]:
    """This asks more than pytest's -k would: each side of an "or" must select a test."""
    for mutation in mutations:
        file = root / "extension" / mutation.file
        count = file.read_text().count(mutation.right) if file.exists() else 0
        if count != 1:
            yield f'"{mutation.fault}": {mutation.file} has {mutation.right!r} {count} times'
        if mutation.wrong == mutation.right:
            yield f'"{mutation.fault}": nothing is changed'
        for choice in mutation.test.split(" or "):
            if not any(all(word in test for word in choice.split(" and ")) for test in tests):
                yield f'"{mutation.fault}": no test matches {choice!r}'


if __name__ == "__main__":
    sys.exit("\n".join(problems(CHECKOUT, MUTATIONS, collected_tests())) or 0)
