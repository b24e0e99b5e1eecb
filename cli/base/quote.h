/*
 * quote.h
 *	  Keeps names as text wherever they go.
 *
 * Whoever may create a table chooses its name, and an operator pastes what we
 * print into a superuser's session.  Except for sql_identifier and
 * conninfo_value, every result is one line of valid UTF-8 with nothing in it
 * that a terminal would act on.
 */
#ifndef UPKEEP_BASE_QUOTE_H
#define UPKEEP_BASE_QUOTE_H

/* For text in a message.  Its escapes are for people to read, and cannot be pasted. */
extern const char *printable(const char *text);

/* For statements that we send. */
extern const char *sql_identifier(const char *name);
extern const char *sql_bytes(const char *text); /* a literal of these very bytes */

/* For commands that we show.  Each result is valid where it is meant to be pasted. */
extern const char *shown_identifier(const char *name);
extern const char *sql_literal(const char *text);
extern const char *shell_word(const char *text);

extern const char *conninfo_value(const char *text);
extern const char *json_string(const char *text);
extern const char *metric_label(const char *text);

#endif
