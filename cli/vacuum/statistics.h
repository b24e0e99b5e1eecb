/*
 * statistics.h
 *	  Which tables lack statistics for the planner.
 */
#ifndef UPKEEP_VACUUM_STATISTICS_H
#define UPKEEP_VACUUM_STATISTICS_H

/* A condition for read_relations. */
extern const char missing_statistics_condition[];

/* Gives the OIDs of the tables whose statistics our role cannot all see. */
extern const char hidden_statistics_query[];

#endif
