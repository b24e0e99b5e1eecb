"""Breaks of the pure decisions: the scheduler's policy and the engine's plans."""

from tools.mutations.mutation import Mutation

# fmt: off
MUTATIONS = [
    Mutation("a disabled table is not frozen", "scheduler/policy.c",
             "!facts->enabled && !policy_ignores_pause(reason)", "!facts->enabled",
             "test_no_ordinary_vacuum_puts_freezing_off"),
    Mutation("an ordinary vacuum's rest puts freezing off", "scheduler/policy.c",
             "!last->against_wraparound || can_freeze_much(", "can_freeze_much(",
             "test_no_ordinary_vacuum_puts_freezing_off"),
    Mutation("the policy compares XIDs as plain numbers", "scheduler/policy.c",
             "!TransactionIdPrecedes(facts->frozen.xid, facts->cutoffs.xid)",
             "facts->frozen.xid >= facts->cutoffs.xid",
             "test_decisions_are_the_same_across_a_wraparound"),
    Mutation("an aggressive plan skips unfrozen pages", "vacuum/run/plan.c",
             "table->aggressive || worth_reading_unfrozen(", "worth_reading_unfrozen(",
             "test_a_scan_reads_all_that_it_must"),
    Mutation("a plan trusts the map's count over the size", "vacuum/run/plan.c",
             "Min(table->visible_pages, table->pages)", "table->visible_pages",
             "test_a_scan_reads_all_that_it_must"),
    Mutation("pause hours hold back a job against wraparound", "scheduler/queue.c",
             "shown->is_paused && !policy_ignores_pause(need->reason)", "shown->is_paused",
             "test_a_job_against_wraparound_starts_and_goes_on"),
    Mutation("pause hours stop a job against wraparound", "scheduler/supervisor.c",
             "if (!slots_get(i)->job.freezing && ", "if (",
             "test_a_job_against_wraparound_starts_and_goes_on"),
]
# fmt: on
