/*
 * burner.c
 *	  Moves a running server's counters of XIDs and multixacts forward, at a cost
 *	  that does not depend on the distance.
 *
 * The IDs in between are never assigned, so no row holds one and nobody asks for
 * their status.  Their pages in pg_xact, pg_subtrans and pg_multixact are not made.
 * Each jump ends by using an ID in the ordinary way.  That puts the new position into
 * the WAL, and lets the server check its limits and call for a forced autovacuum.
 *
 * Crash recovery and a standby follow the jumps.  A standby that serves queries does
 * not, since it takes every XID that it has not seen for a running transaction.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/commit_ts.h"
#include "access/multixact.h"
#include "access/slru.h"
#include "access/transam.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "storage/fd.h"
#include "storage/lwlock.h"
#include "utils/array.h"

#include "../versions.h"

PG_MODULE_MAGIC;

/* The server calls for a forced autovacuum only at these IDs.  Each also begins a page. */
#define STRIDE 65536
#define LONGEST_JUMP 100000000
#define OFFSETS_PER_PAGE (BLCKSZ / sizeof(MultiXactOffset))

/* The first multiple of the stride that is so far ahead, and is a usable ID. */
static uint64
landing_place(uint64 position, int32 distance)
{
	uint64 place = TYPEALIGN64(STRIDE, position + distance);

	if (distance < STRIDE || distance > LONGEST_JUMP)
		elog(ERROR, "a jump must be between %d and %d IDs long", STRIDE, LONGEST_JUMP);
	return (uint32) place == 0 ? place + STRIDE : place;
}

PG_FUNCTION_INFO_V1(burn_xids);
Datum
burn_xids(PG_FUNCTION_ARGS)
{
	uint64 place =
		landing_place(U64FromFullTransactionId(ReadNextFullTransactionId()), PG_GETARG_INT32(0));

	if (track_commit_timestamp || TransactionIdIsValid(GetTopTransactionIdIfAny()))
		elog(ERROR, "a jump needs a transaction without an ID, and no commit timestamps");

	LWLockAcquire(XidGenLock, LW_EXCLUSIVE);
	if (U64FromFullTransactionId(TransamVariables->nextXid) < place)
		TransamVariables->nextXid = FullTransactionIdFromU64(place);
	LWLockRelease(XidGenLock);

	PG_RETURN_INT64((int64) U64FromFullTransactionId(GetTopFullTransactionId()));
}

/* The server exports no function for this.  Nothing has used the page for a whole circle. */
static void
make_offsets_page(int64 page)
{
	static const PGAlignedBlock zeros;
	char *path = psprintf("pg_multixact/offsets/%04X", (unsigned) (page / SLRU_PAGES_PER_SEGMENT));
	off_t position = (off_t) (page % SLRU_PAGES_PER_SEGMENT) * BLCKSZ;
	int file = OpenTransientFile(path, O_RDWR | O_CREAT | PG_BINARY);

	if (file < 0 || pg_pwrite(file, zeros.data, BLCKSZ, position) != BLCKSZ || pg_fsync(file) != 0)
		elog(ERROR, "could not write file \"%s\": %m", path);
	CloseTransientFile(file);

	XLogBeginInsert();
	XLogRegisterData((char *) &page, sizeof(page));
	(void) XLogInsert(RM_MULTIXACT_ID, XLOG_MULTIXACT_ZERO_OFF_PAGE);
}

/*
 * This lands on the last ID of a page, so that the server begins the next page itself, and
 * from then on knows which is the latest.  The multixact before the jump stays readable
 * only because, since 17.8 and 18.2, its creation records where its members end.
 */
PG_FUNCTION_INFO_V1(burn_multixacts);
Datum
burn_multixacts(PG_FUNCTION_ARGS)
{
	MultiXactId next;
	MultiXactId oldest;
	MultiXactOffset offset;
	Oid oldest_database;
	MultiXactId place;
	MultiXactMember member = {.xid = GetTopTransactionId()};

	if (!MULTIXACTS_RECORD_THEIR_END)
		elog(ERROR, "a jump of multixacts needs PostgreSQL 17.8, 18.2 or later");

	MultiXactGetCheckptMulti(false, &next, &offset, &oldest, &oldest_database);
	place = (MultiXactId) landing_place(next, PG_GETARG_INT32(0)) - 1;
	make_offsets_page(place / OFFSETS_PER_PAGE);
	MultiXactAdvanceNextMXact(place, offset);

	/* The statuses differ, or the second would be found in this session's cache. */
	MultiXactIdSetOldestMember();
	member.status = MultiXactStatusForKeyShare;
	(void) MultiXactIdCreateFromMembers(1, &member);
	member.status = MultiXactStatusForShare;
	PG_RETURN_INT64(MultiXactIdCreateFromMembers(1, &member));
}

/*
 * The ages by which the server calls for a forced autovacuum.  They lag behind those of
 * pg_database until the logs are truncated, and after a crash.  The lock waits out a truncation.
 */
PG_FUNCTION_INFO_V1(forcing_ages);
Datum
forcing_ages(PG_FUNCTION_ARGS)
{
	MultiXactId next;
	MultiXactId oldest;
	MultiXactOffset offset;
	Oid oldest_database;
	Datum ages[2];

	LWLockAcquire(WrapLimitsVacuumLock, LW_SHARED);
	MultiXactGetCheckptMulti(false, &next, &offset, &oldest, &oldest_database);
	ages[0] = Int64GetDatum((uint32) (ReadNextTransactionId() - TransamVariables->oldestXid));
	ages[1] = Int64GetDatum((uint32) (next - oldest));
	LWLockRelease(WrapLimitsVacuumLock);

	PG_RETURN_ARRAYTYPE_P(construct_array_builtin(ages, lengthof(ages), INT8OID));
}
