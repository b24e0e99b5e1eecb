/*
 * parts.h
 *	  Lays the modules' shared state out in one piece of memory, and connects a process to it.
 */
#ifndef UPKEEP_PARTS_H
#define UPKEEP_PARTS_H

#include "vacuum/heap/heap_work.h"
#include "vacuum/index/index_work.h"

/* All of one process.  Only the files at the top of this folder see it whole. */
typedef struct Parts
{
	Process process;
	HeapWork heap;
	IndexWork indexes;
	LaunchShared *launch_shared;
} Parts;

extern Size parts_size(const Terms *terms);

/* A number that differs between builds whose shared state differs in size. */
extern Size parts_layout(void);

/* The memory has parts_size() bytes.  The crew calls work with the result as its argument. */
extern Parts *parts_create(void *memory, const Terms *terms, Relation table, Relation *indexes,
						   PhaseWork work);

/* Opens the table and its indexes too. */
extern Parts *parts_attach_worker(void *memory, PhaseWork work);

#endif
