/*
 * sanitize.h
 *	  Included into every file that `make sanitize` compiles.
 *
 * UBSan reads its options at the first fault, from /proc/self/environ, which a
 * server process has by then overwritten with its title.  getenv still works.
 */
#include <stdlib.h>

const char *__ubsan_default_options(void);

__attribute__((weak, no_sanitize("address", "undefined"))) const char *
__ubsan_default_options(void)
{
	const char *options = getenv("UBSAN_OPTIONS");

	return options != NULL ? options : "";
}
