"""A throwaway cluster under Patroni and etcd.

Neither can do without TCP, so unlike our other clusters this one listens on 127.0.0.1. Every
address is given, since the defaults could meet a real installation. The watchdog is off, since by
default Patroni would take the machine's device.
"""

import contextlib
import functools
import json
import os
import random
import re
import secrets
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.cluster import Cluster, Settings, as_server_user, die_with_parent, give_to_server
from harness.installation import (
    CHECKOUT,
    Installation,
    conda_prefix,
    exclusively,
    scratch_directory,
)
from harness.session import Session, wait_for

SCOPE = "shop"
LOOPBACK = "127.0.0.1"

# Below those that the kernel gives to clients, one of which could take a port during a restart.
PORTS = range(10_000, 32_000)

# The shortest life of the leader's key that Patroni allows, with the most patience that fits in it.
TIMING = {"ttl": 20, "loop_wait": 1, "retry_timeout": 9}


@functools.cache
def programs() -> Path:
    """Patroni gets a Python of its own, because the server's user may be unable to read ours."""
    prefix = conda_prefix("patroni", ["etcd 3.*", "python 3.12.*", "pip"])
    requirements = CHECKOUT / "tools/requirements/patroni.txt"
    installed = prefix / requirements.name
    with exclusively("download"):
        if not installed.exists() or installed.read_text() != requirements.read_text():
            pip = [str(prefix / "bin/python"), "-I", "-m", "pip", "install", "-q"]
            subprocess.run([*pip, "--root-user-action=ignore", "-r", requirements], check=True)
            installed.write_text(requirements.read_text())
    return prefix / "bin"


def free_ports() -> Iterator[int]:
    for port in random.sample(PORTS, len(PORTS)):
        try:
            socket.create_server((LOOPBACK, port)).close()
        except OSError:
            continue
        yield port


def bare_environment(home: Path) -> dict[str, str]:
    """Variables of the user's could aim Patroni or etcd at another cluster."""
    return {"PATH": os.defpath, "HOME": str(home), "LC_ALL": "C.UTF-8"}


def launch(command: list[Any], log_file: Path) -> subprocess.Popen[Any]:
    """Call this from the main thread. When that ends, a Patroni shuts its server down."""
    with log_file.open("ab") as log:
        return subprocess.Popen(
            command,
            cwd=log_file.parent,
            env=bare_environment(log_file.parent),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=functools.partial(die_with_parent, signal.SIGTERM),
            **as_server_user(),
        )


class Member(Cluster):
    """A server that Patroni starts and stops. Both write to one log."""

    def __init__(self, installation: Installation, name: str, port: int) -> None:
        super().__init__(installation)
        self.name, self.port = name, port
        self.environment["PGPORT"] = str(port)
        self.file = self.directory / "patroni.yml"
        self.patroni: subprocess.Popen[Any] | None = None

    def start(self, wait: bool = True) -> "Member":
        self.patroni = launch([programs() / "patroni", self.file], self.log_file)
        return self

    def halt(self, mode: str = "immediate") -> None:
        """As if the machine had failed: Patroni has no time to hand the leader's key over."""
        if self.patroni is not None:
            os.killpg(self.patroni.pid, signal.SIGKILL)
            self.patroni.wait()
            self.patroni = None
        self.run("pg_ctl", "stop", "-m", mode, "-D", self.data, check=False)

    def connect(self, dbname: str = "postgres", user: str = "postgres", **more: Any) -> Session:
        session = Session(
            host=str(self.directory), port=self.port, dbname=dbname, user=user, **more
        )
        self._sessions.append(session)
        return session


