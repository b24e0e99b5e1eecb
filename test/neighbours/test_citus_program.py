"""vacuum, status and rescue on a coordinator and two workers, which hide their shards."""

import contextlib
import json
import re
from collections import Counter

import pytest
from neighbours.kit import (
    analyze_counts,
    arrangement,
    citus_cluster,
    pgbouncer,
    require,
    upkeep,
    vacuum_counts,
    with_shards,
)

from harness import wraparound

LONG = "long" + "g" * 59
SCHEMA = (
    "CREATE ROLE plain LOGIN",
    "GRANT CREATE ON SCHEMA public TO plain",
    "SET ROLE plain",
    "SET citus.shard_count = 4",
    "CREATE TABLE t (id int PRIMARY KEY, v int)",
    "SELECT create_distributed_table('t', 'id')",
    "INSERT INTO t SELECT generate_series(1, 4000)",
    f"CREATE TABLE {LONG} (id int)",
    f"SELECT create_distributed_table('{LONG}', 'id')",
    "CREATE TABLE parted (id int) PARTITION BY RANGE (id)",
    "CREATE TABLE part PARTITION OF parted DEFAULT",
    "SELECT create_distributed_table('parted', 'id')",
    "INSERT INTO parted SELECT generate_series(1, 1000)",
    "CREATE TABLE copied (id int)",
    "SELECT create_reference_table('copied')",
    "CREATE TABLE alone AS SELECT 1 id",
)
SETTINGS = arrangement("citus", "pg_upkeep")[0]

# How many shards of each table the coordinator and each worker have.
SHARDS = [{"copied": 1}, *[{"copied": 1, "t": 2, "part": 2, "long": 2}] * 2]


def loaded(new_cluster, installation, settings=()):
    require(installation, "citus")
    nodes = citus_cluster(new_cluster, SETTINGS | dict(settings))
    with nodes[0].connect() as session:
        session.run(*SCHEMA)
    return nodes


@pytest.fixture(scope="session")
def nodes(new_lasting_cluster, installation):
    return loaded(new_lasting_cluster, installation)


def shard_work(nodes, action, counts=vacuum_counts):
    """For each node, how many shards of each table got the work. None may get it twice."""

    def read(node):
        with with_shards(node) as session:
            return counts(session)

    before = [read(node) for node in nodes]
    action()
    done = [read(node) - earlier for node, earlier in zip(nodes, before, strict=True)]
    shards = [
        {n: c for n, c in each.items() if re.fullmatch(r"(?!pg_).*_\d{6}", n)} for each in done
    ]
    assert {count for each in shards for count in each.values()} <= {1}, shards
    return [Counter(re.match("long|[a-z]+", name)[0] for name in each) for each in shards]


def only(*tables):
    return [{name: n for name, n in each.items() if name in tables} for each in SHARDS]


def kill_rows(nodes):
    """Leaves 2,000 dead rows in t, and waits for the workers' counters to show them."""
    with nodes[0].connect() as session:
        session.run("VACUUM (ANALYZE) t", "UPDATE t SET v = 1 WHERE id <= 2000")
    for node in nodes[1:]:
        with with_shards(node) as session:
            query = "SELECT bool_and(n_dead_tup > 0) FROM pg_stat_user_tables WHERE relname ~ '^t_'"
            session.wait_for(query)


@pytest.mark.parametrize("entry", [0, 1], ids=["coordinator", "worker"])
@pytest.mark.parametrize("more", [[], ["-j3", "-Uplain", "-npublic"], ["--time-limit=1h"]])
def test_each_shard_of_the_cluster_is_vacuumed_once(nodes, entry, more):
    assert shard_work(nodes, lambda: upkeep(nodes[entry], "vacuum", *more)) == SHARDS


def test_the_shards_reports_are_summed_up_and_come_from_the_engine(nodes):
    kill_rows(nodes)
    result = upkeep(nodes[0], "vacuum", "-tt", "--verbose", "-Uplain")
    assert "to 4 shards" in result.prose and "Removed 2,000 dead rows" in result.prose
    assert "DEBUG" not in result.stderr

    # The empty table on the coordinator does not decide how many workers a shard gets.
    assert len(re.findall(r"pg_upkeep: workers: [1-9] planned", result.stderr)) == 4


