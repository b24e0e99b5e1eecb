/*
 * tally.c
 *	  Counts what each process has done, for reports and statistics.
 *
 * Only a tally's own process writes it.  Nothing that keeps data safe rests on
 * these counts: that is in heap/ledger.c.
 */
#include "postgres.h"

#include "vacuum/run/tally.h"

struct Tallies
{
	int seats;
	struct
	{
		Tally tally;
		char padding[PG_CACHE_LINE_SIZE];
	} of[FLEXIBLE_ARRAY_MEMBER];
};

Size
tallies_size(int seats)
{
	return offsetof(Tallies, of) + seats * sizeof(((Tallies *) NULL)->of[0]);
}

void
tallies_init(Tallies *tallies, int seats)
{
	memset(tallies, 0, tallies_size(seats));
	tallies->seats = seats;
}

Tally *
tallies_own(Tallies *tallies, int seat)
{
	Assert(seat < tallies->seats);
	return &tallies->of[seat].tally;
}

Tally
tallies_total(const Tallies *tallies)
{
	Tally total = tallies->of[0].tally;

	for (int seat = 1; seat < tallies->seats; seat++)
		for (int kind = 0; kind < TALLY_KINDS; kind++)
			total.of[kind] += tallies->of[seat].tally.of[kind];
	return total;
}
