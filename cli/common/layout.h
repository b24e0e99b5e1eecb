/*
 * layout.h
 *	  Paragraphs and columns that fit the terminal.  All text must be printable.
 */
#ifndef UPKEEP_LAYOUT_H
#define UPKEEP_LAYOUT_H

#define GRID_MAX_COLUMNS 7

/* A name on the left, then figures aligned on the right. */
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

extern int terminal_columns(FILE *stream);
extern const char *clip_text(const char *text, int columns);
extern const char *emphasized(const char *text);

/* The lead starts the first line, and the others are indented as far. */
extern void print_paragraph(const char *lead, const char *text);
extern void print_grid(const Grid *grid);

#endif
