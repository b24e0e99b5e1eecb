/*
 * report.h
 *	  Reads what a vacuum has yielded from the server's VERBOSE messages.
 */
#ifndef UPKEEP_RUN_REPORT_H
#define UPKEEP_RUN_REPORT_H

#include "run/task.h"

/* The state of reading the messages of one statement. */
typedef struct ReportReader
{
	const Batch *batch;
	bool has_frozen_line;
	Task *task;			 /* the one that the messages are about just now */
	int64 removed_items; /* on PostgreSQL 14, line pointers of the present table so far */
} ReportReader;

extern ReportReader begin_reports(const Server *server, const Batch *batch);

/* Takes any message of level INFO, and adds its figures, if it has any, to a task's yield. */
extern void read_report(ReportReader *reader, const PGresult *notice);

#endif
