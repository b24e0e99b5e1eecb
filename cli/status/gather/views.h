/*
 * views.h
 *	  Reads the views of the extension, from whichever database has them.
 */
#ifndef UPKEEP_STATUS_GATHER_VIEWS_H
#define UPKEEP_STATUS_GATHER_VIEWS_H

#include "status/facts/facts.h"

/* Whether there is a view that concerns this server, and that has not been read yet. */
extern bool are_views_missing(const Facts *facts);

extern void read_views(Facts *facts, PGconn *connection);

/* Call this after all databases have been tried. */
extern void note_missing_views(Facts *facts);

#endif
