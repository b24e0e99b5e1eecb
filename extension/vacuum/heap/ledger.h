/*
 * ledger.h
 *	  The facts on which relfrozenxid, truncation and standbys' conflicts rest.
 */
#ifndef UPKEEP_LEDGER_H
#define UPKEEP_LEDGER_H

#include "compat/heap.h"

typedef struct Ledger
{
	int64 accounted_pages;
	int64 skipped_pages;
	int64 skipped_unfrozen_pages; /* those of them that are not all-frozen */
	BlockNumber nonempty_pages;	  /* one past the last accounted page with a tuple */
	TransactionId oldest_xid;
	MultiXactId oldest_multixact;
	TransactionId conflict_xid; /* of the deferred pages of this round */
} Ledger;

/* One ledger for each seat, in shared memory. */
typedef struct Ledgers Ledgers;

extern Size ledgers_size(int seats);
extern void ledgers_init(Ledgers *ledgers, int seats, const struct VacuumCutoffs *cutoffs);
extern Ledger *ledgers_own(Ledgers *ledgers, int seat);

extern void ledger_account(Ledger *ledger, BlockNumber block, const Pruning *rows);

static inline void
ledger_skip(Ledger *ledger, BlockNumber pages, bool are_frozen)
{
	ledger->skipped_pages += pages;
	ledger->skipped_unfrozen_pages += are_frozen ? 0 : pages;
}

/* For the leader, between phases. */
extern Ledger ledgers_merge(const Ledgers *ledgers);
extern void ledgers_end_round(Ledgers *ledgers);

/* May relfrozenxid and relminmxid become the oldest of this merged ledger? */
extern bool ledger_allows_advance(const Ledger *total, BlockNumber table_pages,
								  const char *table_name);

#endif
