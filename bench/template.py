"""A stopped data directory from which every timed run starts afresh."""

import contextlib
import hashlib
import json
import shutil
import subprocess
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import outcome
from bench.volume import Volume
from harness import machine
from harness.cluster import Cluster, Settings, give_to_server
from harness.installation import Installation
from harness.workloads import Workload
from harness.wraparound import control_value

SEGMENT_BYTES = 16 * 2**20
SEGMENTS_PER_ID = 256

# Loading is not timed, and must leave the tables as the statements made them.
LOAD_SETTINGS = {"fsync": "off", "max_wal_size": "2GB", "maintenance_work_mem": "512MB"}

# No standby follows a workload's template, so it can be loaded with next to no WAL.
QUICK_SETTINGS = LOAD_SETTINGS | {
    "wal_level": "minimal",
    "max_wal_senders": 0,
    "full_page_writes": "off",
    "shared_buffers": "256MB",
    "jit": "off",
}

TOOLS = (
    "CREATE EXTENSION pg_buffercache",
    "CREATE TABLE warm_up AS SELECT 1 AS id",
    "CREATE INDEX ON warm_up (id)",
)


@dataclass(frozen=True)
class Reference:
    """What stock's vacuum made of a copy of the template. Every timed run must end the same."""

    outcome: outcome.Outcome
    wal_bytes: int


def segment_name(number: int) -> str:
    return f"{1:08X}{number // SEGMENTS_PER_ID:08X}{number % SEGMENTS_PER_ID:08X}"


def segments(cluster: Cluster) -> Iterator[Path]:
    return (cluster.data / "pg_wal").glob("0" * 7 + "*")


class Template:
    """Either `load` makes the data directory step by step, or `prepare` makes a workload's."""

    def __init__(
        self, installation: Installation, volume: Volume | None = None, store: Path | None = None
    ) -> None:
        self.source = Cluster(installation).initdb().configure({"autovacuum": "off"})
        self.origin = self.source.data
        self.store = store or self.source.directory / "store"
        self._owns_store = store is None
        self.work = Cluster(installation, volume.path / "data" if volume else None)
        self.volume = volume or Volume(self.work.directory)
        self.spare_wal = self.volume.path / "spare_wal"
        self.spare_wal.mkdir()

    def load(self, statements: Sequence[str]) -> None:
        """Change the template. Nothing has read the tables afterwards."""
        with self._loading(LOAD_SETTINGS) as server:
            server.connect().run(*statements)

    def prepare(self, workload: Workload) -> Reference:
        """Start the next runs from this workload, which is built unless the store has it.

        Stock builds it, so it stays valid when the extension changes.
        """
        version = self.source.installation.version
        key = hashlib.sha256(repr((QUICK_SETTINGS, TOOLS, workload.setup)).encode()).hexdigest()[:8]
        stored = self.store / f"{workload.name}-{version}-{key}"
        if not stored.exists():
            if self._owns_store:
                shutil.rmtree(self.store, ignore_errors=True)
            self._build(workload, stored)
        self.origin = stored
        facts = json.loads((stored / "reference.json").read_text())
        return Reference(outcome.Outcome(**facts["outcome"]), facts["wal_bytes"])

    def _build(self, workload: Workload, stored: Path) -> None:
        self.source.initdb().configure({"autovacuum": "off"})
        with self._loading(QUICK_SETTINGS) as server:
            server.connect().run(*TOOLS, *workload.setup)
            if workload.client:
                workload.client(server)

        # With no checkpoint, this is the least WAL that stock can write.
        with Cluster(self.source.installation).copy_from(self.source.data) as copy:
            settings = LOAD_SETTINGS | {"shared_buffers": "256MB", "max_wal_size": "64GB"}
            session = copy.configure(settings).start().connect()
            figures = outcome.report(session.run(workload.statement("PARALLEL 0")), engine=False)
            reference = Reference(outcome.observed(session, figures), figures["wal"])
        (self.source.data / "reference.json").write_text(json.dumps(asdict(reference)))

        self.store.mkdir(parents=True, exist_ok=True)
        unfinished = self.store / f"unfinished-{uuid.uuid4().hex}"
        subprocess.run(["mv", self.source.data, unfinished], check=True)  # It keeps the owner.
        unfinished.rename(stored)

    @contextlib.contextmanager
    def _loading(self, settings: Settings) -> Iterator[Cluster]:
        configuration = self.source.data / "postgresql.conf"
        original = configuration.read_text()
        yield self.source.configure(settings).start()
        self.source.stop()
        configuration.write_text(original)

        # Only the shutdown checkpoint is needed.
        first = self._number(control_value(self.source, "REDO WAL file"))
        for segment in segments(self.source):
            if self._number(segment.name) not in (first, first + 1):
                segment.unlink()

    @staticmethod
    def _number(name: str) -> int:
        return int(name[8:16], 16) * SEGMENTS_PER_ID + int(name[16:], 16)

    def _keep_spare_wal(self) -> None:
        for segment in segments(self.work):
            segment.rename(self.spare_wal / uuid.uuid4().hex)

    def _recycle_wal(self, wal_bytes: int) -> None:
        """Put written segments in place, as a server that has run for a while has them."""
        wal = self.work.data / "pg_wal"
        last = max(self._number(segment.name) for segment in segments(self.work))
        spares = list(self.spare_wal.iterdir())
        for number in range(last + 1, last + 2 + wal_bytes // SEGMENT_BYTES):
            segment = wal / segment_name(number)
            if spares:
                # An earlier run may have left records that are valid at this very address.
                with spares.pop().rename(segment).open("r+b") as file:
                    file.write(bytes(8192))
            else:
                segment.write_bytes(bytes(SEGMENT_BYTES))
                give_to_server(segment)

        # Each run brings the template's own segments, which would fill a small volume in time.
        for spare in spares:
            spare.unlink()

    @contextlib.contextmanager
    def running(
        self, settings: Settings, wal_bytes: int, flush_ms: float, cold: bool = False
    ) -> Iterator[Cluster]:
        """A server on a fresh copy, with nothing in its buffers and nothing left to write."""
        self._keep_spare_wal()
        self.work.copy_from(self.origin).configure(settings)
        self._recycle_wal(wal_bytes)
        subprocess.run(["sync", "--file-system", self.work.data], check=True)
        machine.make_warm(segments(self.work))
        if cold:
            machine.make_cold(self._large_files())
        else:
            machine.make_warm(self._large_files())
        machine.set_flush_latency(self.work, flush_ms)
        try:
            yield self.work.start()
        finally:
            self.work.stop("immediate")

    def _large_files(self) -> Iterator[Path]:
        return (f for f in (self.work.data / "base").glob("*/*") if f.stat().st_size > 2**20)

    def __enter__(self) -> "Template":
        return self

    def __exit__(self, *_: object) -> None:
        self.source.remove()
        self.work.remove()
