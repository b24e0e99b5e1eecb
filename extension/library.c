/*
 * library.c
 *	  Which files the running code came from.
 *
 * The name "pg_upkeep" is not enough to find this library again.  It may have
 * been loaded by a path, and $libdir may hold another version or none.  So the
 * dynamic linker is asked.  It answers with the path that the server opened.
 */
#include "postgres.h"

#include <dlfcn.h>

#include "library.h"

const char *
library_path_of(const void *address)
{
	Dl_info found;

	if (dladdr(address, &found) == 0 || found.dli_fname == NULL)
		elog(ERROR, "could not find the library that holds address %p", address);
	return found.dli_fname;
}

const char *
library_path(void)
{
	static const char anchor = 0;

	return library_path_of(&anchor);
}
