/*
 * drop.h
 *	  Makes DROP DATABASE wait for the scheduler's workers to leave.
 */
#ifndef UPKEEP_SCHEDULER_DROP_H
#define UPKEEP_SCHEDULER_DROP_H

extern void drop_install_hook(void);

#endif
