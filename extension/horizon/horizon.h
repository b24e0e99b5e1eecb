/*
 * horizon.h
 *	  Keeps datfrozenxid and datminmxid up to date at constant cost.
 */
#ifndef UPKEEP_HORIZON_H
#define UPKEEP_HORIZON_H

/* Replaces vac_update_datfrozenxid().  Call it in a transaction that has no active snapshot. */
extern void horizon_update(void);

#endif
