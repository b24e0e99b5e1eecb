/*
 * settings.c
 *	  The settings of the VACUUM statement and the engine.
 */
#include "postgres.h"

#include <ctype.h>
#include <limits.h>

#include "access/xlog.h"
#include "utils/guc.h"

#include "engine_facts.h"
#include "settings.h"

#define DEFAULT_MIN_PARALLEL_SIZE (DEFAULT_MIN_PARALLEL_BYTES / BLCKSZ)

bool upkeep_enabled = true;
int upkeep_min_parallel_size = DEFAULT_MIN_PARALLEL_SIZE;
bool upkeep_write_once = true;
bool upkeep_share_indexes = true;
int upkeep_max_wal_rate = 0;
int upkeep_max_replica_lag = 0;
int upkeep_max_slowdown = 0;
int upkeep_wal_compression = WAL_COMPRESSION_NONE;
int upkeep_tables_vacuumed = 0;

/* There is no "on", since the user must know which method the standbys are to understand. */
static const struct config_enum_entry compression_methods[] = {
	{"off", WAL_COMPRESSION_NONE, false},  {"pglz", WAL_COMPRESSION_PGLZ, false},
#ifdef USE_LZ4
	{"lz4", WAL_COMPRESSION_LZ4, false},
#endif
#ifdef USE_ZSTD
	{"zstd", WAL_COMPRESSION_ZSTD, false},
#endif
	{"false", WAL_COMPRESSION_NONE, true}, {"no", WAL_COMPRESSION_NONE, true},
	{"0", WAL_COMPRESSION_NONE, true},	   {NULL, 0, false},
};

/* The server has no unit for percentages, so an integer setting would refuse "15%". */
static char *max_slowdown_text;

static const char *
skip_spaces(const char *text)
{
	while (isspace((unsigned char) *text))
		text++;
	return text;
}

/* Returns -1 unless the text is "off", or a whole number up to 100 with or without a percent sign.
 */
static int
parse_percent(const char *text)
{
	const char *start = skip_spaces(text);
	char *end;
	long percent = strtol(start, &end, 10);

	if (pg_strncasecmp(start, "off", 3) == 0)
		return *skip_spaces(start + 3) == '\0' ? 0 : -1;
	if (end == start || percent < 0 || percent > 100)
		return -1;
	text = skip_spaces(end);
	return *skip_spaces(text + (*text == '%')) == '\0' ? (int) percent : -1;
}

/* SHOW gives the bare number, however it was written. */
static bool
check_max_slowdown(char **value, void **extra, GucSource source)
{
	int percent = parse_percent(*value);
	char number[12];
	char *copy;

	if (percent < 0)
	{
		GUC_check_errdetail("The value must be a whole number of percent, from 0 to 100.");
		GUC_check_errhint("Write 15 or '15%%', or 0 for no limit.");
		return false;
	}
	snprintf(number, sizeof(number), "%d", percent);
	copy = guc_strdup(LOG, number);
	if (copy == NULL)
		return false;
	guc_free(*value);
	*value = copy;
	return true;
}

static void
assign_max_slowdown(const char *value, void *extra)
{
	upkeep_max_slowdown = parse_percent(value);
}

void
settings_define(void)
{
	DefineCustomBoolVariable(UPKEEP_ENABLED_SETTING,
							 "Sends VACUUM statements through pg_upkeep's engine.", NULL,
							 &upkeep_enabled, true, PGC_USERSET, 0, NULL, NULL, NULL);

	DefineCustomIntVariable("pg_upkeep.min_parallel_size",
							"Sets the least amount of work for which a vacuum starts workers.",
							"Zero starts workers for every table.", &upkeep_min_parallel_size,
							DEFAULT_MIN_PARALLEL_SIZE, 0, INT_MAX, PGC_USERSET, GUC_UNIT_BLOCKS,
							NULL, NULL, NULL);

	DefineCustomBoolVariable(
		UPKEEP_WRITE_ONCE_SETTING,
		"Prunes a page only after its index entries are gone, so that it is written once.", NULL,
		&upkeep_write_once, true, PGC_USERSET, 0, NULL, NULL, NULL);

	DefineCustomBoolVariable("pg_upkeep.share_indexes",
							 "Lets all the processes of a vacuum work on one B-tree.",
							 "Off leaves each B-tree to one process and the server's routine.",
							 &upkeep_share_indexes, true, PGC_USERSET, 0, NULL, NULL, NULL);

	DefineCustomIntVariable("pg_upkeep.max_wal_rate",
							"Sets the most WAL that a vacuum and its workers write in a second.",
							"Zero sets no limit.", &upkeep_max_wal_rate, 0, 0, INT_MAX, PGC_USERSET,
							GUC_UNIT_KB, NULL, NULL, NULL);

	DefineCustomIntVariable(
		"pg_upkeep.max_replica_lag",
		"Sets how much WAL a standby may have left to replay before a vacuum pauses.",
		"Zero sets no limit.", &upkeep_max_replica_lag, 0, 0, INT_MAX, PGC_USERSET, GUC_UNIT_KB,
		NULL, NULL, NULL);

	DefineCustomStringVariable("pg_upkeep.max_slowdown",
							   "Sets by how many percent a vacuum may slow other sessions down.",
							   "Zero sets no limit.", &max_slowdown_text, "0", PGC_USERSET, 0,
							   check_max_slowdown, assign_max_slowdown, NULL);

	DefineCustomEnumVariable(
		"pg_upkeep.wal_compression",
		"Compresses a vacuum's page images while it waits for WAL or is held to a limit on WAL.",
		"Every standby must have been built with the method.", &upkeep_wal_compression,
		WAL_COMPRESSION_NONE, compression_methods, PGC_SUSET, 0, NULL, NULL, NULL);

	/* A setting, unlike a function, can be read without CREATE EXTENSION. */
	DefineCustomIntVariable(UPKEEP_TABLES_VACUUMED_SETTING,
							"Shows how many tables the engine has vacuumed in this session.",
							"TOAST tables count too.", &upkeep_tables_vacuumed, 0, 0, INT_MAX,
							PGC_INTERNAL, GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL, NULL,
							NULL);
}
