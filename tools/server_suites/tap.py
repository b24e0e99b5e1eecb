"""PostgreSQL's TAP tests, whose clusters get our settings through TEMP_CONFIG.

The tests stay in the source tree, unless they need an edit. All that they write goes to a scratch
directory, and their servers listen only on sockets there.
"""

import functools
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from harness.cluster import Cluster, as_server_user, give_to_server
from harness.installation import scratch_directory
from tools.server_suites import exceptions, schedules
from tools.server_suites.trial import Outcome, Server

SUITES = {
    "amcheck": "contrib/amcheck",
    "pg_amcheck": "src/bin/pg_amcheck",
    "pg_visibility": "contrib/pg_visibility",
    "recovery": "src/test/recovery",
    "wraparound": "src/test/modules/xid_wraparound",
}

# Tests of crashes end the server's processes with these.
EXPECTED_SIGNALS = (signal.SIGQUIT, signal.SIGKILL)

# Some tests go on after this, and pass without having seen what they waited for.
GAVE_UP = "poll_query_until timed out"


def is_possible() -> bool:
    if not shutil.which("prove"):
        return False
    return subprocess.run(["perl", "-MIPC::Run", "-e1"], capture_output=True).returncode == 0


def tests(server: Server, suite: str) -> list[str]:
    """Those that vacuum come first."""
    names = sorted(file.stem for file in (server.source / SUITES[suite] / "t").glob("*.pl"))
    return sorted(names, key=lambda name: exceptions.key(suite, name) not in exceptions.MUST_VACUUM)


def has_injection_points(server: Server) -> bool:
    makefile = (server.build / "src/Makefile.global").read_text()
    return bool(re.search(r"(?m)^enable_injection_points\s*=\s*yes", makefile))


@functools.cache
def prepare(server: Server, suite: str) -> None:
    """Build what the suite needs. `make install-world` leaves the modules for tests out."""
    schedules.driver(server, "regress")
    module = {"wraparound": "xid_wraparound", "recovery": "injection_points"}.get(suite)
    if module is None or (suite == "recovery" and not has_injection_points(server)):
        return
    source = server.source / "src/test/modules" / module
    with tempfile.TemporaryDirectory() as directory:
        arguments = [f"-f{source}/Makefile", f"VPATH={source}", "USE_PGXS=1", "install"]
        server.installation.make(*arguments, directory=Path(directory))


def environment(server: Server, template: Cluster, scratch: Path) -> dict[str, str]:
    regress = server.build / "src/test/regress"
    configuration = scratch / "upkeep.conf"
    configuration.write_text("".join(f"{k} = '{v}'\n" for k, v in server.settings.items()))
    configuration.chmod(0o644)
    passed_on = {k: v for k, v in os.environ.items() if k.startswith(("PG_TEST_", "PERL"))}
    return passed_on | {
        "PATH": f"{server.installation.bindir}:{os.environ['PATH']}",
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "TEMP_CONFIG": str(configuration),
        "INITDB_TEMPLATE": str(template.data),
        "TESTDATADIR": str(scratch / "data"),
        "TESTLOGDIR": str(scratch / "log"),
        "PG_TEST_PORT_DIR": str(scratch / "ports"),
        "PG_TEST_EXTRA": f"xid_wraparound {os.environ.get('PG_TEST_EXTRA', '')}",
        "PG_REGRESS": str(regress / "pg_regress"),
        "REGRESS_SHLIB": str(regress / "regress.so"),
        "enable_injection_points": "yes" if has_injection_points(server) else "no",
    }


def script(server: Server, suite: str, test: str, scratch: Path) -> Path:
    original = server.source / SUITES[suite] / "t" / f"{test}.pl"
    if not (edits := exceptions.EDITS.get(exceptions.key(suite, test))):
        return original
    copy = scratch / original.name
    copy.write_text(exceptions.edited(original.read_text(), edits, server.preload))
    return give_to_server(copy)


def prove(server: Server, suite: str, file: Path, scratch: Path) -> tuple[bool, str]:
    """Returns whether it passed, and its output. A killed test leaves its servers behind."""
    directory = server.source / SUITES[suite]
    with Cluster(server.installation) as template:
        template.run("initdb", "-D", template.data, "-A", "trust", "--no-sync")
        try:
            result = subprocess.run(
                ["prove", "-I", server.source / "src/test/perl", "-I", directory, file],
                cwd=directory,
                env=environment(server, template, scratch),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                **as_server_user(),
            )
        finally:
            for lock in scratch.glob("data/*/pgdata/postmaster.pid"):
                template.run("pg_ctl", "stop", "-m", "immediate", "-D", lock.parent, check=False)
    return result.returncode == 0, result.stdout


def judge(name: str, passed: bool, output: str, logs: list[str]) -> Outcome:
    outcome = Outcome(checks=sum(map(int, re.findall(r"Tests=(\d+)", output))))
    if skipped := re.search(r"\.\. skipped: (.*)", output):
        outcome.skipped = skipped[1]
    for log in logs:
        outcome.read_log(log, EXPECTED_SIGNALS)
    if not passed:
        outcome.problems.append("prove failed")
    if GAVE_UP in output:
        outcome.problems.append("it gave up waiting for a condition")
    if name in exceptions.MUST_VACUUM and not outcome.vacuums and not outcome.skipped:
        outcome.problems.append("no vacuum went through the engine")
    return outcome


def run(server: Server, suite: str, test: str) -> Outcome:
    """The logs of a test that fails are kept."""
    prepare(server, suite)
    scratch = give_to_server(scratch_directory())
    scratch.chmod(0o700)
    outcome = Outcome()
    try:
        passed, output = prove(server, suite, script(server, suite, test, scratch), scratch)
        logs = [file.read_text(errors="replace") for file in sorted(scratch.glob("log/*.log"))]
        outcome = judge(exceptions.key(suite, test), passed, output, logs)
    except LookupError as error:
        return Outcome(problems=[str(error)])
    finally:
        shutil.rmtree(scratch / "data" if outcome.problems else scratch, ignore_errors=True)
    if outcome.problems:
        print(f"{output}The logs are in {scratch / 'log'}")
    return outcome
