/*
 * json.h
 *	  The report as one line of JSON.
 */
#ifndef UPKEEP_STATUS_JSON_H
#define UPKEEP_STATUS_JSON_H

#include "status/rules/report.h"

extern void print_json(const Report *report);

#endif
