/*
 * library.h
 *	  Which files the running code came from.
 */
#ifndef UPKEEP_LIBRARY_H
#define UPKEEP_LIBRARY_H

/* Returns this library's file.  Every process that we start must be told to load that one. */
extern const char *library_path(void);

/* Returns the file of the library that holds this function or variable. */
extern const char *library_path_of(const void *address);

#endif
