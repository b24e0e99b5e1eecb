"""What the replay suites share: WAL of random updates, and timed recoveries of it."""

import contextlib
import functools
import math
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import volume
from bench.measure import Run, Sample, Side
from bench.volume import Volume
from harness import machine
from harness.cluster import Cluster, Settings, give_to_server
from harness.session import Session

ROWS_PER_PAGE = 30
PAGE = 8192
PAGES_PER_MEGABYTE = 2**20 // PAGE
LARGE_FILE = 2**19
DIGEST = "SELECT count(*), sum(hashtext(pad) # id # n) FILTER (WHERE n > 0) FROM t"

PREFETCH: Settings = {"shared_preload_libraries": "pg_upkeep", "pg_upkeep.prefetch": "on"}
OFF: Settings = {"recovery_prefetch": "off"}
DEEP: Settings = {"maintenance_io_concurrency": 1000, "wal_decode_buffer_size": "16MB"}

# These only shorten what follows the redo of a crash recovery, which neither flushes nor logs.
QUICK_CHECK: Settings = {"fsync": "off", "checkpoint_flush_after": 0, "full_page_writes": "off"}

# Only for the primary: the copies that recover get the defaults.
WRITER = {
    "fsync": "off",
    "autovacuum": "off",
    "shared_buffers": "2GB",
    "max_wal_size": "100GB",
    "wal_keep_size": "100GB",
    "checkpoint_timeout": "1d",
}

# Each update is a transaction. With a rate, it keeps to that many a second.
UPDATER = """
CREATE PROCEDURE update_rows(updates int, first_row int, row_count int, rate float8 = NULL)
LANGUAGE plpgsql AS $$
DECLARE
    began timestamptz := clock_timestamp();
    chosen int;
BEGIN
    FOR i IN 1..updates LOOP
        chosen := first_row + floor(random() * row_count);
        UPDATE t SET n = n + 1, pad = repeat(md5(i::text), 6) WHERE id = chosen;
        COMMIT;
        IF rate IS NOT NULL AND i % 50 = 0 THEN
            PERFORM pg_sleep_until(began + i / rate * interval '1 s');
        END IF;
    END LOOP;
END $$"""


@dataclass
class Workload:
    """A running primary, and a copy of it from before the updates."""

    primary: Cluster
    session: Session
    backup: Path
    megabytes: int
    digest: Any = None

    @property
    def pages(self) -> int:
        return self.megabytes * PAGES_PER_MEGABYTE

    def update(self, updates: float, pages: range | None = None) -> None:
        pages = pages or range(self.pages)
        rows = f"{pages.start * ROWS_PER_PAGE}, {len(pages) * ROWS_PER_PAGE}"
        self.session.run(f"CALL update_rows({math.ceil(updates)}, {rows})")

    def finish(self, wal: Path | None = None) -> None:
        """End the primary, and put its WAL in the backup or in another directory."""
        last = self.session.value("SELECT pg_walfile_name(pg_switch_wal() - 1)")
        self.digest = self.session.rows(DIGEST)
        self.primary.stop("immediate")
        for segment in (self.primary.data / "pg_wal").glob("0*"):
            if segment.name <= last:
                segment.rename((wal or self.backup / "pg_wal") / segment.name)
        shutil.rmtree(self.primary.data)


