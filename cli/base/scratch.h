/*
 * scratch.h
 *	  Memory that is freed in bulk, so that a loop which runs for days stays
 *	  the same size without an owner for every string and query result.
 */
#ifndef UPKEEP_BASE_SCRATCH_H
#define UPKEEP_BASE_SCRATCH_H

#include "libpq-fe.h"
#include "pqexpbuffer.h"

/* scratch_release frees all that was allocated since its mark was taken. */
extern size_t scratch_mark(void);
extern void scratch_release(size_t mark);

extern void *scratch_zeroed(size_t size);
extern PGresult *scratch_result(PGresult *result);
extern PQExpBuffer scratch_buffer(void);
extern const char *format(const char *template, ...) pg_attribute_printf(1, 2);

/* Checks a pointer that libpq has allocated, and exits if it is NULL. */
extern void *must_have(void *pointer);

/*
 * A PQExpBuffer that cannot grow silently becomes empty, and a VACUUM with an empty
 * list of tables processes all of them.  So these macros replace libpq's functions
 * with ones that exit instead.
 */
extern void check_buffer(const PQExpBufferData *buffer);
#define checked_append(function, buffer, ...) (function(buffer, __VA_ARGS__), check_buffer(buffer))
#define appendPQExpBuffer(...) checked_append(appendPQExpBuffer, __VA_ARGS__)
#define appendPQExpBufferChar(...) checked_append(appendPQExpBufferChar, __VA_ARGS__)
#define appendPQExpBufferStr(...) checked_append(appendPQExpBufferStr, __VA_ARGS__)
#define appendBinaryPQExpBuffer(...) checked_append(appendBinaryPQExpBuffer, __VA_ARGS__)
#define printfPQExpBuffer(...) checked_append(printfPQExpBuffer, __VA_ARGS__)

/* Adds a zeroed element to an array, which may move, and gives its address. */
#define append_item(array, count)                                                                  \
	((array) = scratch_grow((array), (count), sizeof(*(array))), &(array)[(count)++])
extern void *scratch_grow(void *array, int count, size_t element_size);

#endif
