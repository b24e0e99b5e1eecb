/*
 * one_index.h
 *	  Has the access method vacuum or clean up one index, in this process.
 */
#ifndef UPKEEP_ONE_INDEX_H
#define UPKEEP_ONE_INDEX_H

#include "vacuum/index/index_work.h"

extern void one_index_process(IndexWork *work, int number);

#endif
