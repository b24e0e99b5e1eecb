/*
 * progress.h
 *	  Shows where a vacuum is: in pg_stat_progress_vacuum, and in error messages.
 */
#ifndef UPKEEP_PROGRESS_H
#define UPKEEP_PROGRESS_H

#include "vacuum/run/state.h"

extern void progress_push_error_context(Vacuum *vacuum);

/* Only for the leader. */
extern const char *progress_database_name(const Vacuum *vacuum);
extern void progress_begin(const Vacuum *vacuum);
extern void progress_resume(const Vacuum *vacuum);
extern void progress_enter(Vacuum *vacuum, Phase phase);
extern void progress_update(const Vacuum *vacuum);

#endif
