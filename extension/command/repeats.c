/*
 * repeats.c
 *	  Notices a child table that one statement reaches twice.
 *
 * TimescaleDB adds a hypertable's chunks to the statement's list, and from 18 on
 * the server adds them again, as inheritance children.  The first vacuum began
 * after the statement did, so it has done all that was asked.  A table that the
 * user named is never passed over, however often it was named.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "utils/hsearch.h"
#include "utils/rel.h"

#include "command/repeats.h"

struct Repeats
{
	const VacuumStmt *statement;
	HTAB *children;	 /* the OIDs of those that have had a visit */
	Oid passed_over; /* the latest table, if its visit was needless */
};

Repeats *
repeats_create(const VacuumStmt *statement)
{
	Repeats *repeats = palloc0(sizeof(Repeats));
	HASHCTL layout = {
		.keysize = sizeof(Oid), .entrysize = sizeof(Oid), .hcxt = CurrentMemoryContext};

	repeats->statement = statement;
	repeats->children =
		hash_create("pg_upkeep children", 16, &layout, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return repeats;
}

/* The user's search path is not in force here, so any table of that name counts. */
static bool
may_be_named(const VacuumStmt *statement, Relation table)
{
	foreach_node(VacuumRelation, target, statement->rels)
	{
		if (target->relation != NULL &&
			strcmp(target->relation->relname, RelationGetRelationName(table)) == 0)
			return true;
	}
	return false;
}

bool
repeats_is_needless(Repeats *repeats, Relation table, Oid toast_owner)
{
	Oid table_id = RelationGetRelid(table);
	bool visited = false;

	if (OidIsValid(toast_owner))
		return toast_owner == repeats->passed_over;

	if (!table->rd_rel->relispartition && has_superclass(table_id))
		(void) hash_search(repeats->children, &table_id, HASH_ENTER, &visited);
	repeats->passed_over =
		visited && !may_be_named(repeats->statement, table) ? table_id : InvalidOid;
	return OidIsValid(repeats->passed_over);
}
