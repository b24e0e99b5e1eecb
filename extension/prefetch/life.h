/*
 * life.h
 *	  How the prefetch worker starts, ends and gives up.
 */
#ifndef UPKEEP_PREFETCH_LIFE_H
#define UPKEEP_PREFETCH_LIFE_H

/* Exits if this worker is not wanted. */
extern void prefetch_begin_life(void);
extern void prefetch_end_life(void) __attribute__((noreturn));

#endif
