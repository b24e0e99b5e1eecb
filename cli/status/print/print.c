/*
 * print.c
 *	  Prints a report in the format that the user chose.
 */
#include "postgres_fe.h"

#include "base/output.h"
#include "status/print/json.h"
#include "status/print/print.h"
#include "status/print/prometheus.h"
#include "status/print/screen.h"

/* The output is held back until it is complete, because half a report could read as healthy. */
void
print_report(const Report *report, const char *lead)
{
	hold_output();
	fputs(lead, stdout);
	if (report->settings->format == FORMAT_JSON)
		print_json(report);
	else if (report->settings->format == FORMAT_PROMETHEUS)
		print_prometheus(report);
	else
		print_screen(report);
	flush_output();
}
