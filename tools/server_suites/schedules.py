"""PostgreSQL's regression and isolation suites, each of which runs in one cluster."""

import re
import subprocess
from pathlib import Path

from harness.cluster import Cluster, as_server_user, give_to_server
from tools.server_suites.trial import Outcome, Server

# Autovacuum stays on, since 18's expected plans rely on CREATE INDEX counting the rows.
SETTINGS = {
    "max_prepared_transactions": 4,
    "max_worker_processes": 32,
    "max_parallel_workers": 24,
    "compute_query_id": "regress",  # Plans stay as expected beside pg_stat_statements.
    "fsync": "off",
    "log_line_prefix": "%m [%p] ",
}
SUITES = {
    "regress": ("pg_regress", "parallel_schedule"),
    "isolation": ("pg_isolation_regress", "isolation_schedule"),
}
UNASKED = "SELECT source, tables + stock_runs FROM upkeep.work WHERE source <> 'statement'"


def tests(server: Server, suite: str) -> list[str]:
    schedule = (server.source / "src/test" / suite / SUITES[suite][1]).read_text()
    return " ".join(re.findall(r"(?m)^test:(.*)", schedule)).split()


def driver(server: Server, suite: str) -> Path:
    programs = server.build / "src/test" / suite
    subprocess.run(["make", "-s", "-C", programs], check=True, stdout=subprocess.DEVNULL)
    return programs / SUITES[suite][0]


def drive(server: Server, cluster: Cluster, suite: str, test: str) -> Outcome:
    program, inputs = driver(server, suite), server.source / "src/test" / suite
    output = cluster.directory / "output"
    output.mkdir()
    options = {
        "inputdir": inputs,
        "outputdir": give_to_server(output),
        "bindir": server.installation.bindir,
        "dlpath": program.parent,
    }
    chosen = [f"--schedule={inputs / SUITES[suite][1]}"]
    if test:
        chosen = list(dict.fromkeys(["test_setup", test] if suite == "regress" else [test]))
    result = subprocess.run(
        [program, *(f"--{name}={value}" for name, value in options.items()), *chosen],
        cwd=output,
        env=cluster.environment,
        **as_server_user(),
    )
    if (differences := output / "regression.diffs").exists():
        print(differences.read_text(errors="replace"))
    return Outcome(
        checks=len(chosen if test else tests(server, suite)),
        problems=[f"{program.name} failed"] if result.returncode != 0 else [],
    )


def run(server: Server, suite: str, test: str) -> Outcome:
    """Without a test, this runs the whole schedule, which must then have reached the engine."""
    with Cluster(server.installation) as cluster:
        cluster.initdb().configure(SETTINGS | dict(server.settings)).start()
        outcome = drive(server, cluster, suite, test)
        if server.beside_all:
            with cluster.connect() as session:
                session.run("CREATE EXTENSION pg_upkeep")
                outcome.unasked = dict(session.rows(UNASKED))
        cluster.stop()
        outcome.read_log(cluster.log())

    if not test and not outcome.with_workers:
        outcome.problems.append("no vacuum by the engine had workers")
    if not test and server.beside_all:
        # The isolation suite's tables are too small for an early pass.
        sources = ["job", "early pass"] if suite == "regress" else ["job"]
        outcome.problems += [f"no {each} ran" for each in sources if not outcome.unasked[each]]
    return outcome
