"""The program's entry point."""

import subprocess


def run(installation, *arguments):
    command = [installation.bindir / "pg_upkeep", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_version_is_the_extensions(installation, new_cluster):
    session = new_cluster().connect()
    session.run("CREATE EXTENSION pg_upkeep")
    version = session.value("SELECT extversion FROM pg_extension WHERE extname = 'pg_upkeep'")
    assert run(installation, "--version").stdout.split()[:2] == ["pg_upkeep", version]


def test_mistyped_command_does_not_read_as_end_of_archive(installation):
    result = run(installation, "restore_wal", "a", "b", "c")
    assert result.returncode > 125
    assert 'unknown command "restore_wal"' in result.stderr


def test_misplaced_option_does_not_read_as_end_of_archive(installation):
    for option in ("-V", "--help"):
        assert run(installation, option, "restore-wal", "a", "b", "c").returncode > 125
    assert run(installation, "--help", "restore-wal").returncode == 0
