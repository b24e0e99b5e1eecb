"""Break each safety rule of the engine in a scratch copy, and show that a test notices."""

import argparse
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tools.installation import CHECKOUT, SUPPORTED_MAJORS, scratch_directory, state_directory


@dataclass(frozen=True)
class Mutation:
    fault: str
    file: str  # in extension/
    right: str
    wrong: str
    test: str


# fmt: off
MUTATIONS = [
    Mutation("skipped unfrozen pages are ignored", "vacuum/engine.c",
             "return total->skipped_unfrozen_pages == 0;", "return true;",
             "test_one_skipped_unfrozen_page_keeps_the_horizon"),
    Mutation("blocks are lost when memory fills", "vacuum/scan.c",
             "ranges_put_back(vacuum, &scan.batch);", "",
             "test_memory and 64kB-0"),
    Mutation("the size is read before the cutoffs", "vacuum/setup.c",
             'observe("cutoffs", InvalidBlockNumber);',
             "BlockNumber early = RelationGetNumberOfBlocks(table);"
             ' observe("cutoffs", InvalidBlockNumber);\n#define RelationGetNumberOfBlocks(t) early',
             "test_size_and_map_are_read_after_the_cutoffs"),
    Mutation("XIDs are merged by plain minimum", "vacuum/state.c",
             "xid_older(total.oldest_xid,", "Min(total.oldest_xid,",
             "test_oldest_xid_is_a_circular_minimum"),
    Mutation("a pinned page's XIDs are ignored", "vacuum/page.c",
             "(void) find_oldest(vacuum, page, &tally->oldest_xid, &tally->oldest_multixact);", "",
             "page_that_is_pinned or pinned_page_holds"),
    Mutation("the vacuum is not flagged", "command/table.c",
             "|= PROC_IN_VACUUM", "|= 0",
             "test_workers_use_the_leaders_cutoffs"),
    Mutation("items that were not noted are freed", "vacuum/simple_page.c",
             "!are_equal(freeable, &inventory.dead)", "!are_equal(freeable, freeable)",
             "test_rows_that_die_between_phases"),
    Mutation("pruning frees every dead item", "vacuum/page.c",
             "if (vacuum->shared->index_count == 0)\n\t\toptions",
             "if (vacuum->phase == PHASE_FINISH || vacuum->shared->index_count == 0)\n\t\toptions",
             "test_rows_that_die_between_phases"),
    Mutation("the survey ignores OldestXmin", "vacuum/survey.c",
             "!xid_precedes(deleter, survey->oldest_xmin)", "false",
             "test_survey_ignores_deaths_after_its_cutoff"),
    Mutation("heap-only tuples are noted", "vacuum/survey.c",
             "\t\t\treturn VERDICT_KEEP;\n\t}\n\telse if",
             "\t\t\treturn fate_of_inserter(survey->fates, tuple) == FATE_ABORTED;\n\t}\n\telse if",
             "test_slot_of_an_aborted_hot_update"),
    Mutation("running transactions count as aborted", "vacuum/xid_status.c",
             "if (TransactionIdIsInProgress(xid))", "if (false)",
             "test_running_frozen_and_locked_rows_are_not_dead"),
    Mutation("a lock counts as death", "vacuum/xid_status.h",
             " || HEAP_XMAX_IS_LOCKED_ONLY(tuple->t_infomask)", "",
             "test_running_frozen_and_locked_rows_are_not_dead"),
    Mutation("pruning is not checked against the survey", "vacuum/page.c",
             "if (!page_item_is_dead(BufferGetPage(buffer), items[i]))", "if (false)",
             "test_disagreement_with_pruning"),
    Mutation("the lookup has no bound on offsets", "vacuum/dead_items.c",
             "bit / 8 < bitmap[0] && ", "",
             "test_store_finds_exactly"),
    Mutation("no conflict horizon is logged", "vacuum/engine.c",
             "finish_log_conflict_horizon(vacuum);", "",
             "test_standby_reader_is_right_or_cancelled and finish"),
    Mutation("the horizon is only the leader's", "vacuum/finish.c",
             "state_total(vacuum).conflict_horizon", "vacuum->tally->conflict_horizon",
             "test_conflict_horizon_covers_the_workers"),
    Mutation("the horizon is logged for an unlogged table", "vacuum/finish.c",
             " || !RelationNeedsWAL(vacuum->table)", "",
             "test_unlogged_table_logs_no_horizon"),
    Mutation("an aggressive vacuum gives a deferred page up", "vacuum/finish.c",
             "if (vacuum->shared->aggressive)", "if (false)",
             "test_aggressive_vacuum_waits_for_a_deferred_page"),
    Mutation("visibility is not judged after freeing", "vacuum/page.c",
             "visibility_judge_and_mark(vacuum, buffer);", "",
             "test_mixed_work and 0-True"),
    Mutation("items are freed although an index was left out", "vacuum/engine.c",
             "return complete;", "return complete || true;",
             "test_failsafe_between_indexes_frees_nothing"),
    Mutation("hints are saved without an image", "vacuum/page.c",
             "MarkBufferDirtyHint(buffer, true);", "MarkBufferDirty(buffer);",
             "test_hints_that_stay_alone"),
    Mutation("unflushed commits are hinted", "vacuum/xid_status.c",
             "cache->survives_crash &&", "false &&",
             "test_only_flushed_commits_are_hinted"),
    Mutation("less is frozen than by stock", "vacuum/page.c",
             "PageSetFull(BufferGetPage(buffer));", "(void) 0;",
             "test_opportunistic_freezing and SHARE"),
    Mutation("the failsafe keeps the ring", "vacuum/pace.c",
             "vacuum->ring = NULL;", "",
             "test_failsafe_reaches_every_process"),
    Mutation("each process has a cost budget of its own", "vacuum/pace.c",
             "Max(pg_atomic_read_u32(&shared->busy_processes), 1)", "1",
             "test_all_processes_share_one_cost_budget"),
    Mutation("a pause ignores interrupts", "vacuum/pace.c",
             "CHECK_FOR_INTERRUPTS();", "",
             "test_endless_pause"),
    Mutation("a pause holds a buffer lock", "vacuum/scan.c",
             "page_release(vacuum, buffer);",
             "{ extern void pace_between_pages(Vacuum *);"
             " pace_between_pages(vacuum); page_release(vacuum, buffer); }",
             "test_endless_pause"),
    Mutation("truncation takes an XID when they are refused", "vacuum/truncate.c",
             "attempt = 0; xids_are_available();", "attempt = 0; xids_are_available() || true;",
             "test_writes_return_at_the_wraparound_limit"),
    Mutation("truncation trusts the scan", "vacuum/truncate.c",
             "after = find_tail(vacuum, floor, &gave_way);", "after = floor;",
             "test_truncation_spares_rows"),
    Mutation("the last page may be skipped", "vacuum/scan.c",
             " || block == vacuum->shared->table_pages - 1", "",
             "test_no_exclusive_lock_is_taken_for_nothing"),
    Mutation("dead items exceed maintenance_work_mem", "vacuum/dead_items.c",
             "words * WORD, limit)", "words * WORD, limit * 4)",
             "test_memory and 64kB-0"),
    Mutation("GIN's pending list is flushed once", "vacuum/indexes.c",
             "== GIN_AM_OID && earlier != NULL", "== GIN_AM_OID && false",
             "test_gin_pending_list"),
    Mutation("unshared indexes are done in parallel mode", "vacuum/indexes.c",
             "crew_dismiss(vacuum);", "(void) 0;",
             "test_brin_expression or forbids_parallel"),
    Mutation("a worker accepts any library version", "vacuum/crew.c",
             "strcmp(leader_version, own_version) != 0", "false",
             "test_worker_refuses_another_version"),
]
# fmt: on

