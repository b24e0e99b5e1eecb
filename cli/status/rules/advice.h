/*
 * advice.h
 *	  Points out settings that cost this server dearly.
 */
#ifndef UPKEEP_STATUS_ADVICE_H
#define UPKEEP_STATUS_ADVICE_H

#include "status/rules/evidence.h"

extern FindingList find_advice(const Evidence *evidence);

#endif
