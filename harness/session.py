"""A connection to a private cluster that remembers the server's messages."""

import contextlib
import os
import socket
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Thread
from typing import Any, TypeVar

import psycopg

T = TypeVar("T")


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = 120) -> T:
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + timeout
    interval = 0.002
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(interval)
        interval = min(interval * 1.5, 0.05)
    return result


@dataclass(frozen=True)
class Notice:
    severity: str
    sqlstate: str
    text: str
    detail: str | None
    hint: str | None


class Session:
    """Every statement commits by itself, as in psql."""

    def __init__(self, **parameters: Any) -> None:
        self.connection = psycopg.connect(autocommit=True, prepare_threshold=None, **parameters)
        self.pid = self.connection.info.backend_pid
        self.notices: list[Notice] = []
        self.connection.add_notice_handler(self._remember)

    def _remember(self, message: psycopg.errors.Diagnostic) -> None:
        self.notices.append(
            Notice(
                message.severity_nonlocalized or "",
                message.sqlstate or "",
                message.message_primary or "",
                message.message_detail,
                message.message_hint,
            )
        )

    def run(self, *statements: str) -> list[Notice]:
        """Run the statements one by one, and return the messages that they raised."""
        self.notices = []
        for statement in statements:
            self.connection.execute(statement.encode())
        return self.notices

    def rows(self, query: str, *parameters: Any) -> list[tuple[Any, ...]]:
        return self.connection.execute(query.encode(), parameters or None).fetchall()

    def value(self, query: str, *parameters: Any) -> Any:
        """The first column of the first row, or None without rows."""
        rows = self.rows(query, *parameters)
        return rows[0][0] if rows else None

    def wait_for(self, query: str, *parameters: Any, timeout: float = 120) -> Any:
        return wait_for(lambda: self.value(query, *parameters), query, timeout)

    def start(self, *statements: str) -> Future[list[Notice]]:
        """Like run, in the background."""
        future: Future[list[Notice]] = Future()

        def work() -> None:
            try:
                future.set_result(self.run(*statements))
            except psycopg.Error as error:
                future.set_exception(error)

        Thread(target=work, daemon=True).start()
        return future

    def close(self) -> None:
        """Unless it is busy, wait for the server's process to exit, and so to release everything.

        The server keeps its end of the socket open until then.
        """
        if self.connection.closed or self.connection.info.transaction_status.name == "ACTIVE":
            self.connection.close()
            return
        with socket.socket(fileno=os.dup(self.connection.fileno())) as remaining:
            self.connection.close()
            remaining.settimeout(120)
            with contextlib.suppress(ConnectionError):
                while remaining.recv(4096):
                    pass

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
