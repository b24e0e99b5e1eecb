/*
 * early.c
 *	  The launcher's turn: whether early passes may run, and the steps that lead to one.
 *
 * README.md in this folder maps its files, and argues why a pass is safe.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/guc.h"

#include "early/backlog.h"
#include "early/changes.h"
#include "early/choice.h"
#include "early/early.h"
#include "early/forecast.h"
#include "early/shared.h"
#include "early/standbys.h"
#include "early/starter.h"

typedef enum EarlyMode
{
	MODE_OFF,
	MODE_ON,
	MODE_AUTO
} EarlyMode;

static const struct config_enum_entry modes[] = {
	{"auto", MODE_AUTO, false}, {"on", MODE_ON, false},	   {"off", MODE_OFF, false},
	{"true", MODE_ON, true},	{"false", MODE_OFF, true}, {"yes", MODE_ON, true},
	{"no", MODE_OFF, true},		{"1", MODE_ON, true},	   {"0", MODE_OFF, true},
	{NULL, 0, false},
};

static int mode = MODE_AUTO;
static bool is_closing;

void
early_define_settings(void)
{
	DefineCustomEnumVariable("pg_upkeep.early_vacuum",
							 "Prunes, freezes and marks changed pages before the next checkpoint.",
							 "This needs pg_upkeep in shared_preload_libraries.", &mode, MODE_AUTO,
							 modes, PGC_SIGHUP, 0, NULL, NULL, NULL);
}

static EarlyState
find_hindrance(EarlyTerms terms)
{
	if (mode == MODE_OFF)
		return EARLY_TURNED_OFF;
	if (mode == MODE_AUTO && !terms.scheduler_takes_all)
		return EARLY_NOT_ASKED_FOR;
	if (terms.has_bad_settings)
		return EARLY_BAD_SETTINGS;
	if (terms.is_paused)
		return EARLY_PAUSED;
	if (mode == MODE_AUTO && standbys_lack_feedback())
		return EARLY_HELD_BACK;
	return EARLY_ACTIVE;
}

static void
log_holding_back(EarlyState state)
{
	static bool is_held_back;

	if (state == EARLY_HELD_BACK && !is_held_back)
		ereport(
			LOG, errmsg("pg_upkeep: early passes are held back by a standby without feedback"),
			errdetail("Their WAL records would cancel queries on that standby."),
			errhint(
				"Turn on \"hot_standby_feedback\" there, or set \"pg_upkeep.early_vacuum\" to \"on\" here."));
	else if (state == EARLY_ACTIVE && is_held_back)
		ereport(LOG, errmsg("pg_upkeep: early passes are no longer held back"));
	if (state != EARLY_PAUSED)
		is_held_back = state == EARLY_HELD_BACK;
}

/* Returns the milliseconds until there is more to do. */
static long
work(const Forecast *now, EarlyState *state)
{
	static XLogRecPtr redo;
	bool has_read_all;

	starter_collect(now);
	if (now->redo != redo)
	{
		redo = now->redo;
		backlog_begin_cycle();
		choice_begin_cycle();
	}

	has_read_all = changes_read(now);
	if (!starter_start(now))
		*state = EARLY_LACKS_PROCESS;
	else if (backlog_is_full())
		*state = EARLY_LACKS_MEMORY;
	return has_read_all ? choice_nap(now) : 1;
}

long
early_tend(EarlyTerms terms)
{
	EarlyState state = find_hindrance(terms);
	Forecast now = forecast_make();
	long nap = FORECAST_LONGEST_NAP;

	Assert(!IsTransactionOrTransactionBlock());
	is_closing = now.is_closing;
	log_holding_back(state);
	if (state == EARLY_ACTIVE)
		nap = work(&now, &state);
	else
	{
		starter_stop();
		changes_forget();
		backlog_forget();
	}

	shared_publish(state, changes_position(), backlog_take_reopened());
	return state == EARLY_TURNED_OFF || state == EARLY_NOT_ASKED_FOR ? -1 : nap;
}

bool
early_checkpoint_is_near(void)
{
	return is_closing;
}
