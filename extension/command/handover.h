/*
 * handover.h
 *	  Takes tables from a VACUUM statement that the server itself is running.
 */
#ifndef UPKEEP_HANDOVER_H
#define UPKEEP_HANDOVER_H

extern void handover_install_hook(void);

/* Call this when another library may have added a hook.  A prepared VACUUM is not parsed again. */
extern void handover_prepare(void);

/* We run the current statement ourselves, so a table that we leave to stock must stay there. */
extern void handover_decline(void);

#endif
