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

/* Whether a failure must not stop the server, which has other WAL to turn to or is to promote. */
extern bool restore_must_go_on(const DataDirectory *cluster);

extern Patience restore_outage_recall(const RestoreOptions *options, const DataDirectory *cluster);
extern void restore_outage_record(const Patience *patience, FetchOutcome outcome);

/* Whether the archive is in trouble, and the server has the whole file already. */
extern bool restore_outage_spares_fetch(const Patience *patience);

/* For the next wait, in milliseconds.  0 is no limit. */
extern int restore_time_limit(const Patience *patience);
extern int restore_retry_limit(const Patience *patience);

#endif
