/*
 * write_behind.h
 *	  Starts WAL on its way to the disk before anyone has to wait for it.
 */
#ifndef UPKEEP_WRITE_BEHIND_H
#define UPKEEP_WRITE_BEHIND_H

extern void write_behind_begin(void);
extern void write_behind_poll(void);

#endif
