"""Point-in-time recovery of image-heavy WAL from an archive that takes 200 ms a segment."""

import functools
import shlex
import shutil
from pathlib import Path

from bench import replay, volume
from bench.measure import Run, Sample, Side
from bench.volume import Volume
from harness import pgbackrest
from harness.cluster import Cluster, Settings, give_to_server

CASE = "200 ms a segment"
MICROSECONDS = 200_000


def recover(load: replay.Workload, disk: Volume, archive: Path, settings: Settings) -> Sample:
    """From the start, since the first fetches precede redo. The server flushes each segment."""
    with replay.restored(load, disk, {**replay.QUICK_CHECK, "fsync": "on", **settings}) as cluster:
        (cluster.data / "recovery.signal").touch()
        cluster.environment |= {
            "LD_PRELOAD": str(volume.compiled("slow_archive.so", "-shared", "-fPIC")),
            "SLOW_ARCHIVE": str(archive),
            "SLOW_ARCHIVE_MICROSECONDS": str(MICROSECONDS),
        }
        replay.make_ready(cluster)
        began = replay.wait_for_log(cluster.start(wait=False), "starting PostgreSQL")
        ended = replay.wait_for_log(cluster, "redo done")
        assert began is not None and ended is not None
        replay.wait_for_log(cluster, "database system is ready to accept connections")
        replay.check(cluster, load.digest)
        return {"seconds": ended - began}


def pgbackrest_side(load: replay.Workload, disk: Volume, owner: Cluster, archive: Path) -> Side:
    repository = pgbackrest.Repository(owner.copy_from(load.backup), sorted(archive.iterdir()))
    # As many processes, and as long a queue, as restore-wal has by default.
    command = repository.restore_command(
        "--archive-async",
        "--process-max=8",
        "--archive-get-queue-max=256MiB",
        f"--spool-path={repository.queue}",
    )

    def side() -> Sample:
        shutil.rmtree(repository.queue, ignore_errors=True)
        return recover(load, disk, repository.path, {"restore_command": command})

    return side


def run(run: Run) -> None:
    if not run.wants(CASE):
        return
    with (
        replay.workload(run, 512, True) as load,
        volume.mounted("local", 0) as disk,
        Cluster(run.installation, disk.path / "data") as owner,
    ):
        archive = load.primary.directory / "archive"
        archive.mkdir()
        load.update(load.pages)
        load.finish(give_to_server(archive))

        bare = f"cp {archive}/%f %p"
        program = run.installation.bindir / "pg_upkeep"
        wrapped = {
            "restore_command": f"{program} restore-wal %f %p {shlex.quote(bare.replace('%', '%%'))}"
        }
        side = functools.partial(recover, load, disk, archive)
        sides: dict[str, Side] = {"bare": functools.partial(side, {"restore_command": bare})}
        if pgbackrest.PROGRAM:
            sides["pgBackRest"] = pgbackrest_side(load, disk, owner, archive)
        else:
            print("  pgBackRest: skipped, since it is not installed")
        sides["restore-wal"] = functools.partial(side, wrapped)
        run.compare(CASE, sides)
        run.cases[CASE]["segments"] = len(list(archive.iterdir()))