TESTS_FAILED = 1


def is_caught(copy: Path, mutation: Mutation, major: int) -> bool:
    file = copy / "extension" / mutation.file
    original = file.read_text()
    if original.count(mutation.right) != 1:
        sys.exit(f"{mutation.file} no longer has exactly one {mutation.right!r}")

    file.write_text(original.replace(mutation.right, mutation.wrong))
    options = ["-n0", "-x", "--timeout=30", f"--pg={major}", "-k", mutation.test]
    command = [sys.executable, "-m", "pytest", "test/engine", *options]
    result = subprocess.run(command, cwd=copy, capture_output=True, text=True)
    file.write_text(original)

    if result.returncode not in (0, TESTS_FAILED):
        sys.exit(f"the tests did not run:\n{result.stdout}{result.stderr}")
    return result.returncode == TESTS_FAILED


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="words of the faults to try (default: all)")
    parser.add_argument("--pg", type=int, default=max(SUPPORTED_MAJORS))
    arguments = parser.parse_args()

    scratch = scratch_directory()
    copy = scratch / "checkout"
    shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".*", "build"))
    survivors = 0
    try:
        for mutation in MUTATIONS:
            if not arguments.only or any(word in mutation.fault for word in arguments.only):
                caught = is_caught(copy, mutation, arguments.pg)
                survivors += not caught
                print(f"{'caught' if caught else 'SURVIVED':9}{mutation.fault}", flush=True)
    finally:
        shutil.rmtree(scratch)
        shutil.rmtree(state_directory(copy))
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
