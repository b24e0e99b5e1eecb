"""status --cluster on a list of hosts. test/neighbours has the tests with Citus."""

import contextlib
import json
import re
import signal
import socket
import uuid
from itertools import groupby

import pytest
from terminal import CLEAR, ROWS, rows_of, run_on_terminal

from harness.installation import CHECKOUT
from harness.session import wait_for

ANY_RELEASE_WILL_DO = True
STREAMING = "SELECT count(*) = %s FROM pg_stat_replication WHERE replay_lsn IS NOT NULL"


def add_standby(primary, count):
    standby = primary.standby()
    primary.connect().wait_for(STREAMING, count)
    return standby


@pytest.fixture(scope="session")
def pair(new_lasting_site):
    primary = new_lasting_site({"log_connections": "on"})
    primary.sql("CREATE ROLE plain LOGIN")
    return primary, add_standby(primary, 1)


def place(site):
    return str(site.cluster.directory if hasattr(site, "cluster") else site)


def name(site):
    return f"{place(site)}:5432"


def hosts(*sites):
    return "--host=" + ",".join(map(place, sites))


def survey(site, *arguments):
    report = site.status("--cluster", *arguments)
    report["names"] = [node["node"] for node in report["nodes"]]
    report["roles"] = [node["role"] for node in report["nodes"]]
    report["notes"] = " ".join(note["message"] for note in report["not_seen"])
    return report


def screen(site, *arguments, code=0):
    return site.run("status", "--cluster", "--sample=0", *arguments, code=code)


@contextlib.contextmanager
def silent_host(site):
    """A socket of our own, which takes connections and never answers."""
    directory = site.cluster.directory / uuid.uuid4().hex[:6]
    directory.mkdir()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(directory / ".s.PGSQL.5432"))
        (directory / ".s.PGSQL.5432").chmod(0o777)
        listener.listen()
        yield directory, listener


@pytest.mark.parametrize("user", ["postgres", "plain"])
def test_a_primary_and_its_standby_are_reported_together(pair, user):
    primary, standby = pair
    report = survey(primary, hosts(standby, primary), "-U", user)
    assert report["names"] == [name(standby), name(primary)]
    assert report["roles"] == ["standby", "primary"]
    assert report["healthy"] and report["not_seen"] == []
    assert [node["report"]["standby"] is None for node in report["nodes"]] == [False, True]
    assert report["nodes"][1]["report"].keys() == primary.status().keys() - {"codes"}

    lines = screen(primary, hosts(standby, primary), "-U", user).stdout.splitlines()
    assert lines[0] == "Healthy (2 nodes)"
    assert re.search(r"standby .*\n?.* primary ", "\n".join(lines[2:]), re.DOTALL)


def test_the_list_comes_from_wherever_libpq_would_take_it(pair, monkeypatch):
    primary, standby = pair
    both = f"{place(primary)},{place(standby)}"
    uri = ",".join(place(site).replace("/", "%2F") + ":5432" for site in pair)
    (primary.cluster.directory / ".pg_service.conf").write_text(
        f"[both]\nhost={both}\ntarget_session_attrs=primary\n"
    )
    for arguments in [
        ["-h", f" {place(primary)} , {place(standby)}, ", "-p", "5432, 5432"],
        [f"host={both} target_session_attrs=read-write load_balance_hosts=random"],
        [f"postgresql://{uri}/template1"],
        [f"postgresql://{uri.replace(':5432', '')}"],
        ["service=both"],
    ]:
        assert survey(primary, *arguments)["roles"] == ["primary", "standby"], arguments
    monkeypatch.setitem(primary.cluster.environment, "PGHOST", both)
    monkeypatch.setitem(primary.cluster.environment, "PGTARGETSESSIONATTRS", "standby")
    assert survey(primary)["roles"] == ["primary", "standby"]


def test_in_a_uri_a_host_without_a_port_has_the_default(pair):
    primary, standby = pair
    first, second = (place(site).replace("/", "%2F") for site in pair)
    report = survey(primary, f"postgresql://{first}:5433,{second}")
    assert report["names"] == [f"{place(primary)}:5433", name(standby)]
    report = survey(primary, f"postgresql://{first},{second},{first}")
    assert report["names"] == [name(primary), name(standby), name(primary)]


