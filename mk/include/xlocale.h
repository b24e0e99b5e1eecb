/*
 * Servers configured on an old C library include this header, which glibc
 * 2.26 folded into locale.h.
 */
#include <locale.h>
