/*
 * output.h
 *	  Makes sure that output which is lost is noticed, and goes nowhere else.
 */
#ifndef UPKEEP_BASE_OUTPUT_H
#define UPKEEP_BASE_OUTPUT_H

/* Call this before anything is opened.  It never exits, so restore-wal can use it. */
extern void fill_standard_descriptors(void);

/* From here on the exit code is EXIT_FAILED if any output was lost, however the program exits. */
extern void check_output_at_exit(void);

/*
 * Holds standard output back until the next flush_output.  If the program exits in
 * between, the held output is dropped, unless it has outgrown the buffer.  The
 * first call must come before anything is printed.
 */
extern void hold_output(void);

/* Returns whether all of standard output has been written so far. */
extern bool flush_output(void);

#endif
