/*
 * evidence.h
 *	  What a rule of diagnosis is given, and what it gives back.
 *
 * A rule is a pure function: it reads the evidence, and adds to a list.  It neither
 * talks to the server nor prints.
 */
#ifndef UPKEEP_STATUS_EVIDENCE_H
#define UPKEEP_STATUS_EVIDENCE_H

#include "status/rules/figures.h"
#include "status/settings.h"

typedef struct Evidence
{
	const StatusSettings *settings;
	const Facts *facts;
	const Figures *figures;
} Evidence;

/* The text is printable.  For advice, the code is the setting's name. */
typedef struct Finding
{
	const char *code;
	const char *message;
	const char *command; /* or NULL */
} Finding;

typedef struct FindingList
{
	Finding *items;
	int count;
} FindingList;

typedef void (*Rule)(const Evidence *evidence, FindingList *findings);

#endif
