/*
 * c23_library.h
 *	  Gives an older C library the macros that glibc has from 2.43 on.
 *
 * As C23 asks, they return a pointer to const if they search constant data.  A
 * comma in an argument, as in a compound literal, then breaks the call too.
 */
#include <stdlib.h>
#include <string.h>

#ifndef bsearch
#define SAME_CONSTNESS(data, type, call)                                                           \
	_Generic(1 ? (data) : (void *) 1, const void *: (const type *) (call), default: (call))

#define bsearch(key, data, count, size, compare)                                                   \
	SAME_CONSTNESS(data, void, bsearch(key, data, count, size, compare))
#define memchr(data, byte, size) SAME_CONSTNESS(data, void, memchr(data, byte, size))
#define strchr(text, letter) SAME_CONSTNESS(text, char, strchr(text, letter))
#define strrchr(text, letter) SAME_CONSTNESS(text, char, strrchr(text, letter))
#define strpbrk(text, letters) SAME_CONSTNESS(text, char, strpbrk(text, letters))
#define strstr(text, part) SAME_CONSTNESS(text, char, strstr(text, part))
#endif
