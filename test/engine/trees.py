"""A B-tree whose leaves can be split at will, into blocks of the test's choosing."""

from engine.kit import assert_scans_agree, assert_sound, btree_entries, line_pointers

# A leaf holds 24 of these entries, and there is room for more keys between any two.
SPACING = 1000
ROWS_PER_LEAF = 24
PAD = "repeat('x', 280)"


class Tree:
    """Table t with index i, which is built in key order."""

    def __init__(self, db, leaves=200):
        self.db = db
        db.run(
            "CREATE TABLE t (id bigint, pad text)",
            f"""INSERT INTO t SELECT g * {SPACING}::bigint, {PAD}
                FROM generate_series(1, {leaves * ROWS_PER_LEAF}) g""",
            "CREATE INDEX i ON t (id) INCLUDE (pad)",
            # A scan of the index would mark dead entries, which a split then removes by itself.
            "SET enable_indexscan = off",
            "SET enable_bitmapscan = off",
        )

    def pages(self, *types):
        """The blocks of these types, by pageinspect's letters."""
        query = "SELECT blkno FROM bt_multi_page_stats('i', 1, -1) WHERE type = ANY (%s::text[])"
        return [block for (block,) in self.db.rows(query, list(types))]

    def length(self):
        return self.db.value("SELECT pg_relation_size('i') / 8192")

    def sibling(self, block):
        return self.db.value("SELECT btpo_next FROM bt_page_stats('i', %s)", block)

    def is_stamped(self, block):
        """The cycle ID is the last field of a page."""
        return self.db.value("SELECT get_raw_page('i', %s)", block)[-2:] != b"\0\0"

    def keys(self, block):
        """Those of a leaf that is not the rightmost, without its high key."""
        items = self.db.rows(
            "SELECT data FROM bt_page_items('i', %s) WHERE itemoffset > 1 ORDER BY itemoffset",
            block,
        )
        return [int.from_bytes(bytes.fromhex(data)[:8], "little") for (data,) in items]

    def leaf_from(self, block):
        return min(leaf for leaf in self.pages("l") if leaf >= block)

    def empty(self, first, last):
        """Delete the rows of the leaves among these blocks."""
        low, high = self.keys(self.leaf_from(first))[0], self.keys(self.leaf_from(last))[-1]
        self.db.run(f"DELETE FROM t WHERE id BETWEEN {low} AND {high}")

    def recycle(self, first, last):
        """Put the leaves among these blocks into the free space map, where splits find them."""
        self.empty(first, last)
        self.db.run("VACUUM (INDEX_CLEANUP ON) t")
        self.db.burn_xids(2)
        self.db.run(f"DELETE FROM t WHERE id = {SPACING}", "VACUUM (INDEX_CLEANUP ON) t")
        assert self.db.value("SELECT count(*) FROM pg_freespace('i') WHERE avail > 0") > 10

    def kill_every_other_row(self):
        self.db.run(f"DELETE FROM t WHERE id % {2 * SPACING} = 0")

    def split(self, block, new_per_key=4):
        """Spread a leaf's entries over several, and return those to its right."""
        end = self.sibling(block)
        self.db.run(
            f"""INSERT INTO t SELECT key + n, {PAD}
                FROM generate_series(1, {new_per_key}) n,
                     unnest(ARRAY{self.keys(block)}::bigint[]) key ORDER BY n, key"""
        )
        chain = []
        while (block := self.sibling(block)) != end:
            chain.append(block)
        assert chain
        return chain

    def scan_from(self, key):
        """An index-only scan that has returned its first row, and keeps that leaf pinned."""
        return self.db.connect(
            "SET enable_seqscan = off",
            "SET enable_bitmapscan = off",
            "BEGIN",
            f"DECLARE scan CURSOR FOR SELECT id FROM t WHERE id >= {key} ORDER BY id",
            "FETCH 1 FROM scan",
        )

    def assert_clean(self):
        """Every row has its entry, no other entry is left, and the dead line pointers are free."""
        rows = self.db.value("SELECT count(*) FROM t")
        assert len(btree_entries(self.db, "i")) == rows
        assert line_pointers(self.db)[3] == 0
        assert_sound(self.db)
        assert_scans_agree(self.db, rows)