def test_bad_input_gets_a_cause(pair):
    for arguments, cause in [
        (["--cluster", hosts(*pair), "-p1,2,3"], "differ in length"),
        (["--cluster", "service=absent"], '"absent" not found'),
        (["--cluster", "-t", "t"], "--table cannot be used with --cluster"),
        (["--cluster", "--time-limit=1s"], "longer than --sample"),
        (["--time-limit=5s"], "needs --cluster"),
    ]:
        result = pair[0].run("status", *arguments, code=1)
        assert cause in result.stderr and result.stdout == ""


def test_an_unreachable_node_is_a_finding(pair):
    primary, standby = pair
    nowhere = primary.cluster.directory / 'no "where'
    report = survey(primary, hosts(nowhere, primary, standby))
    assert report["codes"] == ["node_unreachable"] and report["verdict"] == "needs_attention"
    assert report["roles"] == [None, "primary", "standby"]
    assert "No such file" in report["nodes"][0]["error"] and report["nodes"][0]["report"] is None

    # The suggested command leads to that node alone.
    with pytest.raises(RuntimeError, match='no "where'):
        primary.paste(report["findings"][0]["command"])
    assert screen(primary, hosts(nowhere), code=2).stdout.startswith(
        "Needs attention (1 node, 1 unreachable)"
    )


def test_a_silent_node_ends_with_the_time_limit_and_delays_no_other(pair, monkeypatch):
    primary, _ = pair
    monkeypatch.setitem(primary.cluster.environment, "PGCONNECT_TIMEOUT", "0")
    with silent_host(primary) as (silent, listener):
        for listed in ([silent], [silent, primary]):
            report = survey(primary, hosts(*listed), "--time-limit=300ms")
            assert "within --time-limit" in report["nodes"][0]["error"]

        arguments = ("--sample=0", "--format=json", "--time-limit=1h", "application_name=beside")
        process = primary.start("status", "--cluster", hosts(silent, primary), *arguments)
        wait_for(lambda: "application_name=beside" in primary.cluster.log(), "the second node")
        assert process.poll() is None
        listener.close()
    report = json.loads(process.communicate()[0])
    assert [node["role"] for node in report["nodes"]] == [None, "primary"]
    assert process.returncode == 2


def test_two_entries_for_one_server_are_a_finding(pair, promtool):
    primary, standby = pair
    alias = primary.cluster.directory / "alias"
    alias.symlink_to(primary.cluster.directory)
    listed = hosts(primary, standby, alias, standby, standby)
    report = survey(primary, listed)
    assert report["codes"] == ["node_repeated"] * 3 and report["not_seen"] == []
    twins = [node["same_as"] for node in report["nodes"]]
    assert twins == [None, None, name(primary), name(standby), name(standby)]

    metrics = screen(primary, listed, "--format=prometheus", code=2).stdout
    series = [line.rpartition(" ")[0] for line in metrics.splitlines() if line[0] != "#"]
    assert len(series) == len(set(series))
    promtool("metrics", text=metrics)


def test_a_standby_that_the_list_lacks_is_named_but_not_visited(pair):
    primary, standby = pair
    visits = standby.cluster.log().count("application_name=pg_upkeep")
    for user in ("postgres", "plain"):
        report = survey(primary, hosts(primary), "-U", user)
        assert report["healthy"] and report["roles"] == ["primary"]
        assert "lacks 1 standby" in report["notes"] and "walreceiver" in report["notes"]
    assert standby.cluster.log().count("application_name=pg_upkeep") == visits

    assert survey(primary, hosts(standby))["codes"] == ["no_primary"]
    assert standby.cluster.log().count("application_name=pg_upkeep") > visits


