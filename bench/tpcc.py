"""What TPC-C leaves behind, made by go-tpc, a public client of that benchmark."""

import functools
import os
import subprocess
from pathlib import Path

from harness.cluster import Cluster
from harness.installation import conda_prefix, exclusively, state_directory
from harness.workloads import Workload

MODULE = "github.com/pingcap/go-tpc/cmd/go-tpc@v1.0.12"
WAREHOUSES = 4
TRANSACTIONS_PER_WAREHOUSE = 25_000


@functools.cache
def program() -> Path | None:
    """Built once, with conda-forge's Go. If that fails, this says why and gives None."""
    directory = state_directory().parent / MODULE.rpartition("/")[2]
    binary = directory / "bin/go-tpc"
    if binary.exists():
        return binary
    try:
        go = conda_prefix("go", ["go-nocgo"]) / "bin/go"
        places = {"GOPATH": directory, "GOBIN": binary.parent, "GOCACHE": directory / "cache"}
        environment = {name: value for name, value in os.environ.items() if name != "GOROOT"}
        environment |= {name: str(path) for name, path in places.items()} | {"CGO_ENABLED": "0"}
        with exclusively("download"):
            subprocess.run([go, "install", "-modcacherw", MODULE], env=environment, check=True)
    except Exception as error:  # The solver's errors have no common class.
        print(f"  tpcc: skipped, since go-tpc could not be built: {error}")
        return None
    return binary


def drive(server: Cluster, warehouses: int, transactions: int) -> None:
    """Each warehouse gets one terminal, which does not stop to think."""
    options = [
        "--driver=postgres",
        "--user=postgres",
        "--db=postgres",
        "--targets=:5432",  # Without a host here, the client takes the socket named next.
        f"--conn-params=host={server.directory}&sslmode=disable",
        f"--warehouses={warehouses}",
        f"--threads={warehouses}",
    ]
    server.run(str(program()), "tpcc", "prepare", "--no-check", *options)
    with server.connect() as session:
        session.run("VACUUM (FREEZE, ANALYZE)")
    output = server.run(str(program()), "tpcc", "run", f"--count={transactions}", *options).stdout
    if "failed" in output:  # It exits with 0 all the same.
        raise RuntimeError(f"go-tpc failed:\n{output}")


def workload(scale: float) -> Workload:
    warehouses = max(round(WAREHOUSES * scale), 1)
    transactions = round(WAREHOUSES * TRANSACTIONS_PER_WAREHOUSE * scale)
    return Workload(
        f"tpcc-{warehouses}-{transactions}",
        setup=(),
        table="",
        client=lambda server: drive(server, warehouses, transactions),
    )
