/*
 * handover.h
 *	  Takes tables from a VACUUM statement that the server itself is running.
 */
#ifndef UPKEEP_HANDOVER_H
#define UPKEEP_HANDOVER_H

extern void handover_install_hook(void);

/* Call this when another library may have added a hook.  A prepared VACUUM is not parsed again. */
extern void handover_prepare(void);

/* The running statement is ours, so the tables that it gives to the server are to stay there. */
extern void handover_decline(void);

#endif
