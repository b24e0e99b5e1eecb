/*
 * gauges.h
 *	  Reads a table's ages, counters and thresholds from its row of pg_class.
 */
#ifndef UPKEEP_SCHEDULER_GAUGES_H
#define UPKEEP_SCHEDULER_GAUGES_H

#include "utils/rel.h"

#include "scheduler/policy.h"

/* What is the same for all tables of the database, and costs locks to find out. */
typedef struct Moment
{
	TimestampTz now;
	Cutoffs next;
	MultiXactId oldest_multixact;
	int multixact_max_age;
	double closing_cycle; /* see Scope */
	bool has_xids;		  /* the server still assigns XIDs */
	bool freezes_all;	  /* the database is a template, or refuses connections */
} Moment;

/* The table's storage parameters, or the server's settings where it has none. */
typedef struct TableSettings
{
	int freeze_min_age;
	int freeze_table_age;
	int freeze_max_age;
	int multixact_freeze_min_age;
	int multixact_freeze_table_age;
	int multixact_freeze_max_age;
	int log_min_duration;
	int log_analyze_min_duration;
} TableSettings;

extern Moment gauges_moment(double closing_cycle);

/* Returns NULL if the table has no storage parameters.  The others accept that. */
extern const AutoVacOpts *gauges_options(HeapTuple row);
extern TableSettings gauges_settings(const AutoVacOpts *options, const Moment *moment);
extern double gauges_analyze_scale_factor(const AutoVacOpts *options);

/* The size in these facts is an estimate, and the removal cutoff is the next XID. */
extern SchedulingFacts gauges_read_ages(Form_pg_class class, const AutoVacOpts *options,
										const Moment *moment);

/* Returns whether the counters know of a vacuum or an analysis since the last promotion. */
extern bool gauges_add_rows(Form_pg_class class, const AutoVacOpts *options, const Moment *moment,
							SchedulingFacts *facts);

#endif