def test_metrics_have_a_node_label_and_one_heading_each(pair, promtool):
    primary, standby = pair
    nowhere = primary.cluster.directory / 'odd"\\name'
    metrics = screen(primary, hosts(*pair, nowhere), "--format=prometheus", code=2).stdout
    samples = re.findall(r"^(pg_upkeep_\w+)(.*) (\S+)$", metrics, re.MULTILINE)
    headings = re.findall(r"^# TYPE (\w+)", metrics, re.MULTILINE)
    assert headings == [family for family, _ in groupby(sample[0] for sample in samples)]
    assert len(headings) == len(set(headings))

    alone = primary.run("status", "--sample=0", "--format=prometheus").stdout
    label = f'{{node="{name(primary)}"'
    ours = {family for family, labels, _ in samples if labels.startswith(label)}
    own = set(re.findall(r"^pg_upkeep_\w+", alone, re.MULTILINE))
    assert ours == own | {"pg_upkeep_node_up", "pg_upkeep_node_role"}
    assert [value for family, _, value in samples if family.endswith("node_up")] == list("110")
    assert f'pg_upkeep_replay_lag_bytes{{node="{name(standby)}"}} ' in metrics
    assert "pg_upkeep_cluster_healthy 0" in metrics and ',code="node_unreachable"} 1' in metrics

    manual = (CHECKOUT / "docs" / "clusters.md").read_text()
    report = primary.status("--cluster", hosts(primary, nowhere))
    added = {family for family in headings if re.match("pg_upkeep_(node|cluster)_", family)}
    added |= {*report, *report["nodes"][0], *report["findings"][0]} - {"codes"}
    assert {word for word in added if f"`{word}`" not in manual} == set()
    promtool("metrics", text=metrics)


def test_a_nodes_finding_comes_with_its_command(pair):
    primary, standby = pair
    holder = primary.connect()
    holder.run("BEGIN", "SELECT pg_current_xact_id()")
    primary.sql(*["SELECT pg_current_xact_id()"] * 5)
    command = f"SELECT pg_terminate_backend({holder.pid});"
    with holder:
        report = survey(primary, hosts(standby, primary), "--max-holder-age=3")
        first = report["findings"][0]
        assert (first["code"], first["cause"]) == ("node_unhealthy", "horizon_held")
        assert (first["node"], first["command"]) == (name(primary), command)
        shown = screen(primary, hosts(standby, primary), "--max-holder-age=3", code=2).stdout
        assert command in "".join(shown.splitlines()[:8]) and shown.endswith("-p 5432\n")


def test_the_first_action_stays_in_sight(pair):
    primary, _ = pair
    many = ("--cluster", hosts(*(primary.cluster.directory / f"n{n}" for n in range(30))))
    rows = rows_of(run_on_terminal(primary, *many))
    assert len(rows) > ROWS and "/n0 -p 5432" in "".join(rows[-ROWS:])
    rows = rows_of(run_on_terminal(primary, *many, "--watch=10ms").split(CLEAR)[1])
    primary.processes[-1].terminate()
    assert len(rows) <= ROWS and rows[0] == "Needs attention (30 nodes, 30 unreachable)"
    assert "/n0 -p 5432" in "".join(rows) and "does not fit" in rows[-2]


def test_watching_goes_through_an_outage_and_sees_a_second_primary(new_site):
    primary = new_site()
    standby = add_standby(primary, 1)
    arguments = ("--sample=0", "--format=json", "--watch=20ms")
    process = primary.start("status", "--cluster", hosts(primary, standby), *arguments)

    def await_codes(*codes):
        for line in process.stdout:
            report = json.loads(line)
            if [finding["code"] for finding in report["findings"]] == list(codes):
                return report
        raise AssertionError("the program has ended")

    # Without a sample, a rate can only come from an earlier report.
    rates = [await_codes()["nodes"][0]["report"]["limits"]["xid"]["per_second"] for _ in range(2)]
    assert rates[0] is None and rates[1] is not None
    standby.cluster.stop()
    assert await_codes("node_unreachable")["findings"][0]["node"] == name(standby)
    standby.cluster.start()
    assert standby.value("SELECT pg_promote()")
    message = await_codes("split_brain")["findings"][0]["message"]
    assert name(primary) in message and name(standby) in message
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 2


def test_unrelated_servers_are_no_split_brain_and_one_prompt_serves_all(new_site, pair):
    other = new_site(checksums=False)
    other.sql("CREATE ROLE plain LOGIN PASSWORD 'secret'")
    (other.cluster.data / "pg_hba.conf").write_text(
        "local all plain password\nlocal all all trust\n"
    )
    other.cluster.reload({})
    arguments = ("--cluster", "--sample=0", hosts(other, *pair), "-Uplain")
    assert "no password supplied" in screen(other, *arguments, "-w", code=2).prose

    result = other.cluster.run(
        other.program, "status", *arguments, input="secret\n", start_new_session=True
    )
    assert result.stdout.startswith("Healthy (3 nodes)") and result.stderr.count("Password") == 1
