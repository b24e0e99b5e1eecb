/*
 * one_index.h
 *	  Vacuums or cleans up one index, as its owner.
 */
#ifndef UPKEEP_ONE_INDEX_H
#define UPKEEP_ONE_INDEX_H

#include "vacuum/index/index_work.h"

extern void one_index_process(IndexWork *work, int number);

#endif
