/*
 * evidence.c
 *	  How a rule adds to its list.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "status/rules/evidence.h"

Finding *
add_finding(FindingList *findings, const char *code, const char *message, const char *command)
{
	Finding *finding = append_item(findings->items, findings->count);

	*finding = (Finding){.code = code, .message = message, .command = command};
	return finding;
}

Finding *
add_diagnosed(FindingList *findings, const char *code, const char *symptom,
			  const Diagnosis *diagnosis)
{
	Finding *finding = add_finding(findings, code, format("%s %s", symptom, diagnosis->explanation),
								   diagnosis->command);

	finding->cause = diagnosis->cause;
	finding->prevention = diagnosis->prevention;
	return finding;
}
