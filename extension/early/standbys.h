/*
 * standbys.h
 *	  Whether a pass's records would cancel queries on a standby.
 */
#ifndef UPKEEP_EARLY_STANDBYS_H
#define UPKEEP_EARLY_STANDBYS_H

extern bool standbys_lack_feedback(void);

#endif
