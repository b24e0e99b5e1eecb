"""Usage errors, exit codes, and what is handed to the shell."""

import subprocess

import pytest
from restore_wal.archives import ABSENT, FATAL, new_directory

from harness.session import wait_for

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
        (["--jobs=1k", *GOOD], "must be in range"),
        (["--retries=1.5", *GOOD], "not whole"),
        (["--timeout=-1", *GOOD], "negative"),
        (["--timeout=8d", *GOOD], "must be in range"),
        (["--timeout=30x", *GOOD], "the unit is not one of"),
        (["--timeout=1:30", *GOOD], "ambiguous"),
        (["--timeout=", *GOOD], "empty"),
        (["--timeout=30", "s", *GOOD], "value that has spaces"),
        (["--absent-exit-codes=1,", "74", *GOOD], "value that has spaces"),
        (["--absent-exit-codes=1 74", *GOOD], "separated by commas"),
        (["--absent-exit-codes=1,200", *GOOD], "above 125"),
        (["--timeout", *GOOD], "--timeout"),
        (["-V", *GOOD], "V"),
        (["--spool-size=268435456", *GOOD], "megabytes"),
        (["--spool-size=0", *GOOD], "must be in range"),
        *(
            ([f"--absent-exit-codes={codes}", *GOOD], "--absent-exit-codes")
            for codes in ("", ",", "126", "5-2", "1-", "1-2-3", "x", "-1", "9" * 30)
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
        ("--absent-exit-codes='1, 74'", 74, ABSENT),
        ("--absent-exit-codes='1, 74'", 2, FATAL),
        ("--absent-exit-codes=' 70 - 78 , 1,'", 75, ABSENT),
        ("--absent-exit-codes=1,100", 100, ABSENT),
        ("--timeout=1h30m --spool-size=1GB --jobs=+4", 1, ABSENT),
    ],
)
def test_which_exit_codes_mean_absent(recovery, options, code, expected):
    recovery.script(f"exit {code}")
    assert recovery.request(NAME, f"--retries=1 {options}").returncode == expected
    assert len(recovery.calls("direct")) == (1 if expected == ABSENT else 2)


@pytest.mark.parametrize(
    ("typed", "seconds"), [("1", 1), ("'1 S'", 1), ("300ms", 0.3), ("1us", 0.001)]
)
def test_a_timeout_may_have_a_unit(recovery, typed, seconds):
    result = recovery.script("sleep 600").request(NAME, f"--retries=0 --timeout={typed}")
    assert (result.returncode, f"did not finish in {seconds} s" in result.stderr) == (FATAL, True)
    assert "raise --timeout" in result.stderr


@pytest.mark.parametrize(
    ("typed", "segments"), [("3", 3), ("'3 mb'", 3), ("2048kB", 2), ("1kB", 1)]
)
def test_a_spool_size_may_have_a_unit(recovery, typed, segments):
    first, *others = recovery.archive.segments
    recovery.idle_standby().serves(first, f"--spool-size={typed}")
    wait_for(lambda: recovery.spooled() == others[:segments], "the spool")
    recovery.fetcher()
    assert sorted(recovery.calls("ahead")) == others[:segments]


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


def test_help_that_is_lost_is_a_failure(installation):
    with open("/dev/full", "w") as full:
        command = [installation.bindir / "pg_upkeep", "restore-wal", "--help"]
        assert subprocess.run(command, stdout=full, stderr=subprocess.PIPE).returncode == FATAL
