/*
 * replay.c
 *	  Says why a standby is behind, or that it is not.
 *
 * Each function below recognizes one state.  The table near the end lists them, and
 * the first that applies is the diagnosis.  A standby knows only its upstream server,
 * so a lag of zero is claimed only while that is heard from.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/rules/commands.h"
#include "status/rules/replay.h"

/* The receiver asks for a reply at half of wal_receiver_timeout, and gives up at all of it. */
#define SILENT_SHARE_OF_TIMEOUT 0.75

/*
 * After its last commit, a primary begins a checkpoint within one checkpoint_timeout and
 * ends it within another, so it is never silent for longer before that.  A standby has
 * made its restartpoint of it within as long again.  The slack is for their last flushes.
 */
#define TIMEOUTS_OF_SILENCE 2
#define SLACK_SECONDS 60

/* The control file has the time of a checkpoint in whole seconds. */
#define CHECKPOINT_TIME_SLACK 1

static double
seconds_of(const Facts *facts, const char *milliseconds_setting)
{
	return Max(parameter_number(&facts->parameters, milliseconds_setting), 0) / 1000;
}

static double
replay_share(const Facts *facts, WaitKind kind)
{
	const Process *replay = find_replay(&facts->processes);

	return replay != NULL ? wait_share(&facts->processes, replay->pid, kind) : 0;
}

static bool
replay_waits(const Facts *facts, WaitKind kind)
{
	const Process *replay = find_replay(&facts->processes);

	return replay != NULL && keeps_waiting(&facts->processes, replay->pid, kind);
}

static bool
has_status(const ReplayLook *look, const char *status)
{
	return look->receiver_status != NULL && strcmp(look->receiver_status, status) == 0;
}

static bool
is_receiver_hidden(const ReplayLook *look)
{
	return look->has_receiver && look->receiver_status == NULL;
}

static int64
known_end(const ReplayLook *look)
{
	return Max(look->received, look->upstream_end);
}

/* WAL may be sent in whole pages, and then its last record is not complete. */
static bool
has_replayed_all(const Facts *facts)
{
	const ReplayLook *look = &facts->standby.last;

	return look->replayed >= known_end(look) ||
		   (look->received == known_end(look) && look->received % XLOG_BLCKSZ == 0 &&
			replay_waits(facts, WAITS_FOR_STREAM));
}

/*
 * Whether replay has run out of WAL, and none is streaming in.  While one call of
 * restore_command goes on and on, the archive may well have more.
 */
static bool
is_starved(const Facts *facts)
{
	const Standby *standby = &facts->standby;
	double waiting = replay_share(facts, WAITS_FOR_STREAM) + replay_share(facts, WAITS_FOR_RETRY) +
					 replay_share(facts, WAITS_FOR_ARCHIVE);

	return !has_status(&standby->last, "streaming") && !is_receiver_hidden(&standby->last) &&
		   standby->first.replayed == standby->last.replayed &&
		   !replay_waits(facts, WAITS_FOR_ARCHIVE) && (waiting > 0 || has_replayed_all(facts));
}

/* Resuming can also promote or stop the server, and SQL cannot tell, so there is no command. */
static bool
is_paused(const Evidence *evidence, Replay *replay)
{
	replay->diagnosis.explanation =
		"Replay is paused. If that was done by hand, pg_wal_replay_resume() undoes it. Read the "
		"server's log first: at a recovery target, resuming ends recovery, and after a complaint "
		"about settings that are too low, it stops the server.";
	return evidence->facts->standby.last.is_paused;
}

static void
blame_session(const Facts *facts, const char *what, int pid, bool is_certain, Diagnosis *diagnosis)
{
	double patience = parameter_number(&facts->parameters, "max_standby_streaming_delay");

	diagnosis->explanation = format(
		"Replay waits for %s%s%s. %s", what,
		pid == UNKNOWN ? "" :
		is_certain	   ? " of " :
						 ", probably of ",
		pid == UNKNOWN ? "" : describe_process(&facts->processes, pid),
		patience < 0 ? "With max_standby_streaming_delay at -1, it will for ever." :
					   format("The server ends such a query when max_standby_streaming_delay, "
							  "%s, has passed.",
							  format_duration(patience / 1000)));
	if (is_certain && pid != UNKNOWN)
		diagnosis->command = termination_command(pid);
}

