/*
 * observer.c
 *	  Holds the address at which another library may store its observer.
 *
 * It is set when this library is loaded, before any vacuum can pass a named point.
 */
#include "postgres.h"

#include "observer.h"

void **upkeep_observer;
