/*
 * quote.h
 *	  Keeps names as text wherever they go.
 *
 * Whoever may create a table chooses its name, and an operator pastes what we
 * print into a superuser's session.  Except for sql_identifier and
 * conninfo_value, every result is one line of valid UTF-8 with nothing in it
 * that a terminal would act on.
 */
#ifndef UPKEEP_QUOTE_H
#define UPKEEP_QUOTE_H

/* For prose.  Escapes are only there to be read. */
extern const char *printable(const char *text);

/* For statements that we send. */
extern const char *sql_identifier(const char *name);
extern const char *sql_bytes(const char *text); /* a literal of these very bytes */

/* For the screen, and valid if pasted. */
extern const char *shown_identifier(const char *name);
extern const char *sql_literal(const char *text);
extern const char *shell_word(const char *text);

extern const char *conninfo_value(const char *text);
extern const char *json_string(const char *text);
extern const char *metric_label(const char *text);

#endif
