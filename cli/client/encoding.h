/*
 * encoding.h
 *	  Converts between a database's own bytes and the UTF-8 that people read and type.
 *
 * Statements and results always hold a database's own bytes.  Some names have no
 * equivalent in UTF-8, and some come back from it as other names, so a name
 * that goes into a statement is never converted.
 */
#ifndef UPKEEP_CLIENT_ENCODING_H
#define UPKEEP_CLIENT_ENCODING_H

#include "client/server.h"

extern bool is_in_utf8(const PGconn *connection);

/* Points each name at its spelling in UTF-8.  A name that has none is left as it is. */
extern void decode_names(PGconn *connection, const char **names[], int count);

/*
 * Does the same for one text, such as a message.  If the connection is busy, the
 * cluster's connection does the work, unless server is NULL.
 */
extern const char *decode_text(const Server *server, PGconn *connection, const char *text);

/*
 * Converts what the user typed to the database's encoding.  It returns the same
 * pointer if no conversion is needed or possible.  If the result names nothing, try
 * the text itself: applications often store UTF-8 in a database of another
 * encoding.
 */
extern const char *encode_typed(PGconn *connection, const char *text);

#endif
