/*
 * omissions.h
 *	  The things that a command could not see or do, which it lists at its end.
 */
#ifndef UPKEEP_BASE_OMISSIONS_H
#define UPKEEP_BASE_OMISSIONS_H

/* How many tables are listed by name for one reason. */
#define MOST_LISTED 10

typedef struct Omission
{
	const char *what;	/* a printable sentence */
	const char *remedy; /* the statement that would help, or NULL */
} Omission;

/* The list and its texts are scratch memory. */
typedef struct Omissions
{
	Omission *items;
	int count;
} Omissions;

/* A sentence that is in the list already is not added again. */
extern void note_omission(Omissions *omissions, const char *what, const char *remedy);

/* These print a section of the screen, an array in JSON, and a warning for each. */
extern void print_omissions(const Omissions *omissions, const char *heading);
extern void put_omissions(const char *key, const Omissions *omissions);
extern void warn_of_omissions(const Omissions *omissions);

#endif
