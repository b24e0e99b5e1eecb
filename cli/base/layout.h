/*
 * layout.h
 *	  Paragraphs and columns that fit the terminal.  All text must be printable.
 */
#ifndef UPKEEP_BASE_LAYOUT_H
#define UPKEEP_BASE_LAYOUT_H

#include "base/scratch.h"

#define GRID_MAX_COLUMNS 7

/* A row has a name on the left, and then figures that are aligned on the right. */
typedef struct GridRow
{
	const char *cells[GRID_MAX_COLUMNS];
	const char *note; /* printed beneath */
} GridRow;

typedef struct Grid
{
	GridRow *rows; /* the first holds the headings */
	int count;
} Grid;

#define add_grid_row(grid, ...)                                                                    \
	(*append_item((grid)->rows, (grid)->count) = (GridRow) {.cells = {__VA_ARGS__}})

extern bool understands_escapes(FILE *stream);
extern int terminal_columns(FILE *stream);
extern int terminal_rows(FILE *stream); /* or 0 if it is no terminal */
extern const char *clip_text(const char *text, int columns);
extern const char *emphasized(const char *text);

/*
 * Between these two, the functions below leave out the lines beyond so many of the
 * terminal's rows, unless that is 0.  The second returns how many rows all would fill.
 */
extern void begin_page(int most_rows);
extern int end_page(void);

/* What goes before a report that is repeated.  It clears a terminal, so that nothing stale stays.
 */
extern const char *page_break(bool is_first);

extern void print_line(const char *line);

/* The lead is printed before the first line, and later lines are indented by its width. */
extern void print_paragraph(const char *lead, const char *text);
extern void print_heading(const char *heading);
extern void print_grid(const Grid *grid);

#endif
