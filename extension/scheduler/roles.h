/*
 * roles.h
 *	  Finds out whether another session's role has a say over a table.
 */
#ifndef UPKEEP_SCHEDULER_ROLES_H
#define UPKEEP_SCHEDULER_ROLES_H

#include "storage/proc.h"

/* For the postmaster. */
extern void roles_request_memory(void);
extern void roles_attach_memory(void);
extern void roles_install_hook(void);

/* For the launcher. */
extern void roles_follow_grants(void);
extern bool roles_have_say(const PGPROC *process, Oid table_owner);

#endif
