/*
 * omissions.c
 *	  The things that a command could not see or do, which it lists at its end.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/json_writer.h"
#include "base/layout.h"
#include "base/omissions.h"
#include "base/scratch.h"

void
note_omission(Omissions *omissions, const char *what, const char *remedy)
{
	for (int i = 0; i < omissions->count; i++)
		if (strcmp(omissions->items[i].what, what) == 0)
			return;
	*append_item(omissions->items, omissions->count) = (Omission){what, remedy};
}

void
print_omissions(const Omissions *omissions, const char *heading)
{
	if (omissions->count > 0)
		print_heading(heading);
	for (int i = 0; i < omissions->count; i++)
	{
		print_paragraph("  - ", omissions->items[i].what);
		if (omissions->items[i].remedy != NULL)
			print_line(format("      %s", omissions->items[i].remedy));
	}
}

void
put_omissions(const char *key, const Omissions *omissions)
{
	json_begin(key, "[");
	for (int i = 0; i < omissions->count; i++)
	{
		json_begin(NULL, "{");
		put_text("message", omissions->items[i].what);
		put_text("command", omissions->items[i].remedy);
		json_end("}");
	}
	json_end("]");
}

void
warn_of_omissions(const Omissions *omissions)
{
	for (int i = 0; i < omissions->count; i++)
		pg_log_warning("%s", omissions->items[i].what);
}
