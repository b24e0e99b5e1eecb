/*
 * commands.h
 *	  The commands that the rules suggest, quoted to be pasted.
 */
#ifndef UPKEEP_STATUS_RULES_COMMANDS_H
#define UPKEEP_STATUS_RULES_COMMANDS_H

#include "status/facts/facts.h"

#define RESCUE_WARNING "rescue is not throttled, and competes with your queries."

/* A command line of this program, such as "vacuum", for one table. */
extern const char *command_for_table(const Facts *facts, const char *command, const Table *table);

/* The command line of pg_repack, told not to end the sessions that are in its way. */
extern const char *repack_command(const Facts *facts, const Table *table);

extern const char *sql_name(const char *schema, const char *name);
extern const char *sql_table_name(const Table *table);

/* Gives NULL for an index that cannot be rebuilt without blocking its table. */
extern const char *reindex_command(const Table *table, const TableIndex *index);

extern const char *reset_command(const Table *table, const Part *part, const char *option);

/*
 * Gives NULL if ALTER SYSTEM is forbidden, or cannot beat the place where the setting is
 * made, such as the server's command line or a database.
 */
extern const char *setting_command(const Facts *facts, const char *name, const char *value);

extern const char *termination_command(int pid);

#endif
