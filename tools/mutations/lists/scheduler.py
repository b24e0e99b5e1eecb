"""Breaks of what keeps the scheduler from missing work, or from harming a table, with "all"."""

from tools.mutations.mutation import Mutation

# fmt: off
MUTATIONS = [
    Mutation("a live session's temporary table is dropped", "scheduler/orphans.c",
             "== TEMP_NAMESPACE_IDLE", "!= TEMP_NAMESPACE_NOT_TEMP",
             "test_orphaned_temporary_tables_are_dropped_and_others_are_not"),
    Mutation("template0 is never frozen", "scheduler/databases.c",
             "fields->datallowconn || !scheduler_takes_all()", "true",
             "test_every_database_is_frozen_before_the_server_forces_it"),
    Mutation("a quiet database never grows old", "scheduler/databases.c",
             "if (xids >= Max(database->leeway.xids, NOTABLE_XIDS))", "if (xids < 0)",
             "test_a_quiet_database_is_entered_again_only_when_a_table_has_grown_old"),
    Mutation("changes of shared catalogs are overlooked", "scheduler/databases.c",
             "	if (database == home)\n", "	if (false)\n",
             "test_a_shared_catalog_is_cleaned_once"),
    Mutation("counters are trusted after a reset", "scheduler/databases.c",
             "!known || activity.reset_at != database->activity.reset_at", "!known",
             "test_a_small_table_is_found_after_a_crash_has_reset_the_counters"),
    Mutation("a worker goes on with old settings", "scheduler/launcher.c",
             "	supervisor_note_reload();\n", "",
             "test_a_worker_takes_no_table_under_settings_that_have_been_replaced"),
    Mutation("each job has a WAL rate of its own", "scheduler/budget.c",
             "brake_use_clock(&allowances->wal_clock)", "brake_use_clock(NULL)",
             "test_jobs_share_one_wal_rate"),
    Mutation("a damaged file of figures is believed", "evidence/saved.c",
             "memcmp(&found, &expected, sizeof(Header)) == 0", "found.size == expected.size",
             "test_a_bad_file_is_ignored"),
    Mutation("an overdue job gives way", "scheduler/supervisor.c",
             "locks != NULL && !insists", "locks != NULL && (insists || true)",
             "test_effort_rises_with_age_and_then_the_job_gives_way_to_nobody"),
    Mutation("a full lock table ends the launcher", "scheduler/databases.c",
             "compat_try_to_lock_shared_catalog(DatabaseRelationId)",
             "ConditionalLockRelationOid(DatabaseRelationId, AccessShareLock)",
             "test_the_launcher_outlasts_a_full_lock_table"),
]
# fmt: on
