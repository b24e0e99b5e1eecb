"""Breaks of the VACUUM statement's handling, alone and beside other extensions."""

from tools.mutations.mutation import Mutation

# fmt: off
MUTATIONS = [
    Mutation("the vacuum is not flagged", "command/table.c",
             "|= PROC_IN_VACUUM", "|= 0",
             "test_workers_use_the_leaders_cutoffs"),
    Mutation("the cost delay stays off after a handover", "command/handover.c",
             "cost_restore();", "",
             "test_the_cost_delay_goes_on_after_the_engines_table"),
    Mutation("a diversion outlives its transaction", "command/handover.c",
             "end_diversion(event == XACT_EVENT_PRE_COMMIT);", "",
             "test_the_table_keeps_its_own_access_method"),
    Mutation("a handover keeps the diverting access method", "command/handover.c",
             "table->rd_tableam = original_method;",
             "diverting_method.relation_vacuum = original_method->relation_vacuum;",
             "test_a_table_that_the_server_hands_over_ends_as_with_stock"),
    Mutation("stock loses the setting for eager freezing", "command/maintain.c",
             "compat_complete_stock_params(&params);", "",
             "test_stock_freezes_eagerly_as_the_setting_says", since=18),
    Mutation("an unknown hook is bypassed", "command/statement.c",
             " || chain_below() == BELOW_UNKNOWN", "",
             "test_hooks_get_what_they_would_without_us"),
]
# fmt: on
