/*
 * early.h
 *	  Early passes: pages are pruned, frozen and marked while their image is in the WAL.
 */
#ifndef UPKEEP_EARLY_H
#define UPKEEP_EARLY_H

/* What the scheduler's settings mean for early passes. */
typedef struct EarlyTerms
{
	bool scheduler_takes_all;
	bool has_bad_settings; /* so its exclusions and its pause hours are not known */
	bool is_paused;
} EarlyTerms;

extern void early_define_settings(void);

/*
 * The launcher calls this in each turn, outside a transaction.  It never waits.  It returns
 * the milliseconds until the next call is due, or -1 if only a reload can make one due.
 */
extern long early_tend(EarlyTerms terms);

/* As of the last such call, whether or not passes are running. */
extern bool early_checkpoint_is_near(void);

#endif
