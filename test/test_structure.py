"""Each of the checks that `make lint` makes of the code's structure can fail."""

import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from tools import layers
from tools.mutations import check
from tools.mutations.mutation import Mutation
from tools.structure import c_problems, python_problems

TABLE = """
    part/main
    part/left  part/right
    part
"""
SOUND = {
    "part/main.c": '#include <stddef.h>\n#include "left/a.h"\nint main(void) { return a(); }',
    "part/left/a.h": "int a(void);",
    "part/left/a.c": '#include "a.h"\n#include "left/b.h"\nint a(void) { return b(); }',
    "part/left/b.h": "int b(void);",
    "part/left/b.c": '#include "left/b.h"\n#include "leaf.h"\nint b(void) { return 0; }',
    "part/right/c.h": "",
    "part/leaf.h": "",
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def problems_with(root, changes):
    files = SOUND | changes
    write(root, files)
    objects = {Path(name): root / f"{name}.o" for name in files if name.endswith(".c")}
    for source, output in objects.items():
        subprocess.run(["cc", "-c", "-Ipart", "-o", output, source], cwd=root, check=True)
    return c_problems(root, "part", TABLE, objects)


def test_code_that_uses_only_what_is_below_it_passes(tmp_path):
    assert problems_with(tmp_path, {}) == []


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("part/leaf.h", '#include "right/c.h"', "part/right is not below part"),
        ("part/leaf.c", "int b(void); int f(void) { return b(); }", "uses b of part/left/b.c"),
        ("part/right/c.h", '#include "../left/a.h"', "part/left is not below part/right"),
        ("part/left/new/d.h", '#include "leaf.h"', "part/left/new is in no layer"),
    ],
    ids=["upwards", "upwards without a header", "sideways", "from an unlisted folder"],
)
def test_use_that_does_not_go_downwards_is_reported(tmp_path, file, text, expected):
    assert expected in problems_with(tmp_path, {file: text})[0]


def test_circle_through_a_file_and_its_header_is_reported(tmp_path):
    (problem,) = problems_with(tmp_path, {"part/left/b.h": '#include "a.h"\nint b(void);'})
    assert "a circle" in problem and "part/left/b.h includes part/left/a.h" in problem


def test_every_circle_behind_a_shared_header_is_reported(tmp_path):
    files = {"part/right/all.h": "int p(void), q(void), r(void), s(void);"}
    for name, callee in ("pq", "qp", "rs", "sr"):
        body = f"int {name}(void) {{ return {callee}(); }}"
        files[f"part/right/{name}.c"] = f'#include "all.h"\n{body}'
    first, second = sorted(problems_with(tmp_path, files))
    assert "p.c uses q of" in first and "q.c uses p of" in first
    assert "r.c uses s of" in second


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("test/test_it.py", "import os, tools.tool\nfrom area import kit", None),
        ("harness/new.py", "from bench import suite", "bench is not below harness"),
        ("harness/new.py", "def f():\n  from area.kit import x", "test is not below harness"),
        ("bench/deep/new.py", "import tools.tool", "tools is not below bench"),
        ("tools/other.py", "from tools.tool import x", "a circle"),
    ],
)
def test_python_imports(tmp_path, file, text, expected):
    files = {
        "bench/suite.py": "from harness import base",
        "harness/base.py": "",
        "test/area/kit.py": "from bench.suite import x",
        "tools/tool.py": "from tools import other",
        "tools/other.py": "",
    }
    write(tmp_path, files | {file: text})
    problems = python_problems(tmp_path, layers.PYTHON)
    assert [expected in problem for problem in problems] == ([True] if expected else [])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, None),
        ({"right": "gone"}, "0 times"),
        ({"right": "twice"}, "2 times"),
        ({"file": "moved.c"}, "0 times"),
        ({"wrong": "once"}, "nothing is changed"),
        ({"test": "test_one and large"}, "no test matches"),
        ({"test": "test_one or test_renamed"}, "no test matches 'test_renamed'"),
    ],
)
def test_stale_mutations(tmp_path, change, expected):
    write(tmp_path, {"extension/a.c": "once twice twice"})
    tests = ["test_a.py::test_one[small]", "test_a.py::test_two[large]"]
    mutation = replace(Mutation("fault", "a.c", "once", "", "test_one and small"), **change)
    problems = check.problems(tmp_path, [mutation], tests)
    assert [expected in problem for problem in problems] == ([True] if expected else [])
