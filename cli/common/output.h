/*
 * output.h
 *	  Makes sure that output which is lost is noticed, and goes nowhere else.
 */
#ifndef UPKEEP_OUTPUT_H
#define UPKEEP_OUTPUT_H

/* Call this first.  It never exits. */
extern void fill_standard_descriptors(void);

/* From here on the exit code is EXIT_FAILED if any output was lost, however the program exits. */
extern void check_output_at_exit(void);

/*
 * What is printed from here to the next flush_output is dropped if the program
 * exits in between, as far as the buffer holds it.  The first call must come
 * before anything is printed.
 */
extern void hold_output(void);

/* Returns whether all of standard output has been written so far. */
extern bool flush_output(void);

#endif
