"""Whatever ends restore-wal, nothing stays that troubles the server's tools."""

import contextlib
import fcntl
import os
import re
import signal
import socket
import stat

import pytest
from restore_wal.archives import ABSENT, DIGEST, Recovery, make_archive, new_directory

from harness import pgbackrest
from harness.cluster import give_to_server
from harness.session import wait_for

HANG = 'head -c 9000 "$archive/$1" >"$2"; touch "$work/hanging-$kind"; sleep 600 | cat'


def kill_all(recovery):
    """As the end of a container does. Stopped first, so that none can tidy up after another."""
    while helpers := recovery.helpers():
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in helpers:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)


def special_files(directory):
    kinds = {file: stat.S_IFMT(file.lstat().st_mode) for file in directory.rglob("*")}
    return [file for file, kind in kinds.items() if kind not in (stat.S_IFREG, stat.S_IFDIR)]


def wal_clutter(recovery):
    names = os.listdir(recovery.cluster.data / "pg_wal")
    return {n for n in names if not n.startswith("0000")} - {"archive_status", "summaries"}


def killed_while_fetching(recovery):
    """A standby with whole and half-fetched segments in its spool, and one half-fetched for it."""
    segments = recovery.archive.segments
    recovery.script(f"case $1 in {segments[0]}|{segments[1]}) ;; *) {HANG};; esac")
    recovery.command = f"exec {recovery.command}"
    recovery.idle_standby().serves(segments[0], "--spool-size=2")
    wait_for(lambda: recovery.spooled() and (recovery.work / "hanging-ahead").exists(), "the spool")
    recovery.script('ahead && exit 1; head -c 9000 "$archive/$1" >"$2"; kill -KILL $PPID')
    recovery.request(segments[-1], "--spool-size=2")
    kill_all(recovery)
    assert len(wal_clutter(recovery)) > 1
    return recovery


@pytest.mark.parametrize("role", ["target", "source", "running source"])
def test_pg_rewind_after_a_kill(new_cluster, role):
    primary = new_cluster({"wal_keep_size": "1GB"}, initdb=["--wal-segsize=1"], start=False)
    recovery = Recovery(new_cluster.empty(), make_archive(primary, segments=5))
    recovery.cluster.configure({"primary_conninfo": f"host={primary.directory} user=postgres"})
    primary.start()
    promoted = killed_while_fetching(recovery).cluster
    promoted.wait_for_replay(primary)
    assert promoted.connect().value("SELECT pg_promote()")
    promoted.connect().run("DELETE FROM t WHERE id % 2 = 0", "CHECKPOINT")
    primary.connect().run("DELETE FROM t WHERE id % 3 = 0")

    target, source = (promoted, primary) if role == "target" else (primary, promoted)
    target.stop()
    if role == "running source":
        origin = f"--source-server=host={source.directory} user=postgres"
    else:
        source.stop()
        origin = f"--source-pgdata={source.data}"
    target.run("pg_rewind", "-D", target.data, origin, "--no-sync")
    assert not list(target.data.rglob("pgsql_tmp_upkeep"))

    if not source.running():
        source.start()
    (target.data / "standby.signal").touch()
    with (target.data / "postgresql.auto.conf").open("a") as file:
        file.write(f"primary_conninfo = 'host={source.directory} user=postgres'\n")
    target.start().wait_for_replay(source)
    assert target.connect().rows(DIGEST) == source.connect().rows(DIGEST)


def test_the_other_tools_say_nothing_after_a_kill(recovery):
    cluster = killed_while_fetching(recovery).cluster
    wal, backup = cluster.data / "pg_wal", cluster.directory / "copy"
    assert special_files(cluster.data) == []

    def quietly(*command):
        assert cluster.run(*command).stderr == "", command

    assert cluster.connect().value("SELECT pg_promote()")
    quietly("pg_basebackup", "-D", backup, "-c", "fast", "--no-sync")
    quietly("pg_verifybackup", backup)
    quietly("pg_combinebackup", "--no-sync", "-o", cluster.directory / "combined", backup)
    cluster.stop()
    quietly("/bin/tar", "-cf", cluster.directory / "data.tar", "data")
    quietly("/bin/cp", "-r", cluster.data, cluster.directory / "plain")
    quietly("pg_checksums", cluster.data)
    start = re.search(r"REDO location: +(\S+)", cluster.run("pg_controldata", "data").stdout)[1]
    quietly("pg_waldump", "-p", wal, "-t", "2", "-s", start, "-n", "1")
    quietly("pg_archivecleanup", wal, recovery.archive.segments[0])
    if pgbackrest.PROGRAM:
        program = [*pgbackrest.Repository(cluster, []).program, "--log-level-stderr=warn"]
        quietly(*program, "--no-online", "--repo1-retention-full=1", "--type=full", "backup")
        quietly(
            *program, "--delta", "--type=none", f"--spool-path={cluster.directory}/queue", "restore"
        )
    quietly("pg_resetwal", cluster.data)
    cluster.start().restart("immediate")  # Crash recovery flushes every file.
    assert "could not" not in cluster.log().rpartition("was interrupted")[2]


def leave_as_the_first_release_did(recovery):
    """Return its socket."""
    give_to_server(recovery.touch("pg_wal/RECOVERYXLOG.fetching"))
    give_to_server(recovery.touch(new_directory(recovery.spool) / recovery.archive.segments[1]))
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(recovery.spool / "fetcher"))
    give_to_server(recovery.spool / "fetcher")
    return listener


