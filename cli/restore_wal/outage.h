/*
 * outage.h
 *	  What a standby remembers of an archive that fails or hangs.
 */
#ifndef UPKEEP_RESTORE_OUTAGE_H
#define UPKEEP_RESTORE_OUTAGE_H

#include "fetch.h"

typedef enum Outage
{
	OUTAGE_NONE,
	OUTAGE_FAILING, /* a request runs the command once */
	OUTAGE_HANGING	/* and gives it only a brief time */
} Outage;

/* How much one request may ask of the archive. */
typedef struct Patience
{
	const RestoreOptions *options;
	const DataDirectory *cluster;
	Outage outage; /* as earlier requests found it */
	int64 started_at;
} Patience;

/*
 * Whether a failure must not stop the server.  A point-in-time recovery stops even
 * if it was asked to promote, because it would replay all of the archive first.
 */
extern bool restore_must_go_on(const DataDirectory *cluster);

extern Patience restore_outage_recall(const RestoreOptions *options, const DataDirectory *cluster);
extern void restore_outage_record(const Patience *patience, FetchOutcome outcome);

/* Whether the archive is in trouble, and the server has the whole file already. */
extern bool restore_outage_spares_fetch(const Patience *patience);

/* Call this after a timeout.  If a promotion is pending, it grants a segment its full time. */
extern bool restore_extend_for_promotion(Patience *patience);

/* Returns the limit for the next wait, in milliseconds, or 0 for none. */
extern int restore_time_limit(const Patience *patience);
extern int restore_retry_limit(const Patience *patience);

#endif
