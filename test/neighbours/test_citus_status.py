"""status --cluster finds the nodes in Citus's catalog, and is careful with a password."""

import json
import signal
import subprocess

import pytest
from neighbours.kit import arrangement, citus_cluster, require, upkeep

from harness.cluster import as_server_user

ARGUMENTS = ("status", "--cluster", "--sample=0", "--format=json", "-w")
SETTINGS = arrangement("citus", "pg_upkeep")[0] | {"autovacuum": "on"}


@pytest.fixture
def nodes(new_cluster, installation):
    """Citus is not in the first database. All nodes are copies, with one system identifier."""
    require(installation, "citus")
    nodes = citus_cluster(new_cluster, SETTINGS, "shop")
    nodes[0].connect("shop").run("CREATE ROLE plain LOGIN PASSWORD 'sesame'")
    return nodes


def name(node):
    return f"{node.directory}:5432"


def digest(text):
    report = json.loads(text)
    report["codes"] = [finding["code"] for finding in report["findings"]]
    report["roles"] = {node["node"]: node["role"] for node in report["nodes"]}
    return report


def survey(node, *arguments):
    result = upkeep(node, *ARGUMENTS, *arguments, code=None)
    report = digest(result.stdout)
    assert result.returncode == (0 if report["healthy"] else 2)
    return report


def test_every_node_is_found_from_any_by_any_role(nodes, new_cluster):
    roles = dict(zip(map(name, nodes), ["coordinator", "worker", "worker"], strict=True))
    for node in nodes[:2]:
        report = survey(node, "-Uplain")
        assert report["roles"] == roles and report["codes"] == report["not_seen"] == []
        assert [each["source"] for each in report["nodes"]] == ["hosts", "citus", "citus"]
    assert len({node["system_identifier"] for node in report["nodes"]}) == 1

    # A list is taken as it is.
    report = survey(nodes[0], f"--host={nodes[0].directory},{nodes[1].directory}")
    assert report["healthy"] and len(report["nodes"]) == 2
    [note] = report["not_seen"]
    assert note["message"] == f"The list lacks Citus's node {name(nodes[2])}."

    standby = new_cluster.standby(nodes[1])
    nodes[1].connect().wait_for("SELECT replay_lsn FROM pg_stat_replication")
    assert "lacks 1 standby" in survey(nodes[0])["not_seen"][0]["message"]
    places = str(standby.directory), str(nodes[1].directory)
    nodes[0].connect("shop").rows("SELECT citus_add_secondary_node(%s, 5432, %s, 5432)", *places)
    standby.wait_for_replay(nodes[1])
    for node in (nodes[0], standby):
        report = survey(node)
        assert report["roles"] == roles | {name(standby): "standby"} and len(report["nodes"]) == 4
        assert report["codes"] == report["not_seen"] == []
    standby.connect().run("SELECT pg_promote()")
    assert survey(nodes[0])["codes"] == ["split_brain"]


def test_an_address_that_leads_elsewhere_is_a_finding(nodes, new_cluster):
    stranger = new_cluster({"autovacuum": "on"})
    stranger.connect().run("CREATE DATABASE shop")
    nodes[0].connect("shop").rows(
        "UPDATE pg_dist_node SET nodename = %s WHERE groupid = 2 RETURNING 1",
        str(stranger.directory),
    )
    assert survey(nodes[0])["codes"] == ["node_mistaken"]


def test_an_address_that_leads_back_to_the_host_is_a_finding(nodes):
    """As when the user's tunnel to the coordinator has a worker's address."""
    move = "UPDATE pg_dist_node SET nodename = %s WHERE groupid = %s RETURNING 1"
    with nodes[0].connect("shop") as session:
        session.rows(move, str(nodes[0].directory / "elsewhere"), 0)
        session.rows(move, str(nodes[0].directory), 2)
    assert survey(nodes[0])["codes"] == ["node_repeated"]


def test_a_coordinator_that_the_catalog_lacks_is_said_to_be_unseen(nodes):
    nodes[0].connect("shop").rows("SELECT citus_remove_node(%s, 5432)", str(nodes[0].directory))
    assert survey(nodes[0])["not_seen"] == []
    for arguments in ([], [f"--host={nodes[1].directory},{nodes[2].directory}"]):
        report = survey(nodes[1], *arguments)
        assert list(report["roles"].values()) == ["worker", "worker"]
        [note] = report["not_seen"]
        assert "does not list the coordinator" in note["message"]


def test_the_workers_are_still_watched_when_the_coordinator_is_down(nodes):
    command = [nodes[0].installation.bindir / "pg_upkeep", *ARGUMENTS, "--watch=20ms"]
    options = {"env": nodes[0].environment, "cwd": nodes[0].directory} | as_server_user()
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        try:
            reports = map(digest, process.stdout)
            assert next(reports)["healthy"]
            nodes[0].stop()
            report = next(each for each in reports if not each["healthy"])
            assert list(report["roles"].values()) == [None, "worker", "worker"]
            assert list(next(reports)["roles"].values()) == [None, "worker", "worker"]
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()
    assert survey(nodes[0])["codes"] == ["node_unreachable"]


def test_a_password_is_not_shown_to_an_address_from_the_catalog(nodes):
    for node, method in zip(nodes, ["password", "scram-sha-256", "password"], strict=True):
        (node.data / "pg_hba.conf").write_text(f"local all plain {method}\nlocal all all trust\n")
        node.reload({"log_connections": "on"})

    report = survey(nodes[0], "user=plain password=sesame")
    assert list(report["roles"].values()) == ["coordinator", "worker", None]
    assert "weaker method than SCRAM" in report["findings"][0]["message"]
    assert "sesame" not in json.dumps(report)
    prompted = nodes[0].run(
        "pg_upkeep", *ARGUMENTS[:-1], "-Uplain", input="sesame", check=False, start_new_session=True
    )
    assert digest(prompted.stdout)["roles"] == report["roles"]
    assert 'identity="plain"' in nodes[1].log() and 'identity="plain"' not in nodes[2].log()

    # The user may vouch for the node, in a list or in the password file.
    listed = ",".join(str(node.directory) for node in nodes)
    assert survey(nodes[0], f"user=plain password=sesame host={listed}")["healthy"]
    nodes[0].run("/bin/sh", "-c", "umask 077; echo '*:*:*:plain:sesame' > .pgpass")
    assert survey(nodes[0], "-Uplain")["healthy"]
