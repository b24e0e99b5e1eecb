"""Create .venv and install one file of tools/requirements into it.

This runs on the system's Python, so it uses the standard library alone.
"""

import hashlib
import importlib.util
import re
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
import venv
from pathlib import Path

TOOLS = Path(__file__).resolve().parent
VENV = TOOLS.parent / ".venv"
PYTHON = VENV / "bin" / "python"
OLDEST_PYTHON = (3, 10)
PIP_INDEX = "https://pypi.org/simple/pip/"
PIP_WHEEL = "pip-25.2-py3-none-any.whl"
PIP_SHA256 = "6d67a2b4e7f14d8b31b8b52648866fa717f45a1eb70e83002f4331d07e953717"


def install_pip() -> None:
    """Debian's and Ubuntu's Python lacks ensurepip, but pip can run from its own wheel."""
    with urllib.request.urlopen(PIP_INDEX) as index:
        link = re.search(rf'href="([^"#]*{re.escape(PIP_WHEEL)})', index.read().decode())
    if link is None:
        sys.exit(f"{PIP_INDEX} does not list {PIP_WHEEL}")
    with urllib.request.urlopen(urllib.parse.urljoin(PIP_INDEX, link[1])) as download:
        content = download.read()
    if hashlib.sha256(content).hexdigest() != PIP_SHA256:
        sys.exit(f"the download of {PIP_WHEEL} has the wrong checksum")
    with tempfile.TemporaryDirectory() as directory:
        wheel = Path(directory, PIP_WHEEL)
        wheel.write_bytes(content)
        subprocess.run([PYTHON, wheel / "pip", "install", "-q", "--no-index", wheel], check=True)


def main(name: str) -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("Python 3.10 or later is needed: name one with `make PYTHON=...`")
    if not (VENV / "bin" / "pip").exists() or not PYTHON.exists():
        has_ensurepip = importlib.util.find_spec("ensurepip") is not None
        venv.create(VENV, clear=True, symlinks=True, with_pip=has_ensurepip)
        if not has_ensurepip:
            install_pip()

    requirements = TOOLS / "requirements" / f"{name}.txt"
    installed = VENV / requirements.name
    if installed.exists() and installed.read_text() == requirements.read_text():
        return
    print(f"Installing Python packages ({name}) into .venv", flush=True)
    pip = [str(PYTHON), "-m", "pip", "install", "-q", "--disable-pip-version-check"]
    subprocess.run([*pip, "-r", requirements], check=True)
    installed.write_text(requirements.read_text())


if __name__ == "__main__":
    main(sys.argv[1])
