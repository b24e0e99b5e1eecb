/*
 * replay.h
 *	  Reads how far a standby has got, and what it knows of its upstream server.
 */
#ifndef UPKEEP_STATUS_GATHER_REPLAY_H
#define UPKEEP_STATUS_GATHER_REPLAY_H

#include "status/facts/facts.h"

extern bool read_replay(const Facts *facts, ReplayLook *look, const char **error);

/* Takes the last look, and reads the rest. */
extern bool read_standby(Facts *facts, const char **error);

#endif
