/*
 * methods.c
 *	  What the engine must know of each index access method.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/htup_details.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_index.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "commands/vacuum.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat/btree.h"
#include "vacuum/index/methods.h"

/* clang-format off */
static const IndexMethod methods[] = {
	{BTREE_AM_OID,  .caps_count_at_heap = true},
	{HASH_AM_OID,   .caps_count_at_heap = false},
	{GIST_AM_OID,   .caps_count_at_heap = true},
	{SPGIST_AM_OID, .caps_count_at_heap = true},
	{GIN_AM_OID,    .has_pending_list = true},
	{BRIN_AM_OID,   .deletes_nothing = true},
};
/* clang-format on */

const IndexMethod *
method_of(Relation index)
{
	static const IndexMethod unknown = {0};

	for (size_t i = 0; i < lengthof(methods); i++)
		if (methods[i].oid == index->rd_rel->relam)
			return &methods[i];
	return &unknown;
}

static bool
allows(Relation index, uint8 option)
{
	return (index->rd_indam->amparallelvacuumoptions & option) != 0;
}

/* Extensions' C functions often lack the label, and stock runs them in workers regardless. */
static bool
may_fail_in_parallel_mode(Oid function)
{
	HeapTuple row;
	Form_pg_proc fields;
	bool may_fail;

	if (function < FirstNormalObjectId)
		return false;
	row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(row))
		return true;
	fields = (Form_pg_proc) GETSTRUCT(row);
	may_fail = fields->proparallel != PROPARALLEL_SAFE && fields->prolang != ClanguageId &&
			   fields->prolang != INTERNALlanguageId;
	ReleaseSysCache(row);
	return may_fail;
}

/*
 * An access method that does not allow this may also keep private data in its result.
 * Deletion compares keys, which in a user's operator class may do anything.
 */
bool
method_deletes_in_parallel(Relation index)
{
	int functions = IndexRelationGetNumberOfKeyAttributes(index) * index->rd_indam->amsupport;

	for (int i = 0; i < functions; i++)
		if (may_fail_in_parallel_mode(index->rd_support[i]))
			return false;
	return allows(index, VACUUM_OPTION_PARALLEL_BULKDEL);
}

bool
method_can_be_shared(Relation index)
{
	return COMPAT_BTREE_LOOP_IS_COMPARED && index->rd_rel->relam == BTREE_AM_OID &&
		   method_deletes_in_parallel(index);
}

/* Cleanup may evaluate users' expressions, which need not be safe in parallel mode. */
bool
method_cleans_in_parallel(Relation index, bool after_deletion)
{
	if (!heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, NULL) ||
		!heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		return false;
	return allows(index, VACUUM_OPTION_PARALLEL_CLEANUP) ||
		   (!after_deletion && allows(index, VACUUM_OPTION_PARALLEL_COND_CLEANUP));
}

bool
method_cleanup_always_scans(Relation index)
{
	return allows(index, VACUUM_OPTION_PARALLEL_CLEANUP);
}