class Patroni(contextlib.ExitStack):
    """The members, their etcd, and an archive of WAL. Leaving a `with` block removes them all."""

    def __init__(self, installation: Installation) -> None:
        super().__init__()
        self.installation = installation
        self.members: list[Member] = []
        self.ports = free_ports()
        self.password = secrets.token_hex()
        self.etcd = f"{LOOPBACK}:{next(self.ports)}"
        self.directory = give_to_server(scratch_directory())
        self.directory.chmod(0o700)
        self.callback(shutil.rmtree, self.directory)
        self.archive = self.directory / "archive"
        self.archive.mkdir()
        give_to_server(self.archive)

    def start(self, names: list[str], parameters: Settings, restore_command: str) -> None:
        """The first member leads."""
        self.start_etcd()
        shared = {
            "use_pg_rewind": True,
            "parameters": dict(parameters),
            "recovery_conf": {"restore_command": restore_command},
            "pg_hba": [
                "local all all trust",
                "local replication all trust",
                f"host all all {LOOPBACK}/32 scram-sha-256",
                f"host replication all {LOOPBACK}/32 scram-sha-256",
            ],
        }
        for name in names:
            member = Member(self.installation, name, next(self.ports))
            self.enter_context(member)
            member.file.write_text(json.dumps(self.configuration(member, shared)))
            give_to_server(member.file)
            self.members.append(member.start())
            if name == names[0]:
                self.wait_until_settled()
        self.wait_until_settled()

    def start_etcd(self) -> None:
        clients, peers = f"http://{self.etcd}", f"http://{LOOPBACK}:{next(self.ports)}"
        options = {
            "name": "only",
            "data-dir": self.directory / "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"only={peers}",
        }
        log = self.directory / "etcd.log"
        etcd = launch([programs() / "etcd", *(f"--{k}={v}" for k, v in options.items())], log)
        self.callback(etcd.wait)
        self.callback(etcd.kill)
        wait_for(lambda: "ready to serve client" in log.read_text() or etcd.poll(), "etcd")
        if etcd.poll() is not None:
            raise RuntimeError(f"etcd exited:\n{log.read_text()}")

    def configuration(self, member: Member, shared: Settings) -> Settings:
        server, api = f"{LOOPBACK}:{member.port}", f"{LOOPBACK}:{next(self.ports)}"
        superuser = {"username": "postgres", "password": self.password}
        return {
            "scope": SCOPE,
            "name": member.name,
            "etcd3": {"hosts": self.etcd},
            "watchdog": {"mode": "off"},
            "restapi": {"listen": api, "connect_address": api, "authentication": superuser},
            "bootstrap": {
                "dcs": TIMING | {"postgresql": shared},
                "initdb": ["data-checksums", "no-sync", {"encoding": "UTF8"}, {"locale": "C"}],
            },
            "postgresql": {
                "listen": server,
                "connect_address": server,
                "bin_dir": str(self.installation.bindir),
                "data_dir": str(member.data),
                "pgpass": str(member.directory / "pgpass"),
                "use_unix_socket": True,
                "parameters": {"unix_socket_directories": str(member.directory)},
                "basebackup": ["no-sync", {"checkpoint": "fast"}],
                "authentication": {
                    "superuser": superuser,
                    "replication": superuser | {"username": "replicator"},
                },
            },
        }

    def ctl(self, command: str, *arguments: str) -> str:
        """Run patronictl, which exits with 0 even if a member refuses."""
        result = subprocess.run(
            [programs() / "patronictl", "-c", self.members[0].file, command, SCOPE, *arguments],
            cwd=self.directory,
            env=bare_environment(self.directory),
            stdin=subprocess.DEVNULL,
            text=True,
            capture_output=True,
        )
        if result.returncode != 0 or re.search(r"(?m)^(Failed|\w+ failed)", result.stdout):
            raise RuntimeError(f"patronictl {command} failed:\n{result.stdout}{result.stderr}")
        return result.stdout

    def rows(self) -> dict[str, dict[str, Any]]:
        return {row["Member"]: row for row in json.loads(self.ctl("list", "--format=json"))}

    def wait_until_settled(self) -> Member:
        """Wait until one of the live members leads and the others stream from it. Returns it."""

        def leader() -> Member | None:
            rows = self.rows()
            live = {each: rows.get(each.name, {}) for each in self.members if each.patroni}
            leaders = [each for each, row in live.items() if row.get("Role") == "Leader"]
            states = sorted(row.get("State", "") for row in live.values())
            is_whole = states == ["running"] + ["streaming"] * (len(live) - 1)
            timelines = {row.get("TL") for row in live.values()}
            return leaders[0] if leaders and is_whole and len(timelines) == 1 else None

        return wait_for(leader, "a leader with streaming replicas")

    def wait_for_pending_restarts(self) -> None:
        def all_pending() -> bool:
            return all(row.get("Pending restart") for row in self.rows().values())

        wait_for(all_pending, "every member to want a restart")
