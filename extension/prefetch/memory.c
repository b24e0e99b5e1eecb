/*
 * memory.c
 *	  How much of the page cache the prefetcher may fill ahead of replay.
 *
 * A page that is evicted before replay gets to it is read twice, and has pushed
 * another out for nothing.
 */
#include "postgres.h"

#include <unistd.h>

#include "common/string.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "storage/fd.h"

#include "prefetch/memory.h"

#define MIN_CACHE_BUDGET (UINT64CONST(4) << 20)

/* We fill only a quarter.  The rest is for the pages that replay dirties, and for queries. */
#define SHARE_OF_CACHE 4

/* The lowest limit of a control group and its ancestors. */
static uint64
group_limit(const char *root, const char *own_group, const char *name)
{
	uint64 lowest = PG_UINT64_MAX;
	char group[MAXPGPATH];

	strlcpy(group, own_group, sizeof(group));
	for (;;)
	{
		char path[MAXPGPATH * 2];
		char line[32];
		char *last_slash = strrchr(group, '/');
		FILE *file;

		snprintf(path, sizeof(path), "%s%s/%s", root, group, name);
		if ((file = AllocateFile(path, "r")) != NULL)
		{
			/* "max", for no limit, reads as zero. */
			uint64 limit = fgets(line, sizeof(line), file) ? strtou64(line, NULL, 10) : 0;

			if (limit > 0)
				lowest = Min(lowest, limit);
			FreeFile(file);
		}
		if (last_slash == NULL)
			return lowest;
		*last_slash = '\0';
	}
}

/* A container's page cache counts against its own limit, not the machine's memory. */
static uint64
container_limit(void)
{
	FILE *groups = AllocateFile("/proc/self/cgroup", "r");
	uint64 lowest = PG_UINT64_MAX;
	char line[MAXPGPATH];

	if (groups == NULL)
		return lowest;
	while (fgets(line, sizeof(line), groups) != NULL)
	{
		char *group = strchr(line, '/');
		uint64 limit = PG_UINT64_MAX;

		pg_strip_crlf(line);
		if (group != NULL && strncmp(line, "0::", 3) == 0)
		{
			uint64 reclaimed_above = group_limit("/sys/fs/cgroup", group, "memory.high");

			limit = group_limit("/sys/fs/cgroup", group, "memory.max");
			limit = Min(limit, reclaimed_above);
		}
		else if (group != NULL && strstr(line, ":memory:") != NULL)
			limit = group_limit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes");
		lowest = Min(lowest, limit);
	}
	FreeFile(groups);
	return lowest;
}

uint64
prefetch_cache_budget(void)
{
	long pages = sysconf(_SC_PHYS_PAGES);
	uint64 memory = container_limit();
	uint64 buffers = (uint64) NBuffers * BLCKSZ;
	uint64 cache;

	if (pages > 0)
		memory = Min(memory, (uint64) pages * sysconf(_SC_PAGESIZE));
	cache = memory > buffers ? memory - buffers : 0;
	cache = Min(cache, (uint64) effective_cache_size * BLCKSZ);
	return Min(Max(cache / SHARE_OF_CACHE, MIN_CACHE_BUDGET), MAX_CACHE_BUDGET);
}
