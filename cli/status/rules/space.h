/*
 * space.h
 *	  Estimates how many pages a table, its TOAST table or an index would have if rebuilt.
 */
#ifndef UPKEEP_STATUS_RULES_SPACE_H
#define UPKEEP_STATUS_RULES_SPACE_H

#include "status/facts/facts.h"

/*
 * Dead rows count as live ones, since they are for VACUUM to remove.  Where something is
 * not known these err upwards, so that no gain is promised that will not come.  They give
 * UNKNOWN if there is no basis at all.
 */
extern int64 rebuilt_heap_pages(const Facts *facts, const Details *details);
extern int64 rebuilt_toast_pages(const Facts *facts, const Details *details);
extern int64 rebuilt_index_pages(const Facts *facts, const Details *details,
								 const TableIndex *index);

#endif
