/*
 * prefetch.c
 *	  Start-up of the prefetcher.
 */
#include "postgres.h"

#include "prefetch/prefetch.h"

void
prefetch_define_settings(void)
{
}

void
prefetch_register(void)
{
}
