/*
 * commands.c
 *	  The commands that the rules suggest, quoted to be pasted.
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "status/rules/commands.h"

static bool
is_undecoded(const char *name, const char *shown)
{
	return !pg_is_ascii(name) && strcmp(name, shown) == 0;
}

/* --table takes a name in UTF-8 or in the database's own bytes, but not a mixture of the two. */
static const char *
typed_table_name(const Table *table)
{
	bool is_raw = is_undecoded(table->schema, table->shown_schema) ||
				  is_undecoded(table->name, table->shown_name);

	return format("%s.%s", sql_identifier(is_raw ? table->schema : table->shown_schema),
				  sql_identifier(is_raw ? table->name : table->shown_name));
}

const char *
command_for_table(const Facts *facts, const char *command, const Table *table)
{
	return format("%s -t %s",
				  suggest_command(facts->server->options, command,
								  route_name(facts->server, table->database->name)),
				  shell_word(typed_table_name(table)));
}

/* It takes the same options for its connection as we do. */
const char *
repack_command(const Facts *facts, const Table *table)
{
	CommonOptions options = *facts->server->options;
	const char *ours;

	options.engine = ENGINE_AUTO;
	ours = suggest_command(&options, "", route_name(facts->server, table->database->name));
	return format("pg_repack --no-kill-backend%s -t %s", ours + strlen("pg_upkeep "),
				  shell_word(typed_table_name(table)));
}

const char *
sql_name(const char *schema, const char *name)
{
	return format("%s.%s", shown_identifier(schema), shown_identifier(name));
}

const char *
sql_table_name(const Table *table)
{
	return sql_name(table->shown_schema, table->shown_name);
}

const char *
reindex_command(const Table *table, const TableIndex *index)
{
	if (table->is_catalog || index->is_exclusion)
		return NULL;
	return format("REINDEX INDEX CONCURRENTLY %s;", sql_name(index->schema, index->name));
}

/* A TOAST table's parameter may be its own or its table's, so both are reset. */
const char *
reset_command(const Table *table, const Part *part, const char *option)
{
	return format("ALTER TABLE %s RESET (%s%s);", sql_table_name(table), option,
				  part->is_toast ? format(", toast.%s", option) : "");
}

const char *
setting_command(const Facts *facts, const char *name, const char *value)
{
	const Parameter *parameter = find_parameter(&facts->parameters, name);

	if (parameter_is(&facts->parameters, "allow_alter_system", "off") ||
		(parameter != NULL && strcmp(parameter->source, "default") != 0 &&
		 strcmp(parameter->source, "configuration file") != 0))
		return NULL;
	return format("ALTER SYSTEM SET %s = %s; SELECT pg_reload_conf();", name, value);
}

const char *
termination_command(int pid)
{
	return format("SELECT pg_terminate_backend(%d);", pid);
}