/* Replay's locks conflict with all others.  Gives the oldest of their holders, or UNKNOWN. */
static int
find_lock_holder(const Processes *processes, const Lock *wanted)
{
	for (int i = 0; i < processes->count; i++)
		for (int j = 0; j < processes->lock_count; j++)
		{
			const Lock *lock = &processes->locks[j];

			if (lock->pid == processes->items[i].pid && lock->is_granted &&
				lock->relation == wanted->relation && lock->database == wanted->database)
				return processes->items[i].leader;
		}
	return UNKNOWN;
}

/* On a standby only replay takes strong locks, so pg_locks shows its wait to any role. */
static bool
waits_for_lock(const Evidence *evidence, Replay *replay)
{
	const Facts *facts = evidence->facts;
	const Processes *processes = &facts->processes;

	if (facts->standby.first.replayed != facts->standby.last.replayed)
		return false;
	for (const Lock *lock = processes->locks; lock < processes->locks + processes->lock_count;
		 lock++)
		if (lock->stops_vacuum && !lock->is_granted)
		{
			blame_session(facts, "a lock", find_lock_holder(processes, lock), true,
						  &replay->diagnosis);
			return true;
		}
	return false;
}

/*
 * Replay waits for the old snapshots of one database, and does not say which database.
 * Whoever pins a page has a snapshot too, but it need not be the oldest.
 */
static bool
waits_for_snapshot(const Evidence *evidence, Replay *replay)
{
	const Facts *facts = evidence->facts;
	const Processes *processes = &facts->processes;
	bool is_pin = replay_waits(facts, WAITS_FOR_PIN);
	const Process *oldest = NULL;
	bool is_certain = true;

	if (!is_pin && !replay_waits(facts, WAITS_FOR_SNAPSHOT))
		return false;
	for (const Process *each = processes->items; each < processes->items + processes->count; each++)
	{
		if (each->xmin_age == UNKNOWN || each->database == NULL ||
			each->seconds < facts->activity_seconds)
			continue;
		is_certain &= oldest == NULL || (!is_pin && strcmp(oldest->database, each->database) == 0);
		if (oldest == NULL || each->xmin_age > oldest->xmin_age)
			oldest = each;
	}
	blame_session(facts, is_pin ? "a buffer pin" : "the snapshot",
				  oldest != NULL ? oldest->pid : UNKNOWN, is_certain, &replay->diagnosis);
	return true;
}

/* Replay waits like this only for a commit that is not yet old enough, so it is on time. */
static bool
is_delayed(const Evidence *evidence, Replay *replay)
{
	const Facts *facts = evidence->facts;
	double delay = seconds_of(facts, "recovery_min_apply_delay");

	if (replay_share(facts, WAITS_FOR_APPLY_DELAY) > 0)
		replay->excess_seconds = 0;
	else if (delay == 0 || facts->server->sees_all_sessions || has_replayed_all(facts) ||
			 replay->excess_seconds > evidence->settings->max_replay_lag)
		return false;
	replay->diagnosis.explanation = format(
		"Replay is delayed on purpose, by a recovery_min_apply_delay of %s.%s",
		format_duration(delay),
		facts->standby.last.has_receiver ? "" :
										   " It receives no WAL until it has used up its own.");
	return true;
}

/* A receiver waits when the upstream server has no more WAL on the timeline that it asks for. */
static bool
has_diverged(const Evidence *evidence, Replay *replay)
{
	const Standby *standby = &evidence->facts->standby;

	replay->diagnosis.explanation =
		"Its upstream server has moved to a new timeline, which it does not follow. Either it has "
		"diverged, by replaying WAL that the new primary never had, and must be rewound with "
		"pg_rewind or rebuilt, or recovery_target_timeline holds it back. The log says which.";
	return is_starved(evidence->facts) &&
		   ((has_status(&standby->first, "waiting") && has_status(&standby->last, "waiting")) ||
			(standby->timeline != UNKNOWN && standby->newest_timeline > standby->timeline));
}

/* An unprivileged role cannot see primary_conninfo, and then this goes by restore_command. */
static bool
waits_for_archive(const Evidence *evidence, Replay *replay)
{
	const Parameters *parameters = &evidence->facts->parameters;

	replay->diagnosis.explanation =
		"It has replayed all that restore_command gives it. A primary archives only full segments, "
		"so an idle one looks like this unless it has an archive_timeout. If it is not idle, its "
		"archiver or this restore_command is failing.";
	return is_starved(evidence->facts) && parameter_is(parameters, "restore_command", "set") &&
		   !parameter_is(parameters, "primary_conninfo", "set");
}

