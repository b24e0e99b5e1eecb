"""Remembers the finished steps of a long check, so that it can be resumed or run in pieces."""

import hashlib
import json
from typing import Any

from harness.installation import exclusively, state_directory
from tools import results

FORMAT = 1


class Journal:
    """Steps count only for the same sources of the product, and under the same conditions."""

    def __init__(self, check: str, *conditions: object) -> None:
        key = hashlib.sha256(repr((FORMAT, results.AT_START, conditions)).encode()).hexdigest()
        self.file = state_directory() / f"journal-{check}-{key[:12]}.json"

    def steps(self) -> dict[str, Any]:
        """The last outcome of each."""
        return dict(json.loads(self.file.read_text())) if self.file.exists() else {}

    def note(self, step: str, outcome: object) -> None:
        with exclusively("journal"):
            unfinished = self.file.with_suffix(".new")
            unfinished.write_text(json.dumps(self.steps() | {step: outcome}))
            unfinished.replace(self.file)