@contextlib.contextmanager
def workload(run: Run, megabytes: float, images: bool, *initdb: str) -> Iterator[Workload]:
    """A table of this size, times the run's scale, with shared buffers of a sixteenth of that."""
    size = max(round(megabytes * run.scale), 2)
    with Cluster(run.installation).initdb(*initdb) as primary:
        defaults = (primary.data / "postgresql.conf").read_text()
        session = primary.configure(WRITER | {"full_page_writes": images}).start().connect()
        session.run(
            "SELECT setseed(0)",
            "CREATE TABLE t (id int, n int, pad text) WITH (fillfactor = 89)",
            "INSERT INTO t SELECT i, 0, repeat('x', 200)"
            f" FROM generate_series(0, {size * PAGES_PER_MEGABYTE * ROWS_PER_PAGE - 1}) i",
            "ALTER TABLE t ADD PRIMARY KEY (id)",
            UPDATER,
            "VACUUM (FREEZE, ANALYZE)",
        )
        primary.reload({"wal_keep_size": 0, "max_wal_size": "32MB", "min_wal_size": "32MB"})
        session.run("SELECT pg_switch_wal()", "CHECKPOINT")
        primary.reload(WRITER)

        backup = primary.directory / "backup"
        subprocess.run(["cp", "-a", primary.data, backup], check=True)
        (backup / "postmaster.pid").unlink()
        buffers = max(size * 1024 // 16, 1024)
        (backup / "postgresql.conf").write_text(
            f"{defaults}\nshared_buffers = {buffers}kB\nlog_line_prefix = '%n '\n"
        )
        yield Workload(primary, session, backup, size)


def wait_for_log(cluster: Cluster, text: str, timeout: float = math.inf) -> float | None:
    """The time of the first line with this text."""
    deadline = time.monotonic() + timeout
    while not (found := re.search(rf"^([\d.]+) LOG:  {text}", cluster.log(), re.MULTILINE)):
        if not cluster.running():
            raise RuntimeError(f"the server exited:\n{cluster.log()[-4000:]}")
        if time.monotonic() > deadline:
            return None
        time.sleep(0.02)
    return float(found[1])


def make_ready(cluster: Cluster, cold: bool = True) -> None:
    subprocess.run(["sync", "--file-system", cluster.data], check=True)
    if cold:
        machine.make_cold(
            file for file in cluster.data.rglob("*") if file.stat().st_size > LARGE_FILE
        )


def check(cluster: Cluster, digest: Any) -> None:
    cluster.wait_until_ready()
    if cluster.connect().rows(DIGEST) != digest:
        raise RuntimeError("the recovered data differ from the primary's")


def _copy_changed_pages(source: Path, target: Path) -> None:
    with source.open("rb") as original, target.open("r+b", buffering=0) as copy:
        for offset in range(0, source.stat().st_size, PAGE):
            if (page := original.read(PAGE)) != os.pread(copy.fileno(), PAGE, offset):
                os.pwrite(copy.fileno(), page, offset)
        copy.truncate(source.stat().st_size)


def copy_backup(backup: Path, data: Path) -> None:
    """Make an exact copy. Large files that an earlier run left are mended, which is quicker."""
    earlier = data.rename(data.with_name("earlier")) if data.exists() else None

    def copy(source: str, target: str) -> None:
        left = earlier / Path(source).relative_to(backup) if earlier else None
        if left and left.exists() and left.stat().st_size > LARGE_FILE:
            _copy_changed_pages(Path(source), left.rename(target))
        else:
            shutil.copy(source, target)

    shutil.copytree(backup, data, copy_function=copy)
    for path in (data, *data.rglob("*")):
        give_to_server(path)
    if earlier:
        shutil.rmtree(earlier)


def restored(load: Workload, disk: Volume, settings: Settings) -> Cluster:
    copy_backup(load.backup, disk.path / "data")
    return Cluster(load.primary.installation, disk.path / "data").configure(settings)


def recover(
    load: Workload,
    disk: Volume,
    settings: Settings,
    cold: bool = True,
    timeout: float = math.inf,
    watch: Callable[[Cluster], Sample] | None = None,
) -> Sample:
    """Time the redo of a crash recovery. The checkpoint after it is the same for every side."""
    with restored(load, disk, {**QUICK_CHECK, **settings}) as cluster:
        make_ready(cluster, cold)
        with disk.limited() as traffic:
            cluster.start(wait=False)
            watched = watch(cluster) if watch else {}
            began = wait_for_log(cluster, "redo starts")
            ended = wait_for_log(cluster, "redo done", timeout)
        if began is None or ended is None:
            return {"seconds": math.inf}
        check(cluster, load.digest)
        return {"seconds": ended - began} | traffic | watched


def tuned(load: Workload, disk: Volume) -> Settings:
    """The better of the two ways to tune the server's own prefetcher, by one trial of each."""
    deep = recover(load, disk, DEEP)["seconds"]
    return OFF if recover(load, disk, OFF, timeout=deep)["seconds"] < deep else DEEP


def compare(run: Run, case: str, load: Workload, volume_name: str) -> None:
    with volume.mounted(volume_name, 1 + load.megabytes * 3 / 1024) as disk:
        best = tuned(load, disk)
        sides = {"default": {}, "tuned": best, "pg_upkeep": PREFETCH}
        run.compare(case, {n: functools.partial(recover, load, disk, s) for n, s in sides.items()})
        run.cases[case] |= {"table_megabytes": load.megabytes, "tuned_settings": best}


def compare_cached(run: Run, case: str, load: Workload) -> None:
    with volume.mounted("local", 0) as disk:
        sides: dict[str, Side] = {
            name: functools.partial(recover, load, disk, settings, cold=False)
            for name, settings in {"off": OFF, "pg_upkeep": PREFETCH}.items()
        }
        run.compare(case, sides)
        run.cases[case]["table_megabytes"] = load.megabytes


def run_on_volumes(
    run: Run, megabytes: dict[str, int], updates_per_page: float, images: bool
) -> None:
    """Slower volumes get smaller tables, so that each recovery takes seconds.

    The volume "cached" is the local one with every file in the page cache.
    """
    cases = [c for c in megabytes if run.wants(c) and (c == "cached" or volume.available(c))]
    for size in dict.fromkeys(megabytes[case] for case in cases):
        with workload(run, size, images) as load:
            load.update(load.pages * updates_per_page)
            load.finish()
            for case in (case for case in cases if megabytes[case] == size):
                if case == "cached":
                    compare_cached(run, case, load)
                else:
                    compare(run, case, load, case)
