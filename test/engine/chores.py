"""Tables that give a vacuum enough work for a limit to show."""

PENDING_LIST = (
    "CREATE TABLE t (id int, tags int[])",
    "CREATE INDEX i ON t USING gin (tags) WITH (gin_pending_list_limit = 100000)",
    "INSERT INTO t SELECT g, ARRAY[g, -g] FROM generate_series(1, 10000) g",
    "VACUUM (INDEX_CLEANUP OFF, FREEZE) t",
)


def indexed(method, rows):
    return (
        "CREATE EXTENSION bloom",
        f"CREATE TABLE t AS SELECT generate_series(1, {rows}) id",
        f"CREATE INDEX i ON t USING {method}",
        "DELETE FROM t WHERE id % 50 = 0",
    )


def many_small_tables(db):
    names = [f"small{number}" for number in range(40)]
    db.run(
        *(f"CREATE TABLE {name} AS SELECT generate_series(1, 400)" for name in names), "CHECKPOINT"
    )
    return ", ".join(names)
