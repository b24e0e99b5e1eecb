/*
 * survey.h
 *	  Finds the dead items of a page without changing it.
 */
#ifndef UPKEEP_SURVEY_H
#define UPKEEP_SURVEY_H

#include "storage/bufpage.h"

#include "vacuum/page/dead_items.h"
#include "vacuum/page/xid_status.h"

typedef struct Survey
{
	/* Set by the caller. */
	FateCache *fates;
	TransactionId oldest_xmin;
	OffsetNumber *current_offset; /* for error messages */

	/* The newest deleter that a standby's snapshot may still think is running. */
	TransactionId conflict_xid;

	/* The page's rows, as stock would count them now. */
	int live_tuples;
	int recently_dead_tuples;
} Survey;

extern bool survey_page(Survey *survey, Page page, Offsets *dead);

#endif
