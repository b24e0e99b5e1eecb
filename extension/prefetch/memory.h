/*
 * memory.h
 *	  How much of the page cache the prefetcher may fill ahead of replay.
 */
#ifndef UPKEEP_PREFETCH_MEMORY_H
#define UPKEEP_PREFETCH_MEMORY_H

#define MAX_CACHE_BUDGET (UINT64CONST(4) << 30)

/* Returns bytes. */
extern uint64 prefetch_cache_budget(void);

#endif