def test_the_shards_of_a_partitioned_table_are_analyzed_with_their_parents(nodes):
    def run():
        upkeep(nodes[0], "vacuum", "--analyze", "-tparted")

    assert shard_work(nodes, run, analyze_counts) == [{}, *[{"parted": 2, "part": 2}] * 2]
    assert shard_work(nodes, run) == only("part")


@pytest.mark.parametrize(
    ("arguments", "tables"),
    [
        (["-npublic"], ["copied", "part", "long", "t"]),
        (["-tt", "-t", LONG], ["t", "long"]),
        (["-npublic", "--exclude-table=t"], ["copied", "part", "long"]),
    ],
)
def test_this_node_takes_its_own_shards_and_no_others(nodes, arguments, tables):
    def run():
        upkeep(nodes[1], "vacuum", "--this-node", "-Uplain", *arguments)

    assert shard_work(nodes, run) == [{}, only(*tables)[1], {}]


def test_a_shard_can_be_named_and_one_that_is_locked_is_reported(nodes):
    holder = with_shards(nodes[1])
    shard = holder.value("SELECT min(relname::text) FROM pg_class WHERE relname ~ '^t_[0-9]+$'")
    assert shard_work(nodes, lambda: upkeep(nodes[1], "vacuum", "-t", shard)) == [{}, {"t": 1}, {}]
    assert shard_work(nodes, lambda: upkeep(nodes[1], "vacuum", "-tt", "-t", shard)) == only("t")

    excluding = ("vacuum", "-tt", f"--exclude-table={shard}")
    assert "1 excluded table will be reached" in upkeep(nodes[1], *excluding).stderr
    assert "With --full" in upkeep(nodes[1], *excluding, "--full", code=1).stderr
    with holder:
        holder.run("BEGIN", "SET LOCAL citus.enable_manual_changes_to_shards = on", f"LOCK {shard}")
        result = upkeep(nodes[0], "vacuum", "-tt", "--skip-locked", code=2)
    assert "postgres.public.t: it is locked" in result.stderr


def test_due_judges_this_nodes_shards_and_tells_of_the_others(nodes):
    kill_rows(nodes)
    results = []

    def run(node, *more):
        return shard_work(nodes, lambda: results.append(upkeep(node, "vacuum", "-qtt", *more)))

    assert run(nodes[0], "--due") == [{}, {}, {}]
    assert "4 shards on other nodes" in results[-1].stderr
    assert run(nodes[1], "--due") == [{}, {"t": 2}, {}]
    assert "2 shards on other nodes" in results[-1].stderr
    assert run(nodes[2], "--due", "--this-node") == [{}, {}, {"t": 2}]
    assert results[-1].stderr == ""

    assert run(nodes[1], "options=-ccitus.enable_ddl_propagation=off") == [{}, {"t": 2}, {}]
    assert "enable_ddl_propagation is off" in results[-1].stderr


def test_new_shards_get_statistics_though_their_table_has_some(nodes):
    with nodes[0].connect() as session:
        session.run("CREATE TABLE late AS SELECT generate_series(1, 999) id", "ANALYZE late")
        session.run("SELECT create_distributed_table('late', 'id', shard_count => 4)")
        try:
            assert session.value("SELECT count(*) FROM pg_stats WHERE tablename = 'late'") == 1
            command = ("vacuum", "-Z", "--missing-stats-only", "-tlate")
            done = shard_work(nodes, lambda: upkeep(nodes[0], *command), analyze_counts)
        finally:
            session.run("DROP TABLE late")
    assert done == [{}, {"late": 2}, {"late": 2}]


