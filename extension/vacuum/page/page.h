/*
 * page.h
 *	  What a vacuum does to one heap page.
 */
#ifndef UPKEEP_PAGE_H
#define UPKEEP_PAGE_H

#include "storage/bufpage.h"

#include "vacuum/page/context.h"

/* With any lock: raises an error if the page is too damaged for the functions below. */
extern void page_check(Buffer buffer);
extern bool page_item_is_dead(Page page, OffsetNumber offset);

/*
 * With a cleanup lock: prunes and freezes the page, and sets the visibility map.  If
 * freeable is given, those items are freed too, and the result lists no dead ones.
 */
extern void page_prune(PageContext *context, Buffer buffer, const Offsets *freeable,
					   PageResult *result);

/* With an exclusive lock: frees dead items that no index has, and marks the page if it can. */
extern MapChange page_free_items(PageContext *context, Buffer buffer, const Offsets *freeable);

/* With an exclusive lock, on a logged table: writes a record that only cancels standby queries. */
extern void page_log_conflict(PageContext *context, Buffer buffer, TransactionId conflict_xid);

/* With any lock, for a page that cannot be pruned.  Its XIDs hold relfrozenxid back. */
extern bool page_must_be_frozen(const PageContext *context, Buffer buffer);
extern void page_pass_over(PageContext *context, Buffer buffer, PageResult *result);

#endif
