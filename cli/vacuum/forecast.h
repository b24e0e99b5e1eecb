/*
 * forecast.h
 *	  For --dry-run: how many pages stock VACUUM and the engine would each read.
 */
#ifndef UPKEEP_VACUUM_FORECAST_H
#define UPKEEP_VACUUM_FORECAST_H

#include "run/task.h"
#include "vacuum/needs.h"

/*
 * Returns one element for each table, which is zero for one that will not be vacuumed.
 * On failure it notes an omission and returns NULL.
 */
extern Forecast *make_forecasts(const Lookup *lookup, const TableList *tables, const Need *needs);

#endif
