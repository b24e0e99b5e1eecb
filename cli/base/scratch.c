/*
 * scratch.c
 *	  A stack of allocations, each with the function that frees it.
 */
#include "postgres_fe.h"

#include "base/fail.h"
#include "base/scratch.h"

#define FIRST_CAPACITY 8

typedef struct Allocation
{
	void *pointer;
	void (*release)(void *pointer);
} Allocation;

static Allocation *stack;
static size_t depth;
static size_t capacity;

void *
must_have(void *pointer)
{
	if (pointer == NULL)
		out_of_memory();
	return pointer;
}

void
check_buffer(const PQExpBufferData *buffer)
{
	if (PQExpBufferBroken(buffer))
		out_of_memory();
}

static void *
remember(void *pointer, void (*release)(void *pointer))
{
	if (depth == capacity)
	{
		capacity = Max(capacity * 2, 1024);
		stack = pg_realloc(stack, capacity * sizeof(Allocation));
	}
	stack[depth++] = (Allocation){pointer, release};
	return pointer;
}

static void
release_result(void *result)
{
	PQclear(result);
}

static void
release_buffer(void *buffer)
{
	destroyPQExpBuffer(buffer);
}

size_t
scratch_mark(void)
{
	return depth;
}

void
scratch_release(size_t mark)
{
	Assert(mark <= depth);
	while (depth > mark)
	{
		depth--;
		stack[depth].release(stack[depth].pointer);
	}
}

void *
scratch_zeroed(size_t size)
{
	return remember(pg_malloc0(size), pg_free);
}

PGresult *
scratch_result(PGresult *result)
{
	return remember(result, release_result);
}

PQExpBuffer
scratch_buffer(void)
{
	PQExpBuffer buffer = createPQExpBuffer();

	check_buffer(buffer);
	return remember(buffer, release_buffer);
}

const char *
format(const char *template, ...)
{
	for (size_t size = 64;;)
	{
		char *text = pg_malloc(size);
		va_list arguments;
		size_t needed;

		va_start(arguments, template);
		needed = pvsnprintf(text, size, template, arguments);
		va_end(arguments);
		if (needed < size)
			return remember(text, pg_free);
		pg_free(text);
		size = needed;
	}
}

/* Capacities are powers of two, so the count alone tells when an array is full. */
void *
scratch_grow(void *array, int count, size_t element_size)
{
	void *larger;

	if (count == 0)
		return scratch_zeroed(FIRST_CAPACITY * element_size);
	if (count < FIRST_CAPACITY || (count & (count - 1)) != 0)
		return array;
	larger = scratch_zeroed(count * element_size * 2);
	return memcpy(larger, array, count * element_size);
}
