"""Break each safety rule of the extension in a scratch copy, and show that a test notices.

The tests run first without any break, since one that fails anyway shows nothing. Nor does one that
runs out of time, which a busy machine can cause.
"""

import argparse
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from tools.installation import CHECKOUT, SUPPORTED_MAJORS, scratch_directory, state_directory


@dataclass(frozen=True)
class Mutation:
    fault: str
    file: str  # in extension/
    right: str
    wrong: str
    test: str  # for pytest's -k


# fmt: off
MUTATIONS = [
    Mutation("skipped unfrozen pages are ignored", "vacuum/engine.c",
             "return total->skipped_unfrozen_pages == 0;", "return true;",
             "test_one_skipped_unfrozen_page_keeps_the_horizon"),
    Mutation("blocks are lost when memory fills", "vacuum/heap/scan.c",
             "ranges_put_back(vacuum, &scan.batch);", "",
             "test_memory and 64kB-0"),
    Mutation("the size is read before the cutoffs", "vacuum/setup.c",
             'observe("cutoffs", InvalidBlockNumber);',
             "BlockNumber early = RelationGetNumberOfBlocks(table);"
             ' observe("cutoffs", InvalidBlockNumber);\n#define RelationGetNumberOfBlocks(t) early',
             "test_size_and_map_are_read_after_the_cutoffs"),
    Mutation("XIDs are merged by plain minimum", "vacuum/run/state.c",
             "xid_older(total.oldest_xid,", "Min(total.oldest_xid,",
             "test_oldest_xid_is_a_circular_minimum"),
    Mutation("a pinned page's XIDs are ignored", "vacuum/page/page.c",
             "(void) find_oldest(vacuum, page, &tally->oldest_xid, &tally->oldest_multixact);", "",
             "page_that_is_pinned or pinned_page_holds"),
    Mutation("the vacuum is not flagged", "command/table.c",
             "|= PROC_IN_VACUUM", "|= 0",
             "test_workers_use_the_leaders_cutoffs"),
    Mutation("items that were not noted are freed", "vacuum/page/simple_page.c",
             "!are_equal(freeable, &inventory.dead)", "!are_equal(freeable, freeable)",
             "test_rows_that_die_between_phases"),
    Mutation("pruning frees every dead item", "vacuum/page/page.c",
             "if (vacuum->shared->index_count == 0)\n\t\toptions",
             "if (vacuum->phase == PHASE_FINISH || vacuum->shared->index_count == 0)\n\t\toptions",
             "test_rows_that_die_between_phases"),
    Mutation("the survey ignores OldestXmin", "vacuum/page/survey.c",
             "is_recent = !xid_precedes(deleter, survey->oldest_xmin)", "is_recent = false",
             "test_survey_ignores_deaths_after_its_cutoff"),
    Mutation("heap-only tuples are noted", "vacuum/page/survey.c",
             "\t\t\treturn VERDICT_KEEP;\n\t}\n\telse if",
             "\t\t\treturn fate_of_inserter(survey->fates, tuple) == FATE_ABORTED;\n\t}\n\telse if",
             "test_slot_of_an_aborted_hot_update"),
    Mutation("running transactions count as aborted", "vacuum/page/xid_status.c",
             "if (TransactionIdIsInProgress(xid))", "if (false)",
             "test_running_frozen_and_locked_rows_are_not_dead"),
    Mutation("a lock counts as death", "vacuum/page/xid_status.h",
             " || HEAP_XMAX_IS_LOCKED_ONLY(tuple->t_infomask)", "",
             "test_running_frozen_and_locked_rows_are_not_dead"),
    Mutation("pruning is not checked against the survey", "vacuum/page/page.c",
             "if (!page_item_is_dead(BufferGetPage(buffer), items[i]))", "if (false)",
             "test_disagreement_with_pruning"),
    Mutation("the lookup has no bound on offsets", "vacuum/page/dead_items.c",
             "bit / 8 < bitmap[0] && ", "",
             "test_store_finds_exactly"),
    Mutation("no conflict horizon is logged", "vacuum/engine.c",
             "finish_log_conflict_horizon(vacuum);", "",
             "test_standby_reader_is_right_or_cancelled and finish"),
    Mutation("the horizon is only the leader's", "vacuum/heap/finish.c",
             "state_total(vacuum).conflict_horizon", "vacuum->tally->conflict_horizon",
             "test_conflict_horizon_covers_the_workers"),
    Mutation("the horizon is logged for an unlogged table", "vacuum/heap/finish.c",
             " || !RelationNeedsWAL(vacuum->table)", "",
             "test_unlogged_table_logs_no_horizon"),
    Mutation("an aggressive vacuum gives a deferred page up", "vacuum/heap/finish.c",
             "if (!vacuum->shared->aggressive ||", "if (true ||",
             "test_aggressive_vacuum_waits_for_a_deferred_page"),
    Mutation("visibility is not judged after freeing", "vacuum/page/page.c",
             "visibility_judge_and_mark(vacuum, buffer);", "",
             "test_mixed_work and 0-True"),
    Mutation("items are freed although an index was left out", "vacuum/engine.c",
             "return complete;", "return complete || true;",
             "test_failsafe_between_indexes_frees_nothing"),
    Mutation("hints are saved without an image", "vacuum/page/page.c",
             "MarkBufferDirtyHint(buffer, true);", "MarkBufferDirty(buffer);",
             "test_hints_that_stay_alone"),
    Mutation("unflushed commits are hinted", "vacuum/page/xid_status.c",
             "cache->survives_crash &&", "false &&",
             "test_only_flushed_commits_are_hinted"),
    Mutation("less is frozen than by stock", "vacuum/page/page.c",
             "PageSetFull(BufferGetPage(buffer));", "(void) 0;",
             "test_opportunistic_freezing and SHARE"),
    Mutation("the failsafe keeps the ring", "vacuum/run/pace.c",
             "vacuum->ring = NULL;", "",
             "test_failsafe_reaches_every_process"),
    Mutation("each process has a cost budget of its own", "vacuum/run/pace.c",
             "Max(pg_atomic_read_u32(&shared->busy_processes), 1)", "1",
             "test_all_processes_share_one_cost_budget"),
    Mutation("a pause ignores interrupts", "vacuum/run/pace.c",
             "CHECK_FOR_INTERRUPTS();", "",
             "test_endless_pause"),
    Mutation("a pause holds a buffer lock", "vacuum/heap/scan.c",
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
    Mutation("the last page may be skipped", "vacuum/heap/scan.c",
             " || block == vacuum->shared->table_pages - 1", "",
             "test_no_exclusive_lock_is_taken_for_nothing"),
    Mutation("dead items exceed maintenance_work_mem", "vacuum/page/dead_items.c",
             "words * WORD, limit)", "words * WORD, limit * 4)",
             "test_memory and 64kB-0"),
    Mutation("GIN's pending list is flushed once", "vacuum/index/indexes.c",
             "== GIN_AM_OID && earlier != NULL", "== GIN_AM_OID && false",
             "test_gin_pending_list"),
    Mutation("unshared indexes are done in parallel mode", "vacuum/index/indexes.c",
             "crew_dismiss(vacuum);", "(void) 0;",
             "test_brin_expression or forbids_parallel"),
    Mutation("a worker accepts any library version", "vacuum/run/launch.c",
             "strcmp(leader_version, own_version) != 0", "false",
             "test_worker_refuses_another_version"),

    # Never worse than stock
    Mutation("every pinned deferred page is waited for", "vacuum/heap/finish.c",
             " || !page_must_be_frozen(vacuum, buffer)", "",
             "test_aggressive_vacuum_passes_a_pinned_deferred_page"),
    Mutation("the wait for a pin never gives way", "vacuum/heap/finish.c",
             "if (blocks_another_session(vacuum))", "if (blocks_another_session(vacuum) && false)",
             "test_wait_for_a_deferred_page_gives_way"),
    Mutation("a starting worker's error fails the vacuum", "vacuum/run/launch.c",
             "crew->context->worker[i].error_mqh = NULL;", "crew->withheld[i] = NULL;",
             "test_library_that_is_gone"),
    Mutation("a ready worker's early error is not read", "vacuum/run/launch.c",
             "HandleParallelMessageInterrupt();", "",
             "test_error_of_a_worker_that_the_leader_has_not_seen_start"),
    Mutation("starting workers are not ended", "vacuum/run/launch.c",
             "TerminateBackgroundWorker(crew->context->worker[i].bgwhandle);", "(void) 0;",
             "test_worker_that_is_stuck_in_its_start"),
    Mutation("shared memory is not checked at the launch", "vacuum/run/launch.c",
             "if (!state_can_launch(seats))", "if (false)",
             "test_shared_memory_runs_out_before_the_launch"),
    Mutation("workers get the whole of a long statement", "vacuum/run/launch.c",
             "#define MAX_QUERY_BYTES 8192", "#define MAX_QUERY_BYTES 8192000",
             "test_long_statement_needs_no_more_shared_memory"),
    Mutation("workers may pin every buffer", "vacuum/run/plan.c",
             "shared_buffers / BUFFERS_PER_PROCESS - 1", "shared_buffers",
             "test_workers_do_not_pin_every_buffer"),
    Mutation("private memory must be had in full", "vacuum/run/state.c",
             "can_shrink ? MCXT_ALLOC_NO_OOM : 0", "can_shrink ? 0 : 0",
             "test_less_memory_than_maintenance_work_mem"),
    Mutation("a user's operator class runs in parallel mode", "vacuum/index/indexes.c",
             "return may_fail;", "return may_fail && false;",
             "test_operator_class_that_is_unsafe"),
    Mutation("the rows in the gaps are not counted", "vacuum/run/plan.c",
             ".counts_gaps = in_gaps > 0", ".counts_gaps = false",
             "test_one_row_changes_in_a_tiny_table"),
    Mutation("the rows of a deferred page are not counted in the scan", "vacuum/heap/scan.c",
             "{survey.live_tuples, survey.recently_dead_tuples}", "{0, 0}",
             "test_rows_that_move_during_the_index_phase"),
    Mutation("a sample is trusted to have seen every kind of page", "vacuum/run/plan.c",
             "Bounds bounds = bound_rows(pages, sample, true);",
             "Bounds bounds = bound_rows(pages, sample, false);",
             "test_sample_that_misses_the_full_pages"),
    Mutation("an index is told of every skipped page", "vacuum/engine.c",
             "clean->in_long_runs > 0;", "clean->in_long_runs + clean->in_gaps > 0;",
             "test_gin_index_gets_new_figures"),
    Mutation("a damaged page fails the count of rows", "vacuum/heap/estimate.c",
             "sqlstate == ERRCODE_DATA_CORRUPTED || ", "",
             "test_damaged_page_that_stock_skips"),
    Mutation("each table starts with no cost", "vacuum/run/pace.c",
             "unpaid_cost = VacuumCostBalance;", "",
             "test_cost_delay_holds_over_many_small_tables"),
    Mutation("the brake has no timer", "throttle/index_brake.c",
             "vacuum == NULL || in_callback", "vacuum == NULL || in_callback || true",
             "test_wal_rate_holds_in_every_kind_of_index and gin"),
    Mutation("the brake's timer shortens the cost delay", "throttle/index_brake.c",
             "else if (!pausing)", "else if (false)",
             "test_timer_of_the_brake"),
    Mutation("the brake's timer hurries a wait for a spinlock", "throttle/index_brake.c",
             "wait_event == WAIT_EVENT_SPIN_DELAY || ", "",
             "test_timer_does_not_make_a_slow_spinlock_look_stuck"),
    Mutation("GIN pauses on every page of its pending list", "throttle/index_brake.c",
             "is_gin && handler", "false && handler",
             "test_gin_does_not_pause_on_page_after_page"),
    Mutation("the brake's timer outlives an error", "throttle/index_brake.c",
             "\tPG_END_ENSURE_ERROR_CLEANUP(stop, 0);",
             "#define stop(code, unused)\nPG_END_ENSURE_ERROR_CLEANUP(stop, 0);\n#undef stop",
             "test_pause_within_an_index_can_be_interrupted"),
    Mutation("free space is published only at the end", "vacuum/heap/free_space.c",
             "#define PUBLISH_BLOCKS 4096", "#define PUBLISH_BLOCKS MaxBlockNumber",
             "test_scan_without_rounds_publishes"),
    Mutation("a round publishes no free space", "vacuum/engine.c",
             "vacuum->table, 0, vacuum->shared->table_pages)", "vacuum->table, 0, 0)",
             "test_round_publishes"),
    Mutation("WAL is not written behind", "vacuum/run/pace.c",
             "write_behind_poll();", "",
             "test_wal_is_written_back_early"),
    Mutation("writing behind leaves the WAL writer's settings changed", "throttle/write_behind.c",
             "WalWriterDelay = delay;", "(void) delay;",
             "test_wal_is_written_back_early"),

    # The horizon's steps
    Mutation("the floor passes running transactions", "horizon/census.c",
             "result->floor = oldest_running;", "result->floor = oldest_running + 100000;",
             "test_a_step_does_not_pass_the_transactions_that_were_running"),
    Mutation("the floor passes the tables that were left out", "horizon/census.c",
             "result->floor = sieve->oldest_left_out.position;", "(void) 0;",
             "test_a_step_does_not_pass_a_table_that_the_census_left_out"),
    Mutation("a step passes the floor", "horizon/horizon.c",
             "if (is_before(oldest.floor, oldest.witness.position))", "if (false)",
             "test_a_step_does_not_pass_the_transactions_that_were_running"),
    Mutation("a step passes its witness", "horizon/horizon.c",
             "inquiry->step_to = target;", "inquiry->step_to = target + 1;",
             "test_steps_agree_with_the_catalog"),
    Mutation("a step passes TOAST tables", "horizon/census.c",
             "class->relkind == RELKIND_TOASTVALUE", "false",
             "test_steps_agree_with_the_catalog"),
    Mutation("a step passes a witness in the future", "horizon/horizon.c",
             "current.position != 0 && is_before(", "false && is_before(",
             "test_a_step_does_not_pass_a_witness_that_is_now_in_the_future"),
    Mutation("a step trusts a census that saw the future", "horizon/census.c",
             "census->trusted = false;", "(void) 0;",
             "test_no_step_is_taken_from_a_census"),
    Mutation("a step overwrites a value that it did not judge", "horizon/horizon.c",
             "if (unchanged)", "if (true)",
             "test_a_step_is_written_only_over"),
    Mutation("a step leaves its segment of pg_xact", "horizon/horizon.c",
             "target / XIDS_PER_SEGMENT == horizon / XIDS_PER_SEGMENT", "true",
             "test_the_commit_log_is_truncated"),
    Mutation("a census outlives its database", "horizon/cache.c",
             " && entry->row_version == database->row_version", "",
             "test_a_database_that_reuses_an_oid"),
    Mutation("a step leaves the limits on XIDs stale", "horizon/horizon.c",
             " || limits_are_urgent()", " || (false && limits_are_urgent())",
             "test_writes_return_with_the_very_step"),
    Mutation("scarce multixacts wait for the next scan", "horizon/horizon.c",
             "age >= SCARCE_MULTIXACT_AGE ||", "(age >= SCARCE_MULTIXACT_AGE && false) ||",
             "test_multixacts_return_with_the_very_statement"),

    # Beside other extensions
    Mutation("the cost delay stays off after a handover", "command/handover.c",
             "VacuumUpdateCosts();", "",
             "test_the_cost_delay_goes_on_after_the_engines_table"),
    Mutation("a diversion outlives its transaction", "command/handover.c",
             "end_diversion(event == XACT_EVENT_PRE_COMMIT);", "",
             "test_the_table_keeps_its_own_access_method"),
    Mutation("a handover keeps the diverting access method", "command/handover.c",
             "table->rd_tableam = original_method;",
             "diverting_method.relation_vacuum = original_method->relation_vacuum;",
             "test_a_table_that_the_server_hands_over_ends_as_with_stock"),
    Mutation("an unknown hook is bypassed", "command/statement.c",
             " || chain_below() == BELOW_UNKNOWN", "",
             "test_hooks_get_what_they_would_without_us"),
]
# fmt: on

TEST_DIRECTORIES = ("test/engine", "test/horizon", "test/neighbours")
TESTS_FAILED = 1

# A test's own limit does not end a server that loops while it sends messages.
MUTATION_SECONDS = 300

# From pytest-timeout, and from waiting for a condition.
TIMEOUTS = ("Failed: Timeout", "TimeoutError")

# After a test, its servers' logs are searched for crashes and leaks.
TROUBLE_IN_THE_LOG = ('failed on teardown with "assert', 'failed on teardown with "AssertionError')


def mutated(root: Path, mutation: Mutation) -> str:
    original = (root / "extension" / mutation.file).read_text()
    if original.count(mutation.right) != 1:
        sys.exit(f"{mutation.file} no longer has exactly one {mutation.right!r}")
    return original.replace(mutation.right, mutation.wrong)


def verdict(report: Path) -> str:
    """What a JUnit report says of a mutation. Only "caught" is good."""
    cases = ElementTree.parse(report).findall(".//testcase")
    failures = [failure.get("message", "") for case in cases for failure in case.findall("failure")]
    if any(not failure.startswith(TIMEOUTS) for failure in failures):
        return "caught"
    errors = [error.get("message", "") for case in cases for error in case.findall("error")]
    if any(error.startswith(TROUBLE_IN_THE_LOG) for error in errors):
        return "caught"
    if failures:
        return "TIMED OUT"
    if errors:
        return "NOT RUN"
    return "SKIPPED" if all(case.find("skipped") is not None for case in cases) else "SURVIVED"


def run_tests(
    copy: Path, major: int, selection: str, timeout: float | None = None
) -> subprocess.CompletedProcess[str]:
    options = ["-n0", "-x", "--timeout=90", f"--pg={major}", "--junitxml=report.xml"]
    command = [sys.executable, "-m", "pytest", *TEST_DIRECTORIES, *options, "-k", selection]
    environment = os.environ | {"UPKEEP_SCRATCH": str(copy.parent)}
    result = subprocess.run(
        command, cwd=copy, env=environment, capture_output=True, text=True, timeout=timeout
    )
    if result.returncode not in (0, TESTS_FAILED):
        sys.exit(f"the tests did not run:\n{result.stdout}{result.stderr}")
    return result


def try_mutation(copy: Path, mutation: Mutation, major: int) -> str:
    file = copy / "extension" / mutation.file
    original = file.read_text()
    file.write_text(mutated(copy, mutation))
    try:
        run_tests(copy, major, mutation.test, MUTATION_SECONDS)
    except subprocess.TimeoutExpired:
        return "TIMED OUT"
    finally:
        file.write_text(original)
    return verdict(copy / "report.xml")


def try_all(copy: Path, mutations: list[Mutation], major: int) -> bool:
    unbroken = run_tests(copy, major, " or ".join(f"({each.test})" for each in mutations))
    if unbroken.returncode != 0:
        sys.exit(f"the tests fail without any mutation:\n{unbroken.stdout}")
    print(f"{'passed':10}the tests, with nothing broken", flush=True)

    all_caught = True
    for mutation in mutations:
        outcome = try_mutation(copy, mutation, major)
        all_caught &= outcome == "caught"
        print(f"{outcome:10}{mutation.fault}", flush=True)
    return all_caught


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="words of the faults to try (default: all)")
    parser.add_argument("--pg", type=int, default=max(SUPPORTED_MAJORS))
    arguments = parser.parse_args()

    for word in arguments.only:
        if not any(word in mutation.fault for mutation in MUTATIONS):
            parser.error(f"no fault has the words {word!r}")
    words = arguments.only or [""]
    chosen = [each for each in MUTATIONS if any(word in each.fault for word in words)]
    for mutation in chosen:
        mutated(CHECKOUT, mutation)

    scratch = scratch_directory()
    copy = scratch / "checkout"
    shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".*", "build"))
    try:
        return 0 if try_all(copy, chosen, arguments.pg) else 1
    finally:
        shutil.rmtree(scratch)
        shutil.rmtree(state_directory(copy))


if __name__ == "__main__":
    sys.exit(main())
