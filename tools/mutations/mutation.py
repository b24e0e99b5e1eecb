"""A deliberate break of the extension, and the test that must notice it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mutation:
    fault: str
    file: str  # in extension/
    right: str
    wrong: str
    test: str  # for pytest's -k: parts of names, joined by "and" and "or", without brackets
    since: int = 0  # the first major version that has the fault, if an earlier one does not
