"""Usage errors, exit codes, and what is handed to the shell."""

import subprocess

import pytest
from restore_wal.archives import ABSENT, FATAL, new_directory

NAME = "000000010000000000000001"
GOOD = [NAME, "out", "cp /archive/%f %p"]


def run(installation, *arguments):
    command = [installation.bindir / "pg_upkeep", "restore-wal", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_help_and_version(installation):
    assert "--absent-exit-codes" in run(installation, "--help").stdout
    assert run(installation, "--version").stdout.startswith("pg_upkeep ")
    assert run(installation, "-?").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "expected the three arguments"),
        ([NAME, "out", "cp", "/archive/%f", "%p"], "Put the whole command in quotes"),
        (["--nonsense", *GOOD], "nonsense"),
        (["--help", *GOOD], "help"),
        (["--jobs=many", *GOOD], "invalid value"),
        (["--timeout=-1", *GOOD], "must be in range"),
        (["--spool-size=0", *GOOD], "must be in range"),
        *(
            ([f"--absent-exit-codes={codes}", *GOOD], "--absent-exit-codes")
            for codes in ("", "1,", "126", "5-2", "1-", "1 2", "-1", "9" * 30)
        ),
        (["$(id)", "out", "cp %f %p"], "not the name of an archived file"),
        (["../x", "out", "cp %f %p"], "not the name of an archived file"),
        ([NAME, "", "cp %f %p"], "empty or too long"),
        ([NAME, "x" * 2000, "cp %f %p"], "empty or too long"),
        ([NAME, "out", "cp /archive/%f out"], "lacks the placeholder %p"),
        ([NAME, "out", "cp %%f %p"], "lacks the placeholder %f"),
        ([NAME, "out", "cp %f %p %r"], 'unknown placeholder "%r"'),
        ([NAME, "out", "cp %f %p %"], 'unknown placeholder "%"'),
        ([NAME, "/no/such/directory/out", "cp %f %p"], "could not write to directory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_never_reads_as_absent(installation, arguments, message):
    result = run(installation, *arguments)
    assert result.returncode == FATAL
    assert message in result.stderr


def test_forgetting_to_double_the_percent_signs_stops_recovery(recovery):
    recovery.configure()
    forgetful = f'{recovery.program} restore-wal %f %p "cp {recovery.archive.directory}/%f %p"'
    recovery.cluster.configure({"restore_command": forgetful}).start(wait=False)
    recovery.cluster.postmaster.wait()
    assert "double the percent signs" in recovery.cluster.log()
    assert not recovery.promoted()


def test_unreadable_control_file_is_not_absence(recovery):
    (recovery.cluster.data / "global/pg_control").unlink()
    assert recovery.request(recovery.archive.segments[0]).returncode == FATAL


@pytest.mark.parametrize(
    ("options", "code", "expected"),
    [
        ("", 1, ABSENT),
        ("", 125, ABSENT),
        ("", 126, FATAL),
        ("", 143, FATAL),
        ("", 0, FATAL),
        ("--absent-exit-codes=0,74", 0, ABSENT),
        ("--absent-exit-codes=1,70-78", 74, ABSENT),
        ("--absent-exit-codes=1,70-78", 2, FATAL),
    ],
)
def test_which_exit_codes_mean_absent(recovery, options, code, expected):
    recovery.script(f"exit {code}")
    assert recovery.request(NAME, f"--retries=1 {options}").returncode == expected
    assert len(recovery.calls("direct")) == (1 if expected == ABSENT else 2)


@pytest.mark.parametrize(
    "quoting",
    [
        "cp {}/%f %p",
        'cp "{}/%f" "%p"',
        "cp '{}/%f' '%p'",
        'sh -c "cp {}/%f %p"',
        "printf '%%s' %f | grep -qx '[0-9A-F]*' && cp {}/%f %p",
    ],
)
def test_a_path_is_never_read_as_shell_syntax(recovery, quoting):
    name = recovery.archive.segments[0]
    odd = new_directory(recovery.work / "a b'\"; touch one; $(touch two) `touch three` *\n%f")
    command = quoting.format(recovery.archive.directory)
    result = recovery.request(name, command=command, path=odd / "$(touch four)")
    assert result.returncode == 0, result.stderr
    assert [file.read_bytes() for file in odd.iterdir()] == [
        (recovery.archive.directory / name).read_bytes()
    ]
    assert not {"one", "two", "three", "four"} & {f.name for f in recovery.cluster.data.iterdir()}
