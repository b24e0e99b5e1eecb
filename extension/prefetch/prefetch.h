/*
 * prefetch.h
 *	  Reading ahead of WAL replay.
 */
#ifndef UPKEEP_PREFETCH_H
#define UPKEEP_PREFETCH_H

extern void prefetch_define_settings(void);

/* Call this only while shared_preload_libraries is processed. */
extern void prefetch_register(void);

#endif
