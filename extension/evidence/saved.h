/*
 * saved.h
 *	  Carries a piece of shared memory over a clean restart of the server.
 */
#ifndef UPKEEP_EVIDENCE_SAVED_H
#define UPKEEP_EVIDENCE_SAVED_H

typedef struct SavedPart
{
	const char *name;
	uint32 version; /* of the layout */
	void *data;		/* holds no pointer and no lock */
	uint32 size;
} SavedPart;

/*
 * For the process that creates the shared memory.  Overwrites the data with what was saved,
 * if anything was, and has it saved again at shutdown.  The part must last until then.
 */
extern void saved_adopt(const SavedPart *part);

#endif
