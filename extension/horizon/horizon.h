/*
 * horizon.h
 *	  Keeps datfrozenxid and datminmxid up to date at constant cost.
 */
#ifndef UPKEEP_HORIZON_H
#define UPKEEP_HORIZON_H

/* In place of vac_update_datfrozenxid(): in a transaction that holds no snapshot. */
extern void horizon_update(void);

#endif
