/*
 * display.h
 *	  The few lines at the foot of a terminal that are redrawn as work goes on.
 */
#ifndef UPKEEP_DISPLAY_H
#define UPKEEP_DISPLAY_H

extern bool has_live_display(void);
extern void draw_display(const char *const *lines, int count);

/* Call this before printing anything else. */
extern void clear_display(void);

/* Prints a line of the lasting record, on standard output. */
extern void say(const char *line);

#endif
