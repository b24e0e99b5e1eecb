/*
 * answer.h
 *	  What the process that examines one node hands back.
 */
#ifndef UPKEEP_STATUS_CLUSTER_ANSWER_H
#define UPKEEP_STATUS_CLUSTER_ANSWER_H

#include "pqexpbuffer.h"

#include "catalog/nodes.h"
#include "status/rules/report.h"

/* A new pointer here needs a line in answer.c. */
typedef struct Answer
{
	const char *error; /* printable; with one, only the next field counts */
	bool needs_password;

	/* Who the server is. */
	const char *system_identifier; /* or NULL if it is hidden */
	const char *started;		   /* or empty if that is hidden */
	bool is_standby;
	bool has_citus;
	CitusNodeList citus_nodes;
	Followers followers;

	/* How it is doing. */
	Verdict verdict;
	const char *doubt; /* why the verdict is unsure, or NULL */
	bool has_engine;   /* in every session */
	bool has_receiver;
	int64 xid_age;
	double lag_seconds; /* or UNKNOWN */
	int finding_count;
	int omission_count;
	Finding first; /* with findings: the one to act on first */
	Reading reading;

	/* Its whole report as JSON or as metrics, if one of those was asked for. */
	const char *document;
} Answer;

/* Writes all but the document to standard output.  Whatever is written next is the document. */
extern void send_answer(const Answer *answer);

/* Takes all that a process of this very program has written.  The texts stay in the buffer. */
extern Answer receive_answer(const PQExpBufferData *written);

#endif
