/*
 * library.h
 *	  Which files the running code came from.
 */
#ifndef UPKEEP_LIBRARY_H
#define UPKEEP_LIBRARY_H

/* The file of this library.  A process that we start must be told to load exactly this. */
extern const char *library_path(void);

/* The file of the library that holds this function or variable. */
extern const char *library_path_of(const void *address);

#endif
