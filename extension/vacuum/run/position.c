/*
 * position.c
 *	  Says in error messages where a process was at work.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "vacuum/run/position.h"

void
position_init(Position *position, Relation table)
{
	*position = (Position){
		.schema_name = get_namespace_name(RelationGetNamespace(table)),
		.table_name = pstrdup(RelationGetRelationName(table)),
		.phase = PHASE_NONE,
		.block = InvalidBlockNumber,
	};
}

const char *
position_full_name(const Position *position)
{
	Assert(InterruptHoldoffCount == 0);
	return psprintf("%s.%s.%s", get_database_name(MyDatabaseId), position->schema_name,
					position->table_name);
}

static void
describe_heap_position(const Position *position, const char *activity)
{
	const char *schema = position->schema_name;
	const char *table = position->table_name;

	if (!BlockNumberIsValid(position->block))
		errcontext("while %s relation \"%s.%s\"", activity, schema, table);
	else if (!OffsetNumberIsValid(position->offset))
		errcontext("while %s block %u of relation \"%s.%s\"", activity, position->block, schema,
				   table);
	else
		errcontext("while %s block %u offset %u of relation \"%s.%s\"", activity, position->block,
				   position->offset, schema, table);
}

static void
describe_position(void *argument)
{
	const Position *position = argument;

	if (position->index_name != NULL)
		errcontext("while %s index \"%s\" of relation \"%s.%s\"",
				   position->phase == PHASE_CLEANUP ? "cleaning up" : "vacuuming",
				   position->index_name, position->schema_name, position->table_name);
	else if (position->phase == PHASE_TRUNCATE)
		errcontext("while truncating relation \"%s.%s\" to %u blocks", position->schema_name,
				   position->table_name, position->block);
	else if (position->phase != PHASE_NONE)
		describe_heap_position(position, position->phase == PHASE_SCAN ? "scanning" : "vacuuming");
}

void
position_push_context(Position *position)
{
	position->context = (ErrorContextCallback){error_context_stack, describe_position, position};
	error_context_stack = &position->context;
}

void
position_pop_context(Position *position)
{
	Assert(error_context_stack == &position->context);
	error_context_stack = position->context.previous;
}
