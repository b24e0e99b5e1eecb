/*
 * encoding.h
 *	  Converts between a database's own bytes and the UTF-8 that people read and type.
 *
 * Statements and results always hold a database's own bytes.  Some names have no
 * equivalent in UTF-8, and some come back from it as other names, so a name
 * that goes into a statement is never converted.
 */
#ifndef UPKEEP_ENCODING_H
#define UPKEEP_ENCODING_H

#include "common/server.h"

extern bool is_in_utf8(const PGconn *connection);

/* Points each name at its spelling in UTF-8.  A name that has none is left as it is. */
extern void decode_names(const Server *server, PGconn *connection, const char **names[], int count);

/* The same for one text, such as a message.  A busy connection needs the server for help. */
extern const char *decode_text(const Server *server, PGconn *connection, const char *text);

/*
 * What the user typed, in the database's encoding, or the same pointer if it
 * needs no conversion or has none.  If the result names nothing, try the text
 * itself: applications often store UTF-8 in a database of another encoding.
 */
extern const char *encode_typed(const Server *server, PGconn *connection, const char *text);

#endif
