/*
 * simple_page.h
 *	  Prunes, freezes and frees the commonest kind of page in one step.
 */
#ifndef UPKEEP_SIMPLE_PAGE_H
#define UPKEEP_SIMPLE_PAGE_H

#include "vacuum/page/context.h"

extern bool simple_page_prune(PageContext *context, Buffer buffer, const Offsets *freeable,
							  PageResult *result, bool *has_unsaved_hints);

#endif
