/*
 * display.h
 *	  The few lines at the foot of a terminal that are redrawn as work goes on.
 */
#ifndef UPKEEP_BASE_DISPLAY_H
#define UPKEEP_BASE_DISPLAY_H

extern bool has_live_display(void);
extern void draw_display(const char *const *lines, int count);

/* Call this before printing anything else, or the next redraw would overwrite that. */
extern void clear_display(void);

/* Prints a line that stays, on standard output.  It clears the display first. */
extern void say(const char *line);

#endif
