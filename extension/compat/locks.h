/*
 * locks.h
 *	  Tries at a lock that raise no error, for a process that must outlast a full lock table.
 */
#ifndef UPKEEP_COMPAT_LOCKS_H
#define UPKEEP_COMPAT_LOCKS_H

#include "catalog/catalog.h"
#include "storage/lmgr.h"
#include "storage/lock.h"

/* Returns false if the lock is taken, or if the lock table has no room for it. */
static inline bool
compat_try_lock(const LOCKTAG *tag, LOCKMODE mode, bool is_for_session)
{
#if PG_VERSION_NUM >= 180000
	return LockAcquireExtended(tag, mode, is_for_session, true, false, NULL, false) !=
		   LOCKACQUIRE_NOT_AVAIL;
#else
	return LockAcquireExtended(tag, mode, is_for_session, true, false, NULL) !=
		   LOCKACQUIRE_NOT_AVAIL;
#endif
}

/* The same for reading a shared catalog, until the end of the transaction. */
static inline bool
compat_try_to_lock_shared_catalog(Oid catalog)
{
	LOCKTAG tag;

	Assert(IsSharedRelation(catalog));
	SET_LOCKTAG_RELATION(tag, InvalidOid, catalog);

	/* The second call needs no more room, and brings the caches up to date. */
	return compat_try_lock(&tag, AccessShareLock, false) &&
		   ConditionalLockRelationOid(catalog, AccessShareLock);
}

#endif
