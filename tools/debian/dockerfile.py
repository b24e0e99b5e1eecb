"""Runs a Dockerfile's commands without a container engine, with a root for each stage.

It knows only what our Dockerfile and .dockerignore use, and refuses the rest, so that nothing in
them goes untried unnoticed.
"""

import re
import shlex
import string
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from tools.debian.root import Failure, Root


@dataclass(frozen=True)
class Run:
    command: str
    directory: PurePosixPath


@dataclass(frozen=True)
class Copy:
    stage: str | None  # None stands for the whole build context.
    source: str
    destination: PurePosixPath


@dataclass
class Stage:
    image: str
    name: str | None
    steps: list[Run | Copy] = field(default_factory=list)


def meaningful_lines(text: str) -> list[str]:
    lines = [line for line in text.splitlines() if line.strip() and not re.match(r"\s*#", line)]
    return "\n".join(lines).replace("\\\n", "").splitlines()


def parse(text: str, arguments: Mapping[str, str]) -> list[Stage]:
    """The arguments are those of --build-arg."""
    values: dict[str, str] = {}
    stages: list[Stage] = []
    directory = PurePosixPath("/")
    for line in meaningful_lines(text):
        if not stages and (match := re.fullmatch(r"ARG (\w+)=(\S+)", line)):
            default = string.Template(match[2]).substitute(values)
            values[match[1]] = arguments.get(match[1], default)
        elif match := re.fullmatch(r"FROM ([^-\s]\S*)(?: AS (\w+))?", line):
            stages.append(Stage(string.Template(match[1]).substitute(values), match[2]))
            directory = PurePosixPath("/")
        elif stages and (match := re.fullmatch(r"WORKDIR ([\w./-]+)", line)):
            directory /= match[1]
        elif stages and (match := re.fullmatch(r"RUN (\w.*)", line)):
            stages[-1].steps.append(Run(match[1], directory))
        elif stages and (match := re.fullmatch(r"COPY (?:\.|--from=(\w+) (/\w+)) ([\w./]+)", line)):
            stages[-1].steps.append(Copy(match[1], match[2] or ".", directory / match[3]))
        else:
            raise Failure(f"tools/debian/dockerfile.py cannot follow this line: {line}")
    return stages


def context_names(dockerignore: str) -> list[str]:
    """What is left by a .dockerignore that excludes everything, and then names its exceptions."""
    first, *rest = meaningful_lines(dockerignore)
    if first != "*" or not all(re.fullmatch(r"![\w.-]+", line) for line in rest):
        raise Failure("tools/debian/dockerfile.py cannot follow .dockerignore")
    return [line.removeprefix("!") for line in rest]


def build(
    context: Path,
    arguments: Mapping[str, str],
    root_like: Callable[[str], Root],
    variables: Mapping[str, str],
) -> Root:
    """Returns the last stage. root_like makes a root for an image, which sets these variables."""
    roots: dict[str | None, Root] = {}
    for stage in parse((context / "Dockerfile").read_text(), arguments):
        root = roots[stage.name] = root_like(stage.image)
        for step in stage.steps:
            if isinstance(step, Run):
                (root / step.directory).mkdir(parents=True, exist_ok=True)
                script = f"cd {step.directory}; /bin/sh -c {shlex.quote(step.command)}"
                root.run(script, online=True, variables=variables)
            elif step.stage is not None:
                root.copy_in(roots[step.stage] / step.source, step.destination)
            else:
                for name in context_names((context / ".dockerignore").read_text()):
                    root.copy_in(context / name, step.destination / name)
    return root
