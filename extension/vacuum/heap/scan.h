/*
 * scan.h
 *	  The first phase: visits every page that cannot be skipped.
 */
#ifndef UPKEEP_SCAN_H
#define UPKEEP_SCAN_H

#include "vacuum/run/state.h"

extern void scan_work(Vacuum *vacuum);

#endif
