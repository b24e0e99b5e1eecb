"""Breaks of the cost delay, the limits on WAL and writing behind."""

from tools.mutations.mutation import Mutation

# fmt: off
MUTATIONS = [
    Mutation("each process has a cost budget of its own", "throttle/cost.c",
             "Max(sharers, 1)", "1",
             "test_all_processes_share_one_cost_budget"),
    Mutation("a pause ignores interrupts", "vacuum/run/nap.h",
             "CHECK_FOR_INTERRUPTS();", "",
             "test_endless_pause"),
    Mutation("each table starts with no cost", "throttle/cost.c",
             "unpaid_cost = VacuumCostBalance;", "",
             "test_cost_delay_holds_over_many_small_tables"),
    Mutation("the brake has no timer", "throttle/index_brake.c",
             "throttle == NULL || in_callback", "throttle == NULL || in_callback || true",
             "test_wal_rate_holds_in_every_kind_of_index and gin"),
    Mutation("the brake's timer shortens the cost delay", "throttle/index_brake.c",
             "else if (!pausing)", "else if (false)",
             "test_timer_of_the_brake"),
    Mutation("the brake's timer hurries a wait for a spinlock", "throttle/index_brake.c",
             "wait_event == WAIT_EVENT_SPIN_DELAY || ", "",
             "test_timer_does_not_make_a_slow_spinlock_look_stuck"),
    Mutation("GIN pauses on every page of its pending list", "throttle/index_brake.c",
             "avoids_locks && handler", "false && handler",
             "test_gin_does_not_pause_on_page_after_page"),
    Mutation("the brake's timer outlives an error", "throttle/index_brake.c",
             "\tPG_END_ENSURE_ERROR_CLEANUP(stop, PointerGetDatum(throttle));",
             "#define stop(code, unused)\n"
             "PG_END_ENSURE_ERROR_CLEANUP(stop, PointerGetDatum(throttle));\n#undef stop",
             "test_pause_within_an_index_can_be_interrupted"),
    Mutation("compression outlives an error", "throttle/throttle.c",
             "compression_restore();", "",
             "test_a_cancelled_vacuum_leaves_the_sessions_setting"),
    Mutation("our compression weakens the server's", "throttle/compression.c",
             "method == WAL_COMPRESSION_ZSTD && ", "method != WAL_COMPRESSION_NONE && ",
             "test_the_servers_own_compression_is_never_weakened"),
    Mutation("images are compressed without a wait", "throttle/compression.c",
             "if (compression->credit > 0)", "if (true)",
             "test_nothing_is_compressed_without_need"),
    Mutation("WAL is not written behind", "throttle/throttle.c",
             "write_behind_poll();", "",
             "test_wal_is_written_back_early"),
    Mutation("writing behind leaves the WAL writer's settings changed", "throttle/write_behind.c",
             "WalWriterDelay = delay;", "(void) delay;",
             "test_wal_is_written_back_early"),
]
# fmt: on
