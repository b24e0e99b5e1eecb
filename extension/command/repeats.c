/*
 * repeats.c
 *	  Notices a child table that one statement reaches twice.
 *
 * TimescaleDB adds a hypertable's chunks to the statement's list, and from 18 on
 * the server adds them again, as inheritance children.  The first vacuum began
 * after the statement did, so it has done all that was asked, unless the second
 * has other options.  A table that the user named is never passed over.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "command/repeats.h"

/* The latest vacuum of a child table, or of its TOAST table. */
typedef struct Turn
{
	Oid table;
	VacuumParams params;
} Turn;

struct Repeats
{
	const VacuumStmt *statement;
	HTAB *turns;
};

Repeats *
repeats_create(const VacuumStmt *statement)
{
	Repeats *repeats = palloc(sizeof(Repeats));
	HASHCTL layout = {
		.keysize = sizeof(Oid), .entrysize = sizeof(Turn), .hcxt = CurrentMemoryContext};

	repeats->statement = statement;
	repeats->turns =
		hash_create("pg_upkeep turns", 16, &layout, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return repeats;
}

/* The user's search path is not in force here, so a name counts whatever its schema. */
static bool
may_be_named(const VacuumStmt *statement, const char *name)
{
	foreach_node(VacuumRelation, target, statement->rels)
	{
		if (target->relation != NULL && strcmp(target->relation->relname, name) == 0)
			return true;
	}
	return false;
}

static bool
ask_the_same(const VacuumParams *first, const VacuumParams *second)
{
	return first->options == second->options && first->index_cleanup == second->index_cleanup &&
		   first->truncate == second->truncate;
}

bool
repeats_is_needless(Repeats *repeats, Relation table, const VacuumParams *params)
{
	Oid table_id = RelationGetRelid(table);
	Oid main_id = OidIsValid(params->toast_parent) ? params->toast_parent : table_id;
	Turn *turn;
	bool needless;

	if (get_rel_relispartition(main_id) || !has_superclass(main_id))
		return false;

	turn = hash_search(repeats->turns, &table_id, HASH_ENTER, &needless);
	needless = needless && ask_the_same(&turn->params, params) &&
			   !may_be_named(repeats->statement, get_rel_name(main_id));
	turn->params = *params;

	if (needless && (params->options & VACOPT_VERBOSE))
		ereport(INFO, errmsg("pg_upkeep: \"%s.%s\" is passed over, because this statement has "
							 "vacuumed it already",
							 get_namespace_name(RelationGetNamespace(table)),
							 RelationGetRelationName(table)));
	return needless;
}
