/*
 * segment.h
 *	  Gets dynamic shared memory, or finds out without an error that there is too little.
 */
#ifndef UPKEEP_SEGMENT_H
#define UPKEEP_SEGMENT_H

#include "storage/dsm.h"

/* If there is too little, these return NULL or false, and the server ends the progress report. */
extern dsm_segment *segment_create(Size size, int seats);
extern bool segment_leaves_room_to_launch(int seats);

#endif
