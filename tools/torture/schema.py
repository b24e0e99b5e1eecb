"""Random tables and indexes, and a query for each way of scanning them.

Every table has a key `id`, a counter `v` that no index covers, and a category `k`. Each index is
on an expression of `k` that no other has, so a query can choose its index.
"""

from dataclasses import dataclass, replace
from random import Random

WRITERS = 3
CATEGORIES = 12
PARTITIONS = 3
SOME_IN_TOAST = "repeat(md5(k::text), CASE WHEN k < 3 THEN 100 ELSE 8 END)"

# An index numbered from here on comes and goes during the run.
FIRST_TRANSIENT = 100

# The definition, and the condition that finds the rows whose {key} is {value}.
#
# "IS NOT NULL" keeps other queries from scanning the whole of an index that has their columns. In
# stock, one that is built concurrently lacks rows that an older snapshot on a standby still sees.
INDEX_KINDS = {
    "btree": ("btree ({key})", "{key} = {value}"),
    "covering": ("btree ({key}) INCLUDE (id, k) WHERE {key} IS NOT NULL", "{key} = {value}"),
    "partial": (
        "btree ({key}, id) WHERE id % 2 = 0 AND {key} IS NOT NULL",
        "{key} = {value} AND id % 2 = 0",
    ),
    "hash": ("hash ({key})", "{key} = {value}"),
    "brin": ("brin ({key}) WITH (pages_per_range = 2)", "{key} = {value}"),
    "gin": (
        "gin ((ARRAY[{key}, -id])) WITH (fastupdate = off)",
        "ARRAY[{key}, -id] @> ARRAY[{value}]",
    ),
    "pending": ("gin ((ARRAY[{key}])) WITH (fastupdate = on)", "ARRAY[{key}] @> ARRAY[{value}]"),
    "gist": (
        "gist (point({key}, id))",
        "point({key}, id) <@ box(point({value}, 0), point({value}, 1e6))",
    ),
    "spgist": (
        "spgist (point({key}, id))",
        "point({key}, id) <@ box(point({value}, 0), point({value}, 1e6))",
    ),
}
ONLY_BITMAPS = ("brin", "gin", "pending")

# The ledger has the last transaction of each writer; spare is for using up multixacts.
BOOKKEEPING = f"""
    CREATE TABLE ledger (writer int PRIMARY KEY, serial int)
        WITH (autovacuum_vacuum_threshold = 0, autovacuum_vacuum_scale_factor = 0);
    INSERT INTO ledger SELECT generate_series(0, {WRITERS - 1}), 0;
    CREATE TABLE spare AS SELECT false AS flushed
"""


@dataclass(frozen=True)
class Scan:
    method: str  # as in the setting enable_...
    query: str
    index: str | None = None
    columns: tuple[int, ...] = (0, 1, 2)  # of (id, v, k)
    stride: int = 1  # It finds the rows whose id is a multiple of this.


@dataclass(frozen=True)
class Index:
    table: str
    kind: str
    number: int

    @classmethod
    def named(cls, name: str) -> "Index":
        table, kind, number = name.split("_")[:3]
        return cls(table, kind, int(number))

    @property
    def name(self) -> str:
        return f"{self.table}_{self.kind}_{self.number}"

    def definition(self, how: str = "") -> str:
        method = INDEX_KINDS[self.kind][0].format(key=f"(k + {self.number})")
        return f"CREATE INDEX {how} {self.name} ON {self.table} USING {method}"

    def scans(self) -> list[Scan]:
        """A lookup for each category, so that an entry which leads to another row shows."""
        condition = INDEX_KINDS[self.kind][1].format(key=f"(k + {self.number})", value="wanted")

        def query(columns: str) -> str:
            return f"""SELECT found.*
                FROM generate_series({self.number}, {self.number + CATEGORIES - 1}) wanted,
                LATERAL (SELECT {columns} FROM {self.table} WHERE {condition} OFFSET 0) found"""

        methods = ["bitmapscan"] if self.kind in ONLY_BITMAPS else ["bitmapscan", "indexscan"]
        stride = 2 if self.kind == "partial" else 1
        scans = [Scan(method, query("id, v, k"), self.name, stride=stride) for method in methods]
        if self.kind == "covering":
            scans.append(Scan("indexonlyscan", query("id, k"), self.name, (0, 2)))
        return scans


