/*
 * position.h
 *	  Says in error messages where a process was at work.
 */
#ifndef UPKEEP_POSITION_H
#define UPKEEP_POSITION_H

#include "storage/block.h"
#include "storage/off.h"
#include "utils/relcache.h"

typedef enum Phase
{
	PHASE_SCAN,
	PHASE_INDEXES,
	PHASE_FINISH,
	PHASE_CLEANUP,
	PHASE_TRUNCATE,
	PHASE_NONE
} Phase;

/* Whoever moves on writes this.  It is read only for messages and assertions. */
typedef struct Position
{
	const char *schema_name;
	const char *table_name;
	const char *index_name; /* NULL outside an index */
	Phase phase;
	BlockNumber block;
	OffsetNumber offset;
	ErrorContextCallback context;
} Position;

extern void position_init(Position *position, Relation table);
extern void position_push_context(Position *position);
extern void position_pop_context(Position *position);

/* Returns "database.schema.table".  It reads a catalog, so no buffer lock may be held. */
extern const char *position_full_name(const Position *position);

#endif