static bool
is_cut_off(const Evidence *evidence, Replay *replay)
{
	const Facts *facts = evidence->facts;
	const Standby *standby = &facts->standby;
	double timeout = seconds_of(facts, "wal_receiver_timeout");
	const char *why = "It has no connection to its upstream server. The log says why: that server "
					  "may be down, refuse the login, or have removed the WAL or the slot.";

	if (replay->is_streaming && timeout > 0 &&
		standby->last.silent_seconds > timeout * SILENT_SHARE_OF_TIMEOUT)
		why = format("Its upstream server has been silent for %s.",
					 format_duration(standby->last.silent_seconds));
	else if (!is_starved(facts))
		return false;
	else if (parameter_is(&facts->parameters, "primary_conninfo", ""))
		why = "It has neither primary_conninfo nor restore_command.";
	replay->diagnosis.explanation =
		standby->downstream_count > 0 ?
			format("%s That cuts off the %s below it too.", why,
				   format_counted(standby->downstream_count, "standby")) :
			why;
	return true;
}

static bool
is_hidden(const Evidence *evidence, Replay *replay)
{
	const Facts *facts = evidence->facts;

	if (!is_receiver_hidden(&facts->standby.last) || !has_replayed_all(facts))
		return false;
	replay->diagnosis.explanation =
		format("It has replayed all that it received, but this role cannot see whether its "
			   "upstream server still sends. To see that, run on the primary: %s",
			   grant_to_role(facts->server, "pg_monitor"));
	replay->lag_seconds = UNKNOWN;
	return true;
}

/* An idle primary and a standby that is cut off both send nothing new. */
static bool
may_be_cut_further_up(const Evidence *evidence, const Replay *replay)
{
	const ReplayLook *look = &evidence->facts->standby.last;
	bool hears_primary =
		look->follows_primary && seconds_of(evidence->facts, "wal_receiver_timeout") > 0;

	return replay->is_streaming && has_replayed_all(evidence->facts) && !hears_primary &&
		   look->quiet_seconds > evidence->settings->max_replay_lag;
}

/* A primary follows its last commit with a checkpoint, so in time the lack of one shows a cut. */
static bool
is_upstream_quiet(const Evidence *evidence, Replay *replay)
{
	const Facts *facts = evidence->facts;
	double quiet = facts->standby.last.quiet_seconds;
	double past_checkpoint = facts->standby.commit_past_checkpoint;
	double timeout = parameter_number(&facts->parameters, "checkpoint_timeout");

	if (!may_be_cut_further_up(evidence, replay) ||
		(past_checkpoint != UNKNOWN && past_checkpoint <= CHECKPOINT_TIME_SLACK))
		return false;
	replay->diagnosis.is_obstacle =
		past_checkpoint != UNKNOWN && quiet > TIMEOUTS_OF_SILENCE * timeout + SLACK_SECONDS;
	replay->is_in_doubt = !replay->diagnosis.is_obstacle;
	replay->diagnosis.explanation = format(
		"Its upstream server has sent no new WAL for %s%s a standby that is cut off further up. Run "
		"pg_upkeep status there.",
		format_duration(quiet),
		replay->is_in_doubt ?
			". It is either an idle primary, or" :
			", not even the checkpoint that an idle primary would. It is probably");
	if (replay->is_in_doubt)
		replay->lag_seconds = replay->excess_seconds = UNKNOWN;
	return true;
}

/* A busy standby is never quite at the end, but may have passed where that was a moment ago. */
static bool
keeps_up(const Evidence *evidence, Replay *replay)
{
	const Standby *standby = &evidence->facts->standby;

	if (!replay->is_streaming ||
		(standby->last.replayed < known_end(&standby->first) && !has_replayed_all(evidence->facts)))
		return false;
	replay->lag_seconds = has_replayed_all(evidence->facts) ?
							  0 :
							  Min(replay->lag_seconds, standby->last.at - standby->first.at);
	replay->excess_seconds = 0;
	replay->is_in_doubt = may_be_cut_further_up(evidence, replay);
	replay->diagnosis.explanation =
		!replay->is_in_doubt ?
			"It keeps up with its upstream server." :
			format(
				"It keeps up with its upstream server, which has sent no new WAL for %s. If that "
				"is the primary, all is well. If it is a standby, it may be cut off further up: "
				"run pg_upkeep status there.",
				format_duration(standby->last.quiet_seconds));
	return true;
}

