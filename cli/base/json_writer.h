/*
 * json_writer.h
 *	  Writes JSON to standard output.  Inside an array, and at the top, the key is NULL.
 */
#ifndef UPKEEP_BASE_JSON_WRITER_H
#define UPKEEP_BASE_JSON_WRITER_H

extern void json_begin(const char *key, const char *bracket);
extern void json_end(const char *bracket);

/* These write null for NULL and UNKNOWN, except that an age is always known. */
extern void put_text(const char *key, const char *text);
extern void put_flag(const char *key, bool flag);
extern void put_age(const char *key, int64 age);
extern void put_count(const char *key, int64 count);
extern void put_real(const char *key, double value);
extern void put_null(const char *key);

/* The value is JSON already. */
extern void put_json(const char *key, const char *json);

#endif
