"""The tool that breaks the safety rules on purpose counts only a real failure as a catch."""

import subprocess
import sys

import pytest

from tools.mutations.runner import verdict


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("def test(): assert 1 == 2", "caught"),
        ("@pytest.fixture\ndef log(): yield; assert not ['leak']\ndef test(log): pass", "caught"),
        ("def test(): pass", "SURVIVED"),
        ("@pytest.mark.timeout(0.01)\ndef test(): threading.Event().wait()", "TIMED OUT"),
        ("def test(): raise TimeoutError('gave up waiting')", "TIMED OUT"),
        ("def test(): raise subprocess.TimeoutExpired('psql', 1)", "TIMED OUT"),
        ("def test(missing_fixture): pass", "NOT RUN"),
        ("def test(): pytest.skip('no such server')", "SKIPPED"),
    ],
)
def test_verdict(tmp_path, test, expected):
    (tmp_path / "test_it.py").write_text(f"import pytest, subprocess, threading\n{test}\n")
    options = ["--disable-plugin-autoload", "-p", "pytest_timeout", "--junitxml=report.xml"]
    subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, capture_output=True)
    assert verdict(tmp_path / "report.xml") == expected
