/*
 * stopping.h
 *	  Says when the work must stop, for an interrupt or for the time limit.
 */
#ifndef UPKEEP_RUN_STOPPING_H
#define UPKEEP_RUN_STOPPING_H

/* How long a cancel may take. */
#define CANCEL_SECONDS 3.0

/* Call these around each list of tasks.  In between, waits end as soon as should_stop holds. */
extern void begin_stoppable_work(void);
extern void end_stoppable_work(void);

/* From here on, statements may run after the time limit, as long as each of them is quick. */
extern void allow_wrap_up(void);

/* Call this when a statement has ended.  It gives the next one its own time to wrap up. */
extern void renew_wrap_up(void);

extern bool should_stop(void);

/* Whether the time limit has passed, and the server has had its time to confirm the cancels. */
extern bool should_abandon(void);

#endif
