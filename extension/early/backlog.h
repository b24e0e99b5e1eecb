/*
 * backlog.h
 *	  The launcher's list of the pages that have changed in this cycle.
 */
#ifndef UPKEEP_EARLY_BACKLOG_H
#define UPKEEP_EARLY_BACKLOG_H

#include "early/batch.h"
#include "early/forecast.h"

/* What a WAL record does to the rows of a page. */
typedef enum Change
{
	CHANGE_ADDS,
	CHANGE_LOCKS,
	CHANGE_REMOVES
} Change;

/* The pages of one database that are ripe for a pass. */
typedef struct Harvest
{
	Oid database;
	int pages;
	bool is_urgent; /* some will soon be cheap no longer */
} Harvest;

extern void backlog_begin_cycle(void);
extern void backlog_forget(void);
extern void backlog_note(RelFileLocator file, BlockNumber block, Change change, TransactionId xid,
						 uint32 sweep);

/* Calls the function for each region that is worth a pass now. */
extern void backlog_survey(const Forecast *now, void (*report)(Harvest harvest));

/* Adds the ripe pages of the batch's database to it, as many as fit. */
extern void backlog_fill(const Forecast *now, Batch *batch);

/* Takes in the worker's results.  Returns how many pages need not be tried again. */
extern int backlog_settle(const Batch *batch);

/* Whether changes go unnoted for want of memory. */
extern bool backlog_is_full(void);

/* How many marked pages were changed again, since the last call. */
extern int64 backlog_take_reopened(void);

#endif
