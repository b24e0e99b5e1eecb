"""Breaks of the early passes."""

from tools.mutations.mutation import Mutation

WORKER_START = '#include "observer.h"'


def after_each_slice(call: str) -> str:
    """Replaces WORKER_START, since the call needs a header that the worker lacks."""
    return (
        f'{WORKER_START}\n#include "compat/vacuum.h"\n'
        f"#define visit_end(ended) ({call}, visit_end(ended))"
    )


# fmt: off
MUTATIONS = [
    Mutation("an early pass frees dead line pointers", "early/visit.c",
             ".index_count = 1,", ".index_count = 0,",
             "test_changed_pages_wait_for_the_checkpoint"),
    Mutation("an early pass freezes what a snapshot cannot see", "early/visit.c",
             "= GetOldestNonRemovableTransactionId(table);", "= ReadNextTransactionId();",
             "test_a_snapshot_from_before_the_rows"),
    Mutation("an early pass changes pages with recent rows", "early/visit.c",
             "if (glance.has_recent)", "if (false)",
             "test_rows_that_someone_cannot_see_or_has_locked"),
    Mutation("an early pass ignores pins", "early/visit.c",
             "!ConditionalLockBufferForCleanup(buffer)", "!ConditionalLockBuffer(buffer)",
             "test_rows_that_someone_cannot_see_or_has_locked"),
    Mutation("an early pass logs images after a checkpoint", "early/visit.c",
             " || PageGetLSN(page) <= GetRedoRecPtr()", "",
             "test_a_checkpoint_ends_a_pages_cheap_time"),
    Mutation("an early pass hides dead items from the counters", "early/visit.c",
             " - (rows->dead_items - before->dead_items);", ";",
             "test_changed_pages_wait_for_the_checkpoint"),
    Mutation("an early pass hides the room on a marked page", "early/visit.c",
             "RecordPageWithFreeSpace(slice->context.table, block, room);", "",
             "test_room_that_pruning_makes"),
    Mutation("an early pass reads past a table's new end", "early/visit.c",
             "request->block >= slice->table_pages ||", "",
             "test_a_table_may_change_between_two_slices"),
    Mutation("an early pass waits for a table", "early/admission.c",
             "if (!ConditionalLockRelationOid(id, AccessShareLock))",
             "if ((LockRelationOid(id, AccessShareLock), false))",
             "test_locked_tables_are_passed_over"),
    Mutation("an early pass ignores autovacuum_enabled", "early/admission.c",
             "options->autovacuum.enabled", "true",
             "test_which_tables_are_taken"),
    Mutation("an early pass stays in a database that is wanted", "early/worker.c",
             " && !database_is_wanted(MyDatabaseId)", "",
             "test_a_pass_leaves_a_database_that_is_to_be_copied"),
    Mutation("an early pass cannot be ended by the database's owner", "early/worker.c",
             "batch->database_owner", "InvalidOid",
             "test_an_owner_drops_a_database_by_force"),
    Mutation("an early pass advances relfrozenxid", "early/worker.c",
             WORKER_START, after_each_slice(
                 "compat_update_relstats(table, table->rd_rel->relpages, table->rd_rel->reltuples,"
                 " 0, 0, true, done == count ? slice.context.cutoffs.OldestXmin : 0,"
                 " 0, NULL, NULL, true)"),
             "test_appended_pages_are_frozen_for_little_wal"),
    Mutation("an early pass writes a table's size to pg_class", "early/worker.c",
             WORKER_START, after_each_slice(
                 "compat_update_relstats(table, slice.table_pages, table->rd_rel->reltuples,"
                 " 0, 0, true, 0, 0, NULL, NULL, true)"),
             "test_appended_pages_are_frozen_for_little_wal"),
    Mutation("an early pass is reported as a vacuum", "early/worker.c",
             WORKER_START, after_each_slice("compat_report_vacuum(table, 0, 0, pass.counted_at)"),
             "test_appended_pages_are_frozen_for_little_wal"),
    Mutation("early passes ignore a standby without feedback", "early/standbys.c",
             "!TransactionIdIsValid(process->xmin) && ", "false && ",
             "test_auto_holds_back_for_a_standby"),
    Mutation("an early pass takes no rest", "early/rest.c",
             "rest->until = cycle + (UINT64CONST(1) << rest->strikes);", "",
             "test_a_table_whose_pages_are_reopened"),
]
# fmt: on