static bool
receives_slowly(const Evidence *evidence, Replay *replay)
{
	const ReplayLook *look = &evidence->facts->standby.last;
	int64 missing = look->upstream_end - look->received;

	replay->diagnosis.explanation =
		format("WAL arrives too slowly: %s is still to be sent. Look at the network, and at the "
			   "disk that holds pg_wal.",
			   format_bytes(missing));
	if (replay->is_streaming)
		return missing > Max(look->received - look->replayed, 0);
	replay->diagnosis.explanation = "Replay spends its time waiting for restore_command, which is "
									"slow or hangs. pg_upkeep restore-wal fetches WAL ahead of it.";
	return replay_waits(evidence->facts, WAITS_FOR_ARCHIVE);
}

static bool
is_slow(const Evidence *evidence, Replay *replay)
{
	const Standby *standby = &evidence->facts->standby;

	if (!evidence->facts->server->sees_all_sessions)
		replay->diagnosis.cause = "unknown";
	replay->diagnosis.explanation = format(
		"It replays %s of WAL a second, and %s.",
		format_bytes((standby->last.replayed - standby->first.replayed) /
					 Max(standby->last.at - standby->first.at, 0.001)),
		evidence->facts->server->sees_all_sessions ? "waits for no session" :
													 "this role cannot see what it waits for");
	return true;
}

/* clang-format off */
static const struct
{
	const char *state;
	bool is_obstacle;
	bool (*applies)(const Evidence *evidence, Replay *replay);
} states[] = {
	{"paused",              false, is_paused},
	{"blocked",             false, waits_for_lock},
	{"blocked",             false, waits_for_snapshot},
	{"delayed",             false, is_delayed},
	{"diverged",            true,  has_diverged},
	{"waiting_for_archive", false, waits_for_archive},
	{"cut_off",             true,  is_cut_off},
	{"unknown",             false, is_hidden},
	{"upstream_quiet",      false, is_upstream_quiet},
	{"keeping_up",          false, keeps_up},
	{"receiving_slowly",    false, receives_slowly},
	{"slow",                false, is_slow},
};
/* clang-format on */

/* A pause does no harm until there is something to replay. */
static Replay
measure_replay(const Facts *facts)
{
	const ReplayLook *look = &facts->standby.last;
	Replay replay = {.is_streaming = has_status(look, "streaming") || is_receiver_hidden(look),
					 .lag_bytes = UNKNOWN,
					 .lag_seconds = look->commit_age};

	if (replay.is_streaming && !(is_receiver_hidden(look) && has_replayed_all(facts)))
		replay.lag_bytes = Max(look->received - look->replayed, 0);
	if (look->is_paused && has_status(look, "streaming") && has_replayed_all(facts))
		replay.lag_seconds = 0;
	replay.excess_seconds =
		Max(replay.lag_seconds - seconds_of(facts, "recovery_min_apply_delay"), 0);
	return replay;
}

Replay
diagnose_replay(const Evidence *evidence)
{
	Replay replay;

	/* The last state always applies. */
	for (int i = 0;; i++)
	{
		replay = measure_replay(evidence->facts);
		replay.diagnosis =
			(Diagnosis){.cause = states[i].state, .is_obstacle = states[i].is_obstacle};
		if (states[i].applies(evidence, &replay))
			break;
	}
	if (replay.diagnosis.is_obstacle)
		replay.lag_bytes = UNKNOWN;
	return replay;
}

void
check_replay(const Evidence *evidence, FindingList *findings)
{
	const Replay *replay = &evidence->diagnoses->replay;
	const char *lag = format("Replay is %s behind%s.", format_duration(replay->excess_seconds),
							 replay->excess_seconds < replay->lag_seconds ? " its delay" : "");

	if (replay->diagnosis.is_obstacle)
		add_diagnosed(findings, "replay_stopped", "This standby gets no new WAL.",
					  &replay->diagnosis);
	if (replay->excess_seconds <= evidence->settings->max_replay_lag)
		return;
	if (replay->diagnosis.is_obstacle)
		add_finding(findings, "replay_lag", lag, NULL)->cause = replay->diagnosis.cause;
	else if (replay->lag_seconds == UNKNOWN)
		add_diagnosed(findings, "replay_unknown", "It is unknown whether this standby is behind.",
					  &replay->diagnosis);
	else
		add_diagnosed(findings, "replay_lag", lag, &replay->diagnosis);
}
