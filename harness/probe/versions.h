/*
 * versions.h
 *	  Every difference between PostgreSQL's versions that a probe must know.
 */
#ifndef UPKEEP_PROBE_VERSIONS_H
#define UPKEEP_PROBE_VERSIONS_H

#include "access/amapi.h"
#include "storage/buf_internals.h"

/* Whether the creation of a multixact records where its members end, as since 17.8 and 18.2. */
#define MULTIXACTS_RECORD_THEIR_END                                                                \
	(PG_VERSION_NUM >= 180002 || (PG_VERSION_NUM >= 170008 && PG_VERSION_NUM < 180000))

/* The state is what LockBufHdr() returned. */
static inline void
unlock_buffer_header(BufferDesc *header, uint64 state)
{
#if PG_VERSION_NUM >= 190000
	UnlockBufHdr(header);
#else
	UnlockBufHdr(header, (uint32) state);
#endif
}

/* Room for what an index handler returns.  19 keeps that, and older servers copy and free it. */
static inline IndexAmRoutine *
room_for_index_method(void)
{
#if PG_VERSION_NUM >= 190000
	static IndexAmRoutine lasting;

	return &lasting;
#else
	return palloc(sizeof(IndexAmRoutine));
#endif
}

#endif
