/*
 * xid_limits.h
 *	  How near the server is to refusing transaction IDs.
 */
#ifndef UPKEEP_XID_LIMITS_H
#define UPKEEP_XID_LIMITS_H

/* What the server's counters said at one moment. */
typedef struct XidLimits
{
	TransactionId next;
	TransactionId stop;	  /* the server refuses this XID and all later ones */
	TransactionId oldest; /* the datfrozenxid from which the server worked that limit out */
	Oid oldest_database;  /* the database that had it */
} XidLimits;

extern XidLimits xid_limits_read(void);

/* How many more XIDs the server would assign.  It refuses them if this is zero or less. */
extern int32 xid_limits_remaining(XidLimits limits);

#endif