@pytest.mark.parametrize("options", ["", "--jobs=0"])
@pytest.mark.parametrize("left_by", ["this release", "the first release"])
def test_the_servers_next_request_tidies_up(recovery, left_by, options):
    if left_by == "this release":
        killed_while_fetching(recovery)
    else:
        leave_as_the_first_release_did(recovery.idle_standby()).close()
    assert (
        recovery.script("exit 1").request(recovery.archive.segments[0], options).returncode
        == ABSENT
    )
    assert wal_clutter(recovery) == set()


def test_pg_rewinds_request_removes_only_what_it_has_not_listed(recovery):
    leave_as_the_first_release_did(recovery).close()
    name = recovery.archive.segments[5]
    assert recovery.request(name, path=recovery.cluster.data / "pg_wal" / name).returncode == 0
    assert special_files(recovery.cluster.data) == []
    assert recovery.spooled()
    assert "RECOVERYXLOG.fetching" in wal_clutter(recovery)


def test_a_running_fetcher_of_the_first_release_is_told_to_leave(recovery):
    """It leaves at a request of 40 bytes that is not meant for it."""
    segments = recovery.idle_standby().archive.segments
    with leave_as_the_first_release_did(recovery) as listener:
        lock = os.open(recovery.spool, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        listener.listen()
        listener.setblocking(False)
        assert not recovery.serves(segments[1])
        with listener.accept()[0] as connection:
            assert connection.recv(100) == bytes(40)
        os.close(lock)
    recovery.serves(segments[2])
    assert recovery.serves(segments[3])


@pytest.mark.parametrize("victim", ["request", "job", "fetcher"])
def test_no_command_outlives_the_process_that_ran_it(recovery, victim):
    segments = recovery.idle_standby().archive.segments
    kind = "direct" if victim == "request" else "ahead"
    pid = "$(cut -d' ' -f4 /proc/$PPID/stat)" if victim == "fetcher" else "$PPID"
    recovery.script(
        f"if [ $kind = {kind} ]; then\n  trap '' TERM; exec >/dev/null 2>&1\n"
        f'  sleep 600 | {{ touch "$work/killed"; kill -KILL {pid}; cat; }}\nfi'
    )
    recovery.request(segments[0], "--spool-size=1", f"exec {recovery.command}")
    wait_for((recovery.work / "killed").exists, "the kill")
    if victim == "job":
        recovery.fetcher()
    else:
        wait_for(lambda: not recovery.helpers(), "the command's end")


def test_a_command_that_escaped_cannot_spoil_a_later_fetch(recovery):
    recovery.script('echo "$2" >>"$work/paths"; exit 7')
    for _ in range(2):
        recovery.request(recovery.archive.segments[0], "--retries=1 --absent-exit-codes=1")
    assert len(set((recovery.work / "paths").read_text().split())) == 4


@pytest.mark.parametrize("end", ["fast", "immediate", "target"])
def test_the_spool_goes_before_the_server_does(recovery, end):
    """A tool that is started next must not see files vanish. Here the postmaster is held up."""
    segments = recovery.archive.segments
    recovery.script(f"""ahead && [ $1 = {segments[7]} ] && trap '' TERM && {{ {HANG}; }}""")
    target = {"recovery_target_lsn": f"0/{int(segments[3][-8:], 16) * 2**20 + 5000:X}"}
    cluster = recovery.configure().cluster.configure(target).start()
    session = cluster.connect()
    session.wait_for("SELECT pg_get_wal_replay_pause_state() = 'paused'")
    wait_for((recovery.work / "hanging-ahead").exists, "a job that is slow to end")
    checkpointer = session.value("SELECT pid FROM pg_stat_activity WHERE backend_type ~ '^checkp'")
    startup = session.value("SELECT pid FROM pg_stat_activity WHERE backend_type = 'startup'")

    os.kill(checkpointer, signal.SIGSTOP)
    try:
        if end == "target":
            os.kill(startup, signal.SIGTERM)  # It exits by itself, as it does at such a target.
        else:
            cluster.run("pg_ctl", "-D", cluster.data, "-m", end, "-W", "stop")
        wait_for(lambda: not recovery.spool.exists(), "the spool to go")
        assert cluster.running()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(checkpointer, signal.SIGCONT)
    cluster.postmaster.wait()


@pytest.mark.parametrize("end", ["promotion", "failure"])
def test_the_spool_is_gone_when_the_last_request_returns(recovery, end):
    if end == "failure":
        recovery.script(f"[ $1 = {recovery.archive.segments[3]} ] && exit 7")
    recovery.configure("--absent-exit-codes=1 --retries=0")
    wrapped = recovery.cluster.run("postgres", "-D", "data", "-C", "restore_command").stdout.strip()
    watched = f"{wrapped}; code=$?; ls pg_wal >{recovery.work}/listing; exit $code"
    recovery.cluster.configure({"restore_command": watched, "hot_standby": "off"})
    recovery.cluster.run("postgres", "--single", "-D", "data", "postgres", input="", check=False)
    assert recovery.calls("ahead")
    assert (recovery.cluster.data / "recovery.signal").exists() == (end == "failure")
    assert recovery.spool.name not in (recovery.work / "listing").read_text()
