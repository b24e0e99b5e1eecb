/*
 * gather.h
 *	  Reads the facts from the server.
 */
#ifndef UPKEEP_STATUS_GATHER_H
#define UPKEEP_STATUS_GATHER_H

#include "status/facts/facts.h"
#include "status/settings.h"

/* Rates are taken since the given reading, or over a short sample if there is none. */
extern Facts gather_facts(Server *server, const StatusSettings *settings, Reading since);

#endif