def test_status_sees_shards_as_any_role(nodes):
    kill_rows(nodes)
    arguments = ("status", "--format=json", "--sample=0", "-Uplain")
    report = json.loads(upkeep(nodes[1], *arguments, code=None).stdout)
    assert sum(table["name"].startswith("t_") for table in report["bloated_tables"]) == 2

    report = json.loads(upkeep(nodes[1], *arguments, "-tt", code=None).stdout)
    assert sorted(table["name"][:2] for table in report["tables"]) == ["t", "t_", "t_"]
    assert any("2 shards on other nodes" in note["message"] for note in report["not_seen"])


def test_a_transaction_pool_gets_the_same_work_and_keeps_no_setting(nodes):
    with contextlib.ExitStack() as stack:
        pgbouncer(nodes[1], stack)
        assert shard_work(nodes, lambda: upkeep(nodes[1], "vacuum", "-p6432")) == SHARDS
        assert "pooler" in upkeep(nodes[1], "vacuum", "-p6432", "--this-node", code=1).stderr
        assert "t_1" in upkeep(nodes[1], "status", "-p6432", "--sample=0", "-tt", code=None).stdout
        query = "SELECT count(*) FROM pg_class WHERE relname ~ '^t_[0-9]+$'"
        assert nodes[1].run("psql", "-XAtp6432", "-c", query).stdout == "0\n"


def test_a_part_of_a_distributed_transaction_is_left_to_citus(nodes):
    with nodes[1].connect() as session:
        session.run("BEGIN", "SELECT pg_current_xact_id()", "PREPARE TRANSACTION 'citus_9_1_2_3'")
        result = upkeep(nodes[1], "status", "--format=json", "--sample=0", code=None)
        session.run(*["SELECT pg_current_xact_id()"] * 20)
        rescue = ("rescue", "--target-age=10")
        advice = upkeep(nodes[1], *rescue, "--dry-run", code=2)
        insisting = upkeep(nodes[1], *rescue, "--rollback-prepared=citus_9_1_2_3", code=None)
        assert session.value("SELECT count(*) FROM pg_prepared_xacts") == 0
    assert "Do not roll it back" in advice.prose and "--rollback-prepared" not in advice.prose
    assert "lost by the rollback" in insisting.stderr
    [holder] = [h for h in json.loads(result.stdout)["holders"] if h["name"] == "citus_9_1_2_3"]
    assert holder["command"] == "SELECT recover_prepared_transactions();"
    assert "group 9" in holder["instruction"]


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "pooled"])
@pytest.mark.parametrize("entry", [0, 1], ids=["coordinator", "worker"])
def test_rescue_needs_no_other_node(new_cluster, installation, entry, pooled):
    if pooled and installation.major < 18:
        pytest.skip("through a transaction pooler, only VACUUM ONLY stays on its node")
    nodes = loaded(new_cluster, installation, {"autovacuum": "on", "autovacuum_naptime": "20d"})
    node = nodes[entry]
    with node.connect() as session:
        session.run("SET citus.enable_ddl_propagation = off")
        session.run("ALTER DATABASE template0 ALLOW_CONNECTIONS true")
    for each in nodes:
        each.stop()
    wraparound.set_age(node, wraparound.AGE_AT_STOP_LIMIT)
    node.start()
    assert "not accepting" in node.run("psql", "-Xc", "SELECT txid_current()", check=False).stderr

    with contextlib.ExitStack() as stack:
        if pooled:
            pgbouncer(node, stack)
        result = upkeep(node, "rescue", "-j2", *["-p6432"] * pooled)
    assert "Writes are back" in result.prose and "Safe: the oldest" in result.prose
    assert not re.search("client backend .*remote node", node.log())
    session = with_shards(node)
    shards = [n for name, n in vacuum_counts(session).items() if re.match(r"(t|copied)_\d", name)]
    assert shards == [1] * (1 + 2 * entry)
    assert session.value("SELECT txid_current()")


def test_a_local_table_is_vacuumed_with_a_worker_down(new_cluster, installation):
    nodes = loaded(new_cluster, installation)
    nodes[2].stop()
    upkeep(nodes[0], "vacuum", "-talone")
    upkeep(nodes[1], "vacuum", "--this-node")
    assert "could not process postgres.public.t" in upkeep(nodes[0], "vacuum", "-tt", code=2).stderr
