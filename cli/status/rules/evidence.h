/*
 * evidence.h
 *	  What a rule of diagnosis is given, and what it gives back.
 *
 * A rule is a pure function: it reads the evidence, and adds to a list.  It neither
 * talks to the server nor prints.  All texts here are printable.
 */
#ifndef UPKEEP_STATUS_EVIDENCE_H
#define UPKEEP_STATUS_EVIDENCE_H

#include "status/rules/figures.h"
#include "status/settings.h"

/* Why something is as it is.  Only the first two are always set. */
typedef struct Diagnosis
{
	const char *cause; /* a code, which never changes */
	const char *explanation;
	const char *command;	/* what puts it right now */
	const char *prevention; /* SQL that keeps it from coming back */
	const Holder *holder;
	bool is_obstacle; /* it will not pass by itself */
} Diagnosis;

/* The gravest come first. */
typedef enum Need
{
	NEEDS_FREEZING, /* it is long overdue */
	NEEDS_CLEANING, /* too much of it is dead rows */
	NEEDS_A_TURN,	/* it is smaller or less dead, but due, and has an obstacle */
	NEEDS_NOTHING
} Need;

/* A table that needs a vacuum, or that the user asked about. */
typedef struct Patient
{
	const Details *details;
	const Part *part; /* the one that needs it more */
	Need need;
	Diagnosis diagnosis;
} Patient;

typedef struct Replay
{
	Diagnosis diagnosis; /* an obstacle here is one that stops WAL from arriving */
	bool is_streaming;
	bool is_in_doubt; /* WAL may have stopped further up a cascade */
	int64 lag_bytes;  /* these three may be UNKNOWN */
	double lag_seconds;
	double excess_seconds; /* the lag beyond recovery_min_apply_delay */
} Replay;

/* For advice, the code is the setting's name.  Only the first two are always set. */
typedef struct Finding
{
	const char *code;
	const char *message;
	const char *command;
	const char *cause;
	const char *prevention;
	const char *database; /* in which SQL is to be run, if that matters; not printable */
	const char *relation; /* of a chore, with its schema */
	int64 gain;			  /* of a chore, in bytes */
} Finding;

typedef struct FindingList
{
	Finding *items;
	int count;
} FindingList;

typedef struct Diagnoses
{
	Patient *patients; /* the worst first */
	int patient_count;
	const Holder *oldest_writer; /* or NULL */
	bool *is_echo;		/* for each of the facts' holders: it only has the age of that writer */
	bool *is_harmful;	/* for each of them too */
	Diagnosis *vacuums; /* for each of the figures' vacuums */
	Replay replay;		/* only on a standby */
	FindingList chores; /* of housekeeping */
} Diagnoses;

typedef struct Evidence
{
	const StatusSettings *settings;
	const Facts *facts;
	const Figures *figures;
	const Diagnoses *diagnoses; /* complete before any rule runs */
} Evidence;

typedef void (*Rule)(const Evidence *evidence, FindingList *findings);

/* The result is valid until the next is added. */
extern Finding *add_finding(FindingList *findings, const char *code, const char *message,
							const char *command);

/* Adds a finding that states a symptom, and goes on with its diagnosis. */
extern Finding *add_diagnosed(FindingList *findings, const char *code, const char *symptom,
							  const Diagnosis *diagnosis);

#endif
