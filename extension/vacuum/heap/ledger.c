/*
 * ledger.c
 *	  The facts on which relfrozenxid, truncation and standbys' conflicts rest.
 *
 * Each process writes its own ledger during a phase, and the leader merges them
 * between phases.  Every block of the table is entered exactly once: as skipped,
 * or as accounted for, which means that its XIDs have been taken into the oldest.
 */
#include "postgres.h"

#include "access/multixact.h"

#include "vacuum/heap/ledger.h"
#include "vacuum/page/xid_status.h"

struct Ledgers
{
	int seats;
	struct
	{
		Ledger ledger;
		char padding[PG_CACHE_LINE_SIZE];
	} of[FLEXIBLE_ARRAY_MEMBER];
};

Size
ledgers_size(int seats)
{
	return offsetof(Ledgers, of) + seats * sizeof(((Ledgers *) NULL)->of[0]);
}

void
ledgers_init(Ledgers *ledgers, int seats, const struct VacuumCutoffs *cutoffs)
{
	ledgers->seats = seats;
	for (int seat = 0; seat < seats; seat++)
		ledgers->of[seat].ledger =
			(Ledger){.oldest_xid = cutoffs->OldestXmin, .oldest_multixact = cutoffs->OldestMxact};
}

Ledger *
ledgers_own(Ledgers *ledgers, int seat)
{
	Assert(seat < ledgers->seats);
	return &ledgers->of[seat].ledger;
}

static void
lower_oldest(Ledger *ledger, TransactionId xid, MultiXactId multixact)
{
	Assert(TransactionIdIsNormal(xid) && MultiXactIdIsValid(multixact));
	ledger->oldest_xid = xid_older(ledger->oldest_xid, xid);
	if (MultiXactIdPrecedes(multixact, ledger->oldest_multixact))
		ledger->oldest_multixact = multixact;
}

void
ledger_account(Ledger *ledger, BlockNumber block, const Pruning *rows)
{
	ledger->accounted_pages++;
	lower_oldest(ledger, rows->oldest_xid, rows->oldest_multixact);
	if (rows->has_tuples)
		ledger->nonempty_pages = Max(ledger->nonempty_pages, block + 1);
}

Ledger
ledgers_merge(const Ledgers *ledgers)
{
	Ledger total = ledgers->of[0].ledger;

	for (int seat = 1; seat < ledgers->seats; seat++)
	{
		const Ledger *ledger = &ledgers->of[seat].ledger;

		total.accounted_pages += ledger->accounted_pages;
		total.skipped_pages += ledger->skipped_pages;
		total.skipped_unfrozen_pages += ledger->skipped_unfrozen_pages;
		total.nonempty_pages = Max(total.nonempty_pages, ledger->nonempty_pages);
		total.conflict_xid = xid_newer(total.conflict_xid, ledger->conflict_xid);
		lower_oldest(&total, ledger->oldest_xid, ledger->oldest_multixact);
	}
	return total;
}

void
ledgers_end_round(Ledgers *ledgers)
{
	for (int seat = 0; seat < ledgers->seats; seat++)
		ledgers->of[seat].ledger.conflict_xid = InvalidTransactionId;
}

/* An XID on a page that nobody looked at would be lost when the commit log is truncated. */
bool
ledger_allows_advance(const Ledger *total, BlockNumber table_pages, const char *table_name)
{
	int64 entered = total->accounted_pages + total->skipped_pages;

	if (entered == table_pages)
		return total->skipped_unfrozen_pages == 0;

	ereport(WARNING, errcode(ERRCODE_INTERNAL_ERROR),
			errmsg("not advancing relfrozenxid of table \"%s\"", table_name),
			errdetail("The vacuum accounted for %lld of its %u pages.", (long long) entered,
					  table_pages),
			errhint("This is a bug in pg_upkeep. Vacuum the table with pg_upkeep.enabled = off."));
	return false;
}
