"""What all trials start from: a cluster on the brink of wraparound, and two libraries."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.cluster import Cluster
from harness.installation import CHECKOUT, Installation
from harness.session import Session
from harness.wraparound import set_next_multixact, set_next_xid

XIDS_LEFT = 4000
MULTIXACTS_LEFT = 1000
EXTENSIONS = ("amcheck", "pageinspect", "pg_visibility")

# For a loop in PL/pgSQL, which commits after each.
USE_AN_XID = "PERFORM pg_current_xact_id();"
USE_A_MULTIXACT = """SET LOCAL synchronous_commit = off;
    PERFORM FROM spare FOR KEY SHARE;
    BEGIN PERFORM FROM spare FOR UPDATE; EXCEPTION WHEN no_data_found THEN END;"""

# A standby needs the same limits as its primary.
SETTINGS = {
    "fsync": "off",
    "autovacuum": "off",
    "jit": "off",
    "shared_buffers": "16MB",
    "wal_level": "logical",
    "max_connections": 30,
    "max_worker_processes": 16,
    "max_prepared_transactions": 8,
    "max_parallel_workers_per_gather": 0,
    "log_line_prefix": "%m [%p] %b %e ",
    "log_checkpoints": "off",
    "restart_after_crash": "off",
    "wal_retrieve_retry_interval": "50ms",
}


@dataclass(frozen=True)
class Template:
    installation: Installation
    data: Path
    disk_library: Path
    gate_library: Path


def compile_library(installation: Installation, source: str, directory: Path) -> Path:
    library = directory / f"{Path(source).stem}.so"
    headers = [installation.config("--includedir-server"), CHECKOUT / "extension"]
    flags = ["-shared", "-fPIC", "-O2", "-D_GNU_SOURCE", *(f"-I{path}" for path in headers)]
    flags += ["-idirafter", str(CHECKOUT / "mk/include")]
    subprocess.run(["cc", *flags, "-o", library, CHECKOUT / source, "-ldl"], check=True)
    library.chmod(0o755)
    return library


def drop_comments(file: Path) -> None:
    """Every process reads the file at each of the many reloads."""
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(line for line in lines if line[0].isalpha()))


def make_template(installation: Installation, directory: Path) -> Template:
    """The server's user must be able to read the directory."""
    with Cluster(installation).initdb("--wal-segsize=4").configure(SETTINGS).start() as cluster:
        session = cluster.connect()
        session.run(*(f"CREATE EXTENSION {name}" for name in EXTENSIONS))
        for name in ("template0", "template1"):
            session.run(f"ALTER DATABASE {name} IS_TEMPLATE false", f"DROP DATABASE {name}")
        session.run("VACUUM FREEZE")

        # No jump may be longer than half the circle.
        for thirds in (1, 2, 3):
            cluster.stop()
            position = 2**32 * thirds // 3
            set_next_xid(cluster, position - XIDS_LEFT)
            set_next_multixact(cluster, position - MULTIXACTS_LEFT)
            cluster.start().connect().run("VACUUM FREEZE")
        cluster.stop()
        data = cluster.data.rename(directory / "data")
    drop_comments(data / "postgresql.conf")
    return Template(
        installation,
        data,
        compile_library(installation, "tools/torture/disk.c", directory),
        compile_library(installation, "harness/probe/probe.c", directory),
    )


def have_wrapped(session: Session) -> tuple[bool, bool]:
    """Whether XIDs, and whether multixacts, have begun again from the bottom."""
    ((xids, multixacts),) = session.rows("SELECT age('3'::xid) > 0, mxid_age('1') > 0")
    return xids, multixacts


def wrap_around(session: Session) -> None:
    """Use up what the workload has left of both."""
    session.run(
        f"""DO $$ BEGIN
            WHILE age('3'::xid) <= 0 OR mxid_age('1') <= 0 LOOP
                {USE_AN_XID}
                IF mxid_age('1') <= 0 THEN {USE_A_MULTIXACT} END IF;
                COMMIT;
            END LOOP;
        END $$""",
        "UPDATE spare SET flushed = true",
    )
