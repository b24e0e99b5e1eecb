"""Breaks in the code that only PostgreSQL 19 uses."""

from tools.mutations.mutation import Mutation

MISLEADS = "test_each_record_cancels_the_reader_that_it_would_mislead"

# fmt: off
MUTATIONS = [
    Mutation("19 sets the map without WAL", "compat/heap.c",
             "if (RelationNeedsWAL(table))\n\t\tlog_heap", "if (false)\n\t\tlog_heap",
             f"{MISLEADS} or test_crash and finished", since=19),
    Mutation("19 sets the map without a conflict XID", "compat/heap.c",
             "map_buffer, bits, conflict_xid, false,", "map_buffer, bits, 0, false,",
             MISLEADS, since=19),
    Mutation("19 prunes and freezes without a conflict XID", "compat/heap.c",
             "InvalidBuffer, 0, record->conflict_xid,", "InvalidBuffer, 0, 0,",
             MISLEADS, since=19),
    Mutation("19 logs no record for a conflict", "compat/heap.c",
             "(void) XLogInsert(RM_BTREE_ID, XLOG_BTREE_REUSE_PAGE);", "XLogResetInsertion();",
             "test_standby_reader_is_right_or_cancelled and finish", since=19),
    Mutation("19's record for a conflict names another database", "compat/heap.c",
             "record.locator = table->rd_locator;", "record.locator.dbOid = 1;",
             "test_standby_reader_is_right_or_cancelled and finish", since=19),
    Mutation("19's pruning leaves the map alone", "compat/heap.c",
             "options | HEAP_PAGE_PRUNE_SET_VM", "options",
             "test_mixed_work", since=19),
    Mutation("19's failed leader keeps its page locked", "compat/buffers.h",
             "if (BufferIsLockedByMe(buffer))", "if (false)",
             "test_a_failed_leader_locks_no_page", since=19),
]
# fmt: on
