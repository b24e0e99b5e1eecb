/*
 * channel.h
 *	  The socket between a request and the fetcher.
 */
#ifndef UPKEEP_RESTORE_CHANNEL_H
#define UPKEEP_RESTORE_CHANNEL_H

/* These return a descriptor, or -1.  The spool's directory must exist. */
extern int restore_channel_listen(void);
extern int restore_channel_connect(void);

/*
 * Stores a descriptor, or -1 if no process of our user was calling.  Returns false
 * if the listener is broken.
 */
extern bool restore_channel_accept(int listener, int *client);

/* The fetcher must call this before it removes the spool, from which the address comes. */
extern void restore_channel_close(int listener);

#endif
