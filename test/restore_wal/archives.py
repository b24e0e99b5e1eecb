"""A base backup with its WAL archive, and recoveries from them."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import wal_mutation

from harness.cluster import Cluster, give_to_server
from harness.session import wait_for

DIGEST = "SELECT count(*), sum(hashtext(t::text)::bigint) FROM t"
SPOOL = "pg_wal/pgsql_tmp_upkeep"
ABSENT = 1
FATAL = 200


def new_directory(path):
    path.mkdir()
    return give_to_server(path)


def archive_to(directory):
    return {"archive_mode": "on", "archive_command": f"cp %p {directory}/%f"}


def finish_segment(session):
    """Switch to the next segment, and return the name of this one once it is archived."""
    name = session.value("SELECT pg_walfile_name(pg_switch_wal() - 1)")
    session.wait_for(
        "SELECT NOT EXISTS (SELECT FROM pg_ls_archive_statusdir() WHERE name = %s)", f"{name}.ready"
    )
    return name


@dataclass
class Archive:
    backup: Path
    directory: Path
    digest: list
    segments: list[str]

    def self_contained(self):
        """A segment of many pages that shares no record with its neighbours."""
        for name in self.segments[1:-1]:
            content = (self.directory / name).read_bytes()
            first, *_, last = wal_mutation.records_of(content)
            fresh = first.start == wal_mutation.LONG_PAGE_HEADER
            if fresh and last.end > 300_000 and wal_mutation.is_switch(last.read(content)):
                return name
        raise AssertionError("the archive has no such segment")


def make_archive(cluster, segments, rows_in_each=3000):
    """From a cluster that has not been started. Some segments are full, some end in a switch."""
    directory = new_directory(cluster.directory / "archive")
    backup = cluster.directory / "backup"
    cluster.start().stop()  # The control file learns the settings.
    subprocess.run(["cp", "-a", cluster.data, backup], check=True)
    with cluster.configure(archive_to(directory)).start().connect() as session:
        session.run("CREATE TABLE t (id int PRIMARY KEY, body text)")
        for number in range(segments):
            rows = rows_in_each * (3 if number % 4 == 3 else 1)
            session.run(
                f"INSERT INTO t SELECT {number} * 100000 + i, repeat(md5(i::text), 2)"
                f" FROM generate_series(1, {rows}) i"
            )
            finish_segment(session)
        digest = session.rows(DIGEST)
    cluster.stop("immediate")
    return Archive(backup, directory, digest, sorted(os.listdir(directory)))


def make_timelines(new_cluster):
    """Three timelines. Each leaves its parent within a segment, and the parent goes on."""
    parent = new_cluster(initdb=["--wal-segsize=1"], start=False)
    archive = make_archive(parent, segments=4)
    session = parent.start().connect()
    for timeline in (2, 3):
        session.run(f"UPDATE t SET body = 'before {timeline}' WHERE id % 7 = {timeline}")
        session.run(f"SELECT pg_create_restore_point('fork {timeline}')")
        session.run("UPDATE t SET body = 'abandoned'")
        finish_segment(session)
        parent.stop("immediate")

        parent = new_cluster.empty().copy_from(archive.backup)
        (parent.data / "recovery.signal").touch()
        parent.configure(
            archive_to(archive.directory)
            | {
                "restore_command": f"cp {archive.directory}/%f %p",
                "recovery_target_name": f"fork {timeline}",
                "recovery_target_action": "promote",
            }
        )
        session = parent.start().connect()
        session.wait_for("SELECT NOT pg_is_in_recovery()")
        session.run(f"UPDATE t SET body = body || ' on {timeline}'")
    finish_segment(session)
    archive.digest = session.rows(DIGEST)
    parent.stop("immediate")
    return archive


class Recovery:
    """A copy of the backup, and a fetch script that logs its calls.

    The script's own lines see the file's name in $1, the path in $2, and $archive.
    `first_time WORD` succeeds once, and `ahead` succeeds in a fetch for the spool.
    """

    def __init__(self, cluster: Cluster, archive: Archive):
        self.cluster = cluster.copy_from(archive.backup)
        self.archive = archive
        self.work = new_directory(cluster.directory / "work")
        self.spool = cluster.data / SPOOL
        self.program = cluster.installation.bindir / "pg_upkeep"
        self.command = f"sh {self.work}/fetch %f %p"
        self.script("")

    def script(self, lines):
        new = self.work / "fetch.new"
        new.write_text(
            f"archive={self.archive.directory} work={self.work} path=$2\n"
            'first_time() { mkdir "$work/once-$1" 2>/dev/null; }\n'
            'ahead() { [ "${path#*pgsql_tmp}" != "$path" ]; }\n'
            'if ahead; then kind=ahead; else kind=direct; fi; echo "$1 $kind" >>"$work/calls"\n'
            f"{lines}\n"
            'exec cp "$archive/$1" "$2"\n'
        )
        new.chmod(0o644)
        new.rename(self.work / "fetch")
        return self

    def calls(self, kind):
        file = self.work / "calls"
        lines = [line.split() for line in file.read_text().splitlines()] if file.exists() else []
        return [name for name, how in lines if how == kind]

    def configure(self, options="", command=None, signal="recovery"):
        inner = shlex.quote((command or self.command).replace("%", "%%").replace("%%r", "%r"))
        wrapped = f"{self.program} restore-wal -v {options} %f %p {inner}"
        self.cluster.configure({"restore_command": wrapped})
        give_to_server(self.touch(f"{signal}.signal"))
        return self

    def touch(self, name):
        (self.cluster.data / name).touch()
        return self.cluster.data / name

    def run(self, options="", command=None):
        """Recover to the end of the archive, and return the digest of the data."""
        self.configure(options, command).cluster.start()
        return self.promoted_digest()

    def promoted_digest(self):
        with self.cluster.connect() as session:
            session.wait_for("SELECT NOT pg_is_in_recovery()")
            return session.rows(DIGEST)

    def run_until_it_stops(self, options="", command=None):
        """Return the log of a recovery that must end the server without promoting it."""
        self.configure(options, command).cluster.start(wait=False)
        wait_for(lambda: not self.cluster.running() or self.promoted(), "the server to stop")
        assert not self.promoted()
        assert (self.cluster.data / "recovery.signal").exists()
        return self.cluster.log()

    def promoted(self):
        return "selected new timeline" in self.cluster.log()

    def idle_standby(self):
        """Start a standby without a restore_command, so that a test can make the requests."""
        self.touch("standby.signal")
        self.cluster.start()
        return self

    def request(self, name, options="", command=None, path="pg_wal/RECOVERYXLOG"):
        (self.cluster.data / path).unlink(missing_ok=True)
        arguments = ["restore-wal", "-v", *shlex.split(options), name, path]
        arguments.append(command or self.command)
        return self.cluster.run(
            "/usr/bin/env", "-C", self.cluster.data, self.program, *arguments, check=False
        )

    def serves(self, name, options="", command=None):
        """Request a segment, check what arrives, and return whether the spool had it."""
        result = self.request(name, options, command)
        assert result.returncode == 0, result.stderr
        restored = self.cluster.data / "pg_wal/RECOVERYXLOG"
        assert restored.read_bytes() == (self.archive.directory / name).read_bytes()
        return "from the spool" in result.stderr

    def spooled(self):
        try:
            return sorted(name for name in os.listdir(self.spool) if len(name) == 24)
        except FileNotFoundError:
            return []

    def hits(self):
        return self.cluster.log().count("from the spool")

    def helpers(self):
        """The processes of the wrapper and of its commands that work for this cluster."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                ours = (process / "cwd").readlink() == self.cluster.data
                if ours and (process / "comm").read_text() != "postgres\n":
                    found.append(int(process.name))
            except OSError:
                continue
        return found

    def fetcher(self):
        """The background process, once it has no job left."""
        return wait_for(lambda: len(found := self.helpers()) == 1 and found[0], "an idle fetcher")

    def wait_until_tidy(self):
        wait_for(lambda: not self.helpers() and not self.spool.exists(), "the fetcher to leave")
