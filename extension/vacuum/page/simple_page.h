/*
 * simple_page.h
 *	  Prunes, freezes and frees the commonest kind of page in one step.
 */
#ifndef UPKEEP_SIMPLE_PAGE_H
#define UPKEEP_SIMPLE_PAGE_H

#include "access/heapam.h"

#include "vacuum/run/state.h"

extern bool simple_page_prune(Vacuum *vacuum, Buffer buffer, const Offsets *freeable,
							  PruneFreezeResult *result, bool *has_unsaved_hints);

#endif
