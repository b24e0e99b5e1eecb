"""What can be known of the packaging without a Debian root. `make deb-check` tries the rest."""

import os
import re
import shutil
import subprocess
from pathlib import PurePosixPath

import pytest

from harness.installation import CHECKOUT
from tools.debian import dockerfile
from tools.debian.root import Failure
from tools.debian.suite import supported_majors


def test_packages_are_made_for_the_majors_that_the_build_accepts():
    rule = re.search(r"filter ([\d ]+),\$\(server_major\)", (CHECKOUT / "mk/pgxs.mk").read_text())
    assert supported_majors() == list(map(int, rule[1].split()))


def test_make_deb_names_the_packages_that_it_lacks(tmp_path):
    for tool in ("make", "sed"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    command = ["make", "-s", f"--file={CHECKOUT}/Makefile", "deb"]
    environment = {"PATH": os.fspath(tmp_path)}
    result = subprocess.run(command, cwd=tmp_path, env=environment, text=True, capture_output=True)
    assert result.returncode != 0 and "install build-essential, debhelper" in result.stderr
    assert not (tmp_path / "build").exists()


@pytest.mark.parametrize(
    ("arguments", "image"),
    [({}, "postgres:18"), ({"PG_MAJOR": "17"}, "postgres:17"), ({"BASE": "mine:1"}, "mine:1")],
)
def test_both_stages_of_the_image_have_the_same_server(arguments, image):
    stages = dockerfile.parse((CHECKOUT / "Dockerfile").read_text(), arguments)
    assert [stage.image for stage in stages] == [image, image]


def test_the_images_context_is_enough_for_make(tmp_path):
    for name in dockerfile.context_names((CHECKOUT / ".dockerignore").read_text()):
        (tmp_path / name).symlink_to((CHECKOUT / name).resolve(strict=True))
    subprocess.run(["make", "-s", "clean"], cwd=tmp_path, check=True)
    parts = re.search(r"^PARTS = (.*)", (tmp_path / "Makefile").read_text(), re.M)[1].split()
    assert all((tmp_path / part / "Makefile").exists() for part in parts)


def test_a_dockerfile_is_read_as_docker_reads_it():
    text = """FROM a AS one
WORKDIR /src
COPY . .
RUN echo $X \\
# A comment within a command.
    && true
FROM b
COPY --from=one /out usr
"""
    one, two = dockerfile.parse(text, {})
    source = PurePosixPath("/src")
    assert one.steps == [
        dockerfile.Copy(None, ".", source),
        dockerfile.Run("echo $X     && true", source),
    ]
    assert two.steps == [dockerfile.Copy("one", "/out", PurePosixPath("/usr"))]


@pytest.mark.parametrize(
    "line", ["ENV A=b", "USER me", "ARG A=b", "COPY cli cli", 'RUN ["true"]', "RUN --mount=x true"]
)
def test_an_instruction_that_would_go_untried_is_refused(line):
    with pytest.raises(Failure, match="cannot follow"):
        dockerfile.parse(f"FROM a\n{line}\n", {})


@pytest.mark.parametrize("text", ["build\n", "*\n!cli\ncli/manual\n", "*\n!*.c\n"])
def test_a_dockerignore_of_another_form_is_refused(text):
    with pytest.raises(Failure, match="cannot follow"):
        dockerfile.context_names(text)
