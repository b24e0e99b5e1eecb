"""pg_stat_statements and pgaudit record each VACUUM once, wherever they stand."""

import pytest
from engine.kit import Database, vacuum
from neighbours.kit import arrangement, neighbour, require

ORDERS = {
    "ours_first": (["pg_upkeep", "OTHER"], False),
    "ours_last": (["auto_explain", "OTHER", "pg_upkeep"], False),
    "ours_loaded": (["OTHER", "pg_upkeep"], True),
}


def start(new_cluster, other, order, **settings):
    libraries, loaded = ORDERS[order]
    preload, setup = arrangement(*(n.replace("OTHER", other) for n in libraries), loaded=loaded)
    db = Database(new_cluster(preload | settings | {"pg_upkeep.min_parallel_size": 0}))
    db.wide_table(2000, "CREATE INDEX ON t (id)", "DELETE FROM t WHERE id % 2 = 0")
    session = db.connect(*setup)
    session.workers = 2
    return db, session


@pytest.mark.parametrize("order", ORDERS)
def test_pg_stat_statements_counts_the_statement_and_its_wal(new_cluster, order):
    db, session = start(new_cluster, "pg_stat_statements", order)
    db.run("CREATE EXTENSION pg_stat_statements", "SET pg_stat_statements.track = 'all'")
    report = vacuum(session, "ANALYZE", "t, pg_am")
    ((calls, records),) = db.rows(
        "SELECT calls, wal_records FROM pg_stat_statements WHERE query ~ '^(VACUUM|ANALYZE)'"
    )
    assert calls == 1
    assert records >= report["records"] > 0


@pytest.mark.parametrize("order", ORDERS)
def test_pgaudit_logs_each_statement_once(new_cluster, installation, order):
    require(installation, "pgaudit")
    db, session = start(new_cluster, "pgaudit", order, **{"pgaudit.log": "all"})
    vacuum(session, "ANALYZE", "t, pg_am")
    session.run("VACUUM", "VACUUM FULL t")
    lines = [line for line in db.cluster.log().splitlines() if "AUDIT:" in line]
    assert len([line for line in lines if ",VACUUM," in line]) == 3
    assert not [line for line in lines if ",ANALYZE," in line]


def test_the_program_is_recorded_too(new_cluster):
    db, _ = start(new_cluster, "pg_stat_statements", "ours_loaded")
    db.run("CREATE EXTENSION pg_stat_statements")
    result = db.cluster.run("pg_upkeep", "vacuum", "--verbose", "-t", "t")
    assert "pg_upkeep: workers" in result.stderr
    assert db.rows("SELECT calls FROM pg_stat_statements WHERE query ~ '^VACUUM.*\\.t'") == [(1,)]


@pytest.mark.parametrize(
    ("libraries", "is_ours"),
    [
        ("pg_stat_statements,pg_upkeep", True),
        ("auto_explain,pg_stat_statements,pg_prewarm,pg_upkeep", True),
        ("pg_stat_statements,pg_upkeep,UNKNOWN", True),
        ("UNKNOWN,pg_stat_statements,pg_upkeep", False),
        ("pg_stat_statements,UNKNOWN,pg_upkeep", False),
    ],
)
def test_the_horizon_is_ours_unless_an_unknown_hook_is_below(
    new_cluster, installation, libraries, is_ours
):
    libraries = libraries.replace("UNKNOWN", str(neighbour(installation, "one")))
    db = Database(new_cluster({"shared_preload_libraries": libraries}))
    db.wide_table(10, "CREATE EXTENSION pg_upkeep")
    db.burn_xids(100)
    db.run("VACUUM (FREEZE)", "VACUUM t")
    assert db.value("SELECT scans + scans_avoided + steps > 0 FROM upkeep.horizon") == is_ours
    assert db.value("SELECT age(datfrozenxid) FROM pg_database WHERE datname = 'postgres'") < 100
