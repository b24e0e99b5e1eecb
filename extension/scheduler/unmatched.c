/*
 * unmatched.c
 *	  Warns of patterns that match no table in any database.
 *
 * Such a pattern is most likely misspelt, or its table was renamed, and so an
 * exclusion protects nothing.  Each inspector says which patterns match in its
 * database.  A pattern draws one warning for as long as it stays in its list.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "scheduler/settings.h"
#include "scheduler/state.h"
#include "scheduler/unmatched.h"

/* A database that can never be inspected must not hold the warning back for ever. */
#define MAX_INCOMPLETE_ROUNDS 3

typedef struct Watched
{
	const char *setting;
	char *text;
	uint64 key;
	List *databases; /* in which it matches */
	int rounds;		 /* that have begun since it was set */
	bool warned;
} Watched;

static List *watched;

uint64
unmatched_key(const Pattern *pattern)
{
	return hash_bytes_extended((const unsigned char *) pattern->text, pattern->length, 0);
}

static Watched *
find(const List *list, const char *setting, uint64 key)
{
	foreach_ptr(Watched, entry, list)
	{
		if (entry->key == key && strcmp(entry->setting, setting) == 0)
			return entry;
	}
	return NULL;
}

/* Appends an entry for each of the setting's patterns.  One that is watched already is reused. */
static List *
carry_over(List *list, const char *setting, const char *value)
{
	List *patterns = patterns_parse(value);

	foreach_ptr(Pattern, pattern, patterns)
	{
		uint64 key = unmatched_key(pattern);
		Watched *entry = find(watched, setting, key);

		if (find(list, setting, key) != NULL)
			continue;
		if (entry != NULL)
			watched = list_delete_ptr(watched, entry);
		else
		{
			entry = palloc(sizeof(Watched));
			*entry = (Watched){setting, pnstrdup(pattern->text, pattern->length), .key = key};
		}
		list = lappend(list, entry);
	}
	list_free_deep(patterns);
	return list;
}

void
unmatched_follow_settings(void)
{
	MemoryContext memory = MemoryContextSwitchTo(TopMemoryContext);
	List *current = carry_over(NIL, SCHEDULER_INCLUDE, scheduler_include);

	Assert(state_runs_in(PROCESS_LAUNCHER));
	current = carry_over(current, SCHEDULER_EXCLUDE, scheduler_exclude);
	foreach_ptr(Watched, entry, watched)
	{
		pfree(entry->text);
		list_free(entry->databases);
	}
	list_free_deep(watched);
	watched = current;
	MemoryContextSwitchTo(memory);
}

void
unmatched_forget(Oid database)
{
	foreach_ptr(Watched, entry, watched)
		entry->databases = list_delete_oid(entry->databases, database);
}

void
unmatched_note_match(Oid database, uint64 key)
{
	MemoryContext memory = MemoryContextSwitchTo(TopMemoryContext);

	foreach_ptr(Watched, entry, watched)
	{
		if (entry->key == key)
			entry->databases = list_append_unique_oid(entry->databases, database);
	}
	MemoryContextSwitchTo(memory);
}

void
unmatched_begin_round(void)
{
	foreach_ptr(Watched, entry, watched)
		entry->rounds = Min(entry->rounds + 1, MAX_INCOMPLETE_ROUNDS);
}

/* A round is complete if no database was left out that needed an inspection. */
void
unmatched_end_round(bool complete)
{
	foreach_ptr(Watched, entry, watched)
	{
		if (entry->warned || entry->databases != NIL ||
			entry->rounds < (complete ? 1 : MAX_INCOMPLETE_ROUNDS))
			continue;

		entry->warned = true;
		ereport(WARNING, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("pg_upkeep: pattern \"%s\" in \"%s\" matches no table", entry->text,
					   entry->setting),
				errhint("A pattern is [[database.]schema.]table. Capital letters need double "
						"quotes, and the only wildcard is *."));
	}
}
