"""A coordinator and two workers do with us what they do without, and the engine gets the shards."""

from collections import Counter

import pytest
from neighbours.kit import arrangement, citus_cluster, require, vacuum_counts, with_shards

SCHEMA = (
    "SET citus.shard_count = 4",
    "CREATE TABLE t (id int PRIMARY KEY)",
    "INSERT INTO t SELECT generate_series(1, 1000)",
    "SELECT create_distributed_table('t', 'id')",
    "CREATE TABLE parted (id int) PARTITION BY RANGE (id)",
    "CREATE TABLE part PARTITION OF parted DEFAULT",
    "INSERT INTO parted SELECT generate_series(1, 1000)",
    "SELECT create_distributed_table('parted', 'id')",
    "CREATE TABLE copied AS SELECT 1 id",
    "SELECT create_reference_table('copied')",
    "CREATE TABLE alone AS SELECT 1 id",
    "DELETE FROM t",
)
STATEMENTS = ("VACUUM t", "VACUUM (ANALYZE) parted", "VACUUM copied, alone", "VACUUM (FREEZE)")


def loaded_cluster(new_cluster, settings):
    nodes = citus_cluster(new_cluster, settings | {"log_min_messages": "debug1"})
    nodes[0].connect().run(*SCHEMA)
    return nodes


def effects(nodes, session, statement):
    """For each node: how often each table was vacuumed, and how many the engine took."""

    def state():
        return [
            (vacuum_counts(with_shards(node)), node.log().count("pg_upkeep: vacuumed"))
            for node in nodes
        ]

    before = state()
    session.run(statement)
    return [(a[0] - b[0], a[1] - b[1]) for a, b in zip(state(), before, strict=True)]


def ours(counts):
    names = ("t", "part", "copied", "alone")
    return Counter({name: n for name, n in counts.items() if name.split("_")[0] in names})


@pytest.mark.parametrize("loaded", [False, True], ids=["preloaded", "loaded"])
def test_every_shard_is_vacuumed_as_without_us(new_cluster, installation, loaded):
    require(installation, "citus")
    stock = loaded_cluster(new_cluster, arrangement("citus")[0])
    settings, setup = arrangement("citus", "pg_upkeep", loaded=loaded)
    nodes = loaded_cluster(new_cluster, settings)
    session = nodes[0].connect()
    session.run(*setup)

    for statement in STATEMENTS:
        expected = effects(stock, stock[0].connect(), statement)
        found = effects(nodes, session, statement)
        assert [counts for counts, _ in found] == [counts for counts, _ in expected], statement
        for number, (counts, by_engine) in enumerate(found):
            # Citus reaches shards through sessions of its own, which LOAD does not touch.
            reached = [n for name, n in ours(counts).items() if not loaded or "_" not in name]
            assert by_engine >= sum(reached) or (loaded and number > 0), statement
            assert ours(counts) or (number == 0 and "parted" in statement), statement

    for node in nodes:
        oldest = "SELECT max(age(relfrozenxid)) FROM pg_class WHERE relkind = 'r'"
        horizon = "SELECT age(datfrozenxid) FROM pg_database WHERE datname = 'postgres'"
        assert with_shards(node).value(f"SELECT ({oldest}) = ({horizon})")


def test_a_columnar_table_stays_with_its_own_method(new_cluster, installation):
    require(installation, "citus_columnar")
    session = new_cluster(arrangement("citus", "pg_upkeep")[0]).connect()
    session.run("CREATE EXTENSION citus_columnar", "CREATE TABLE t USING columnar AS SELECT 1")
    texts = [notice.text for notice in session.run("VACUUM (VERBOSE) t")]
    assert texts[0].endswith("because its access method is not heap")
    assert "total row count: 1" in texts[1]
