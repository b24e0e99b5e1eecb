"""Throwaway clusters. They listen on a private Unix socket and die with this process."""

import contextlib
import ctypes
import hashlib
import os
import pwd
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from psycopg import pq
from psycopg.conninfo import make_conninfo

from harness.installation import Installation, exclusively, scratch_directory, state_directory
from harness.session import Session, wait_for

Settings = Mapping[str, object]

PR_SET_PDEATHSIG = 1
STOP_SIGNALS = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}


def as_server_user() -> dict[str, Any]:
    """Arguments for subprocess. PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def give_to_server(path: Path) -> Path:
    """Make a file or directory that root created the server's."""
    if user := as_server_user():
        os.chown(path, user["user"], user["group"])
    return path


def die_with_parent(how: signal.Signals = signal.SIGQUIT) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, how)


class Cluster:
    """A data directory, its log and its socket, in one directory that `remove` deletes."""

    def __init__(self, installation: Installation, data: Path | None = None) -> None:
        self.installation = installation
        self.directory = give_to_server(scratch_directory())
        self.directory.chmod(0o700)  # Whoever reaches the socket is trusted.
        self.data = data or self.directory / "data"
        self.log_file = self.directory / "server.log"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("PG")} | {
            "PGHOST": str(self.directory),
            "PGPORT": "5432",
            "PGUSER": "postgres",
            "PGDATABASE": "postgres",
            "HOME": str(self.directory),
            "LC_ALL": "C",
        }
        self.postmaster: subprocess.Popen[Any] | None = None
        self._sessions: list[Session] = []

    # Making the data directory

    def initdb(self, *options: str, checksums: bool = True) -> "Cluster":
        if checksums:
            options += ("--data-checksums",)
        elif self.installation.major >= 18:
            options += ("--no-data-checksums",)
        server = self.installation.bindir / "postgres"
        key = hashlib.sha256(repr((server, server.stat().st_mtime, options)).encode()).hexdigest()
        template = state_directory() / f"initdb-{key[:12]}"
        with exclusively("initdb"):
            if not template.exists():
                common = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]
                self.run("initdb", "-D", self.data, *common, *options)
                unfinished = template.with_suffix(".new")
                shutil.rmtree(unfinished, ignore_errors=True)
                subprocess.run(["cp", "-a", self.data, unfinished], check=True)
                unfinished.rename(template)
        return self.copy_from(template)

    def copy_from(self, data: Path) -> "Cluster":
        """Replace the data directory with a copy of a stopped one."""
        shutil.rmtree(self.data, ignore_errors=True)
        subprocess.run(["cp", "-a", data, self.data], check=True)
        return self

    def follow(self, primary: "Cluster") -> "Cluster":
        """Become a streaming standby of a running cluster."""
        options = ["--checkpoint=fast", "--no-sync", "--write-recovery-conf"]
        self.run("pg_basebackup", "-h", primary.directory, "-D", self.data, *options)
        return self

    def configure(self, settings: Settings) -> "Cluster":
        with (self.data / "postgresql.conf").open("a") as file:
            for name, value in settings.items():
                text = str(value).replace("\\", "\\\\").replace("'", "''")
                file.write(f"{name} = '{text}'\n")
        return self

    # Running it

    def start(self, wait: bool = True) -> "Cluster":
        """Call this from the main thread: the server dies with the thread that started it."""
        server = [str(self.installation.bindir / "postgres"), "-D", str(self.data)]
        with self.log_file.open("ab") as log:
            self.postmaster = subprocess.Popen(
                [*server, "-k", self.directory, "-p", "5432", "-c", "listen_addresses="],
                cwd=self.directory,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=die_with_parent,
                **as_server_user(),
            )
        if wait:
            self.wait_until_ready()
        return self

    def wait_until_ready(self, timeout: float = 120) -> None:
        address = make_conninfo(
            host=str(self.directory),
            port=5432,
            user="postgres",
            dbname="postgres",
            connect_timeout=3,
        )

        def accepts_connections() -> bool:
            if not self.running():
                raise RuntimeError(f"the server exited:\n{self.log()[-4000:]}")
            return pq.PGconn.ping(address.encode()) == pq.Ping.OK

        wait_for(accepts_connections, "the server to start", timeout)

    def running(self) -> bool:
        return self.postmaster is not None and self.postmaster.poll() is None

    def halt(self, mode: str = "immediate") -> None:
        """Stop the server, but leave the sessions, which other threads may be using."""
        if self.postmaster is not None:
            self.postmaster.send_signal(STOP_SIGNALS[mode])
            self.postmaster.wait()
            self.postmaster = None

    def stop(self, mode: str = "fast") -> None:
        self.halt(mode)
        for session in self._sessions:
            session.close()
        self._sessions.clear()

    def restart(self, mode: str = "fast") -> None:
        self.stop(mode)
        self.start()

    def reload(self, settings: Settings) -> None:
        """Change settings. New sessions see them once this returns."""

        def loaded_at() -> Any:
            with self.connect() as session:
                return session.value("SELECT pg_conf_load_time()")

        before = loaded_at()
        self.configure(settings).run("pg_ctl", "-D", self.data, "reload")
        wait_for(lambda: loaded_at() != before, "the reload")

    def remove(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self.stop("immediate")
        shutil.rmtree(self.directory, ignore_errors=True)

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    # Using it

    def connect(self, dbname: str = "postgres", user: str = "postgres", **more: Any) -> Session:
        session = Session(host=str(self.directory), port=5432, dbname=dbname, user=user, **more)
        self._sessions.append(session)
        return session

    def run(
        self, program: str | Path, *arguments: object, check: bool = True, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Run a program of the installation as the server's user, aimed at this cluster."""
        result = subprocess.run(
            [self.installation.bindir / program, *map(str, arguments)],
            cwd=self.directory,
            env=self.environment,
            text=True,
            capture_output=True,
            **as_server_user(),
            **options,
        )
        if check and result.returncode != 0:
            raise RuntimeError(f"{program} failed:\n{result.stdout}{result.stderr}")
        return result

    def wait_for_replay(self, primary: "Cluster") -> None:
        """Wait until this standby has replayed all that the primary has logged so far."""
        with primary.connect() as source, self.connect() as replica:
            # A message that is flushed at once, and that needs no transaction ID.
            flush = ", true" if primary.installation.major >= 17 else ""
            end = source.value(f"SELECT pg_logical_emit_message(false, 'sync', ''{flush})::text")
            replica.wait_for("SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", end)

    def log(self) -> str:
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""
