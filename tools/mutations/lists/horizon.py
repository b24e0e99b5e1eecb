"""Breaks of the steps that advance the frozen horizon."""

from tools.mutations.mutation import Mutation

# fmt: off
MUTATIONS = [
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
]
# fmt: on