@dataclass(frozen=True)
class Table:
    name: str
    keys_per_writer: int
    body: str  # an expression of k
    fillfactor: int
    logged: bool
    keyed: bool
    indexes: tuple[Index, ...]
    partitions: tuple["Table", ...] = ()
    categories: range = range(CATEGORIES)  # A partition has only some.

    @property
    def leaves(self) -> tuple["Table", ...]:
        """The tables that store its rows."""
        return self.partitions or (self,)

    def keys(self, writer: int) -> range:
        return range(writer * self.keys_per_writer, (writer + 1) * self.keys_per_writer)

    def bounds(self) -> str:
        return f"FOR VALUES FROM ({self.categories.start}) TO ({self.categories.stop})"

    def creation(self) -> list[str]:
        key = f", PRIMARY KEY (id{', k' if self.partitions else ''})" if self.keyed else ""
        storage = f"WITH (fillfactor = {self.fillfactor})"
        create = f"""CREATE {"" if self.logged else "UNLOGGED"} TABLE {self.name} (
                id int, v int, k int,
                body text STORAGE EXTERNAL GENERATED ALWAYS AS ({self.body}) STORED,
                filler text {key}
            ) {"PARTITION BY RANGE (k)" if self.partitions else storage}"""
        return [create] + [
            f"CREATE TABLE {leaf.name} PARTITION OF {self.name} {leaf.bounds()} {storage}"
            for leaf in self.partitions
        ]

    def definition(self) -> list[str]:
        """A parent's index adopts those of its partitions, which so keep the names that we know."""
        indexes = [index for table in (*self.partitions, self) for index in table.indexes]
        return self.creation() + [index.definition() for index in indexes]

    def sequential_scan(self) -> Scan:
        return Scan("seqscan", f"SELECT id, v, k FROM {self.name} WHERE body = {self.body}")

    def scans(self) -> list[Scan]:
        """Those that need no transient index."""
        scans = [self.sequential_scan()]
        if self.keyed:
            source, key = f"FROM {self.name} WHERE id > -1000000", f"{self.name}_pkey"
            scans += [
                Scan("indexscan", f"SELECT id, v, k {source}", key),
                Scan("bitmapscan", f"SELECT id, v, k {source}", key),
                Scan("indexonlyscan", f"SELECT id {source}", key, (0,)),
            ]
        return scans + [scan for index in self.indexes for scan in index.scans()]


def random_table(name: str, chance: Random, ordinary: bool) -> Table:
    keys, body = chance.choice(
        [
            (600, "''"),
            (400, "repeat(md5(k::text), 3)"),
            (250, "repeat(md5(k::text), k * 2)"),
            (150, SOME_IN_TOAST),
        ]
    )
    keyed = ordinary or chance.random() < 0.6
    kinds = chance.sample(
        sorted(INDEX_KINDS), chance.randint(1, 4) if keyed else chance.randint(0, 1)
    )
    indexes = tuple(Index(name, kind, number) for number, kind in enumerate(kinds, 1))
    logged = ordinary or chance.random() < 0.6
    return Table(name, keys, body, chance.choice([100, 100, 80, 40]), logged, keyed, indexes)


def partitioned(table: Table) -> Table:
    """By category, so an update of k moves a quarter of its rows to another partition."""
    width = CATEGORIES // PARTITIONS
    partitions = []
    for number in range(PARTITIONS):
        name = f"{table.name}p{number}"
        indexes = tuple(replace(index, table=name) for index in table.indexes)
        categories = range(number * width, (number + 1) * width)
        partitions.append(replace(table, name=name, indexes=indexes, categories=categories))
    return replace(table, partitions=tuple(partitions))


def random_tables(chance: Random) -> list[Table]:
    """The third may be unlogged, or have no index. The fourth is partitioned."""
    *plain, last = (random_table(f"t{number}", chance, number != 2) for number in range(4))
    return [*plain, partitioned(last)]
