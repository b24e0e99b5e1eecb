/*
 * control_groups.c
 *	  A library for LD_PRELOAD that looks for the files of control groups beneath
 *	  the directory CONTROL_GROUPS_ROOT, so that a test can be any kind of container.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

FILE *
fopen(const char *path, const char *mode)
{
	FILE *(*real)(const char *, const char *) =
		(FILE * (*)(const char *, const char *) ) dlsym(RTLD_NEXT, "fopen");
	const char *root = getenv("CONTROL_GROUPS_ROOT");
	char moved[PATH_MAX];

	if (root == NULL || (strcmp(path, "/proc/self/cgroup") != 0 &&
						 strncmp(path, "/sys/fs/cgroup", strlen("/sys/fs/cgroup")) != 0))
		return real(path, mode);
	(void) snprintf(moved, sizeof(moved), "%s%s", root, path);
	return real(moved, mode);
}
