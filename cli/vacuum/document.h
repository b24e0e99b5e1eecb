/*
 * document.h
 *	  A run of pg_upkeep vacuum as one line of JSON.
 */
#ifndef UPKEEP_VACUUM_DOCUMENT_H
#define UPKEEP_VACUUM_DOCUMENT_H

#include "vacuum/results.h"

/* The results are zero after --dry-run, and on a standby everything is. */
typedef struct Document
{
	const Server *server;
	const VacuumSettings *settings;
	const Selection *selection;
	const Plan *plan;
	const Results *results;
	const Omissions *omissions;
	bool is_complete;
} Document;

extern void print_document(const Document *document);

#endif
