/*
 * interrupt.h
 *	  Lets the user stop a command in good order.
 */
#ifndef UPKEEP_BASE_INTERRUPT_H
#define UPKEEP_BASE_INTERRUPT_H

/* From here on the first SIGINT or SIGTERM only sets a flag.  A repeated one ends the program. */
extern void catch_interrupts(void);
extern bool is_interrupted(void);

#endif
