/*
 * claim.h
 *	  Lets a command that needs a database to itself send the workers away.
 */
#ifndef UPKEEP_SCHEDULER_CLAIM_H
#define UPKEEP_SCHEDULER_CLAIM_H

extern void claim_install_hook(void);

/* For the launcher. */
extern bool claim_exists(Oid database);

#endif
