/*
 * visibility.h
 *	  Keeps a page's all-visible flag and its bits in the visibility map.
 */
#ifndef UPKEEP_VISIBILITY_H
#define UPKEEP_VISIBILITY_H

#include "vacuum/page/context.h"

extern BlockNumber visibility_run(Relation table, BlockNumber first, BlockNumber most, bool frozen,
								  Buffer *map_buffer);

/* With any lock.  This may set hint bits. */
extern HTSV_Result visibility_of_tuple(PageContext *context, Buffer buffer, OffsetNumber offset);

/* With an exclusive lock. */
extern uint8 visibility_bits(PageContext *context, Buffer buffer);
extern void visibility_mark(PageContext *context, Buffer buffer, bool frozen,
							TransactionId conflict_xid);
extern void visibility_judge_and_mark(PageContext *context, Buffer buffer);
extern void visibility_repair_map(PageContext *context, Buffer buffer);
extern void visibility_repair_page(PageContext *context, Buffer buffer);

#endif
