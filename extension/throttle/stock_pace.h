/*
 * stock_pace.h
 *	  Applies pg_upkeep.max_slowdown to the server's own VACUUM and ANALYZE.
 */
#ifndef UPKEEP_STOCK_PACE_H
#define UPKEEP_STOCK_PACE_H

/*
 * Calls the function, and paces whatever vacuum() or analyze_rel() it runs.  It may commit
 * transactions, and may fail.  This first takes any pause that earlier tables have earned, so
 * the caller had better hold no lock.  If no limit is set, or this is within another such call,
 * the function is merely called.  maintain_table() does all this itself.
 * Returns the seconds of the pauses.
 */
extern double stock_pace_run(void (*work)(void *), void *argument, bool verbose);

/* The engine paces itself, so within such a call it must run between these two. */
extern void stock_pace_suspend(void);
extern void stock_pace_resume(void);

#endif
