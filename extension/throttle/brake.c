/*
 * brake.c
 *	  Says how long a process should pause to spare standbys, archives and pg_wal.
 *
 * For the rate, the processes of a vacuum share one clock: the time by which
 * all their WAL so far is paid for.  Each moves it forward by what it wrote, and
 * pauses until then.
 *
 * For the lag, each process looks at the physical standbys that are connected.
 * One that does not gain on the primary during a pause is delayed on purpose, or
 * stuck, or behind for reasons that are not ours.  It is disregarded until it is
 * within the limit again, so no pause lasts for ever.
 *
 * The clock and the list of such standbys pass from one table to the next.  Otherwise many
 * small tables would escape the rate, and each would wait for a stuck standby.
 *
 * Within an index the question comes from a signal handler, so the path that
 * answers it takes no lock, allocates nothing and logs nothing.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "executor/instrument.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "settings.h"
#include "throttle/brake.h"

/* Pauses are cut into naps, between which the failsafe is checked. */
#define MAX_NAP_MILLISECONDS 100
#define LAG_NAP_MILLISECONDS 20

/* A process that overslept, or wrote nothing, may catch up by this much. */
#define RATE_SLACK_MICROSECONDS 20000

#define BYTES_BETWEEN_CHECKS (32 * 1024)

/* A standby reports at least every 10 s by default. */
#define DEFAULT_PATIENCE_MILLISECONDS 15000

typedef struct Standby
{
	pid_t sender;
	bool disregarded;
	bool unreported;	   /* that it is disregarded */
	TimestampTz last_gain; /* 0 while it is within the limit */
	uint64 least_lag;
} Standby;

struct Brake
{
	BrakeShared *shared;
	WalClock *clock;
	uint64 charged_bytes; /* of pgWalUsage.wal_bytes */
	TimestampTz resume_at;
	bool pausing;
	bool has_seen_standbys;
	uint32 rate_event;
	uint32 lag_event;
	Standby standbys[FLEXIBLE_ARRAY_MEMBER];
};

static WalClock *common_clock;
static uint64 last_paid_until;
static pid_t last_disregarded[MAX_DISREGARDED_STANDBYS];

void
wal_clock_init(WalClock *clock)
{
	pg_atomic_init_u64(&clock->paid_until, 0);
}

void
brake_use_clock(WalClock *clock)
{
	common_clock = clock;
}

void
brake_recall(BrakeShared *shared)
{
	pg_atomic_init_u64(&shared->own_clock.paid_until, last_paid_until);
	shared->common_clock = common_clock;
	memcpy(shared->disregarded, last_disregarded, sizeof(last_disregarded));
}

static bool
was_disregarded(const Brake *brake, pid_t sender)
{
	for (int i = 0; i < MAX_DISREGARDED_STANDBYS; i++)
		if (brake->shared->disregarded[i] == sender)
			return true;
	return false;
}

/* Returns NULL if neither limit is set. */
Brake *
brake_create(BrakeShared *shared)
{
	Brake *brake;

	if (upkeep_max_wal_rate == 0 && upkeep_max_replica_lag == 0)
		return NULL;

	brake = palloc0(offsetof(Brake, standbys) + max_wal_senders * sizeof(Standby));
	brake->shared = shared;
	brake->clock = shared->common_clock != NULL ? shared->common_clock : &shared->own_clock;
	brake->charged_bytes = pgWalUsage.wal_bytes;
	brake->rate_event = WaitEventExtensionNew("UpkeepWalRate");
	brake->lag_event = WaitEventExtensionNew("UpkeepReplicaLag");
	return brake;
}

void
brake_exempt(Brake *brake, uint64 bytes)
{
	brake->charged_bytes += bytes;
}

/* Makes the next brake_pause() account for whatever was written, however little. */
void
brake_charge_rest(Brake *brake)
{
	brake->pausing |= pgWalUsage.wal_bytes != brake->charged_bytes;
}

static void
charge_rate(Brake *brake, uint64 bytes, TimestampTz now)
{
	uint64 price = bytes * USECS_PER_SEC / ((uint64) upkeep_max_wal_rate * 1024);
	uint64 paid_until = pg_atomic_read_u64(&brake->clock->paid_until);

	do
		brake->resume_at = (TimestampTz) (Max(paid_until, now - RATE_SLACK_MICROSECONDS) + price);
	while (
		!pg_atomic_compare_exchange_u64(&brake->clock->paid_until, &paid_until, brake->resume_at));
}

/* A standby that gets no new WAL may report nothing until it is asked, at half the timeout. */
static int
patience(void)
{
	return wal_sender_timeout > 0 ? wal_sender_timeout / 4 * 3 : DEFAULT_PATIENCE_MILLISECONDS;
}

static bool
must_wait_for(Standby *standby, uint64 lag, TimestampTz now)
{
	if (lag <= (uint64) upkeep_max_replica_lag * 1024)
	{
		*standby = (Standby){.sender = standby->sender};
		return false;
	}

	if (standby->last_gain == 0 || lag < standby->least_lag)
	{
		standby->last_gain = now;
		standby->least_lag = lag;
	}
	else if (!standby->disregarded &&
			 TimestampDifferenceExceeds(standby->last_gain, now, patience()))
		standby->disregarded = standby->unreported = true;
	return !standby->disregarded;
}

static void
report_disregarded(Brake *brake)
{
	for (int i = 0; i < max_wal_senders; i++)
	{
		Standby *standby = &brake->standbys[i];

		if (standby->unreported)
			ereport(LOG_SERVER_ONLY,
					errmsg("pg_upkeep: vacuum no longer waits for the standby of WAL sender %d",
						   (int) standby->sender),
					errdetail("It is at least " UINT64_FORMAT
							  " bytes behind, and gained nothing in %d ms.",
							  standby->least_lag, patience()));
		standby->unreported = false;
	}
}

void
brake_remember(Brake *brake)
{
	int count = 0;

	report_disregarded(brake);
	last_paid_until = Min(pg_atomic_read_u64(&brake->clock->paid_until), GetCurrentTimestamp());
	if (!brake->has_seen_standbys)
		return;

	memset(last_disregarded, 0, sizeof(last_disregarded));
	for (int i = 0; i < max_wal_senders && count < MAX_DISREGARDED_STANDBYS; i++)
		if (brake->standbys[i].disregarded)
			last_disregarded[count++] = brake->standbys[i].sender;
}

/* The senders are read without their locks, since a stale or torn value decides only one nap. */
static bool
some_standby_lags(Brake *brake, XLogRecPtr inserted, TimestampTz now)
{
	bool lags = false;

	for (int i = 0; i < max_wal_senders; i++)
	{
		const volatile WalSnd *sender = &WalSndCtl->walsnds[i];
		Standby *standby = &brake->standbys[i];
		pid_t pid = sender->pid;
		XLogRecPtr replayed = sender->apply;
		bool physical = sender->kind == REPLICATION_KIND_PHYSICAL;

		/* Backups and pg_receivewal replay nothing. */
		if (pid == 0 || !physical || XLogRecPtrIsInvalid(replayed))
			continue;
		if (standby->sender != pid)
			*standby = (Standby){.sender = pid, .disregarded = was_disregarded(brake, pid)};
		lags |= must_wait_for(standby, inserted - Min(replayed, inserted), now);
	}
	brake->has_seen_standbys = true;
	return lags;
}

static bool
is_worth_asking(const Brake *brake)
{
	return brake->pausing || pgWalUsage.wal_bytes - brake->charged_bytes >= BYTES_BETWEEN_CHECKS;
}

static long
judge(Brake *brake, XLogRecPtr inserted, long lag_nap, uint32 *wait_event)
{
	uint64 bytes = pgWalUsage.wal_bytes - brake->charged_bytes;
	TimestampTz now = GetCurrentTimestamp();
	long milliseconds = 0;

	brake->charged_bytes += bytes;
	if (upkeep_max_wal_rate > 0 && bytes > 0)
		charge_rate(brake, bytes, now);

	if (brake->resume_at > now)
	{
		milliseconds = TimestampDifferenceMilliseconds(now, brake->resume_at);
		*wait_event = brake->rate_event;
	}
	else if (upkeep_max_replica_lag > 0 && some_standby_lags(brake, inserted, now))
	{
		milliseconds = lag_nap;
		*wait_event = brake->lag_event;
	}

	brake->pausing = milliseconds > 0;
	return Min(milliseconds, MAX_NAP_MILLISECONDS);
}

/* Returns the milliseconds to sleep before asking again, or 0 to go on. */
long
brake_pause(Brake *brake, uint32 *wait_event)
{
	long milliseconds;

	if (!is_worth_asking(brake))
		return 0;

	milliseconds = judge(brake, GetXLogInsertRecPtr(), LAG_NAP_MILLISECONDS, wait_event);
	report_disregarded(brake);

	/* A standby gets only WAL that is flushed, so it could not otherwise catch up. */
	if (milliseconds > 0 && *wait_event == brake->lag_event)
		XLogFlush(XactLastRecEnd);
	return milliseconds;
}

/*
 * The same for a signal handler.  The end of the WAL cannot be read without a lock,
 * so our own last record stands for it, and flushing is left to the WAL writer.  An
 * index does some work after each nap, so a wait for a standby takes the longest naps.
 */
long
brake_pause_within_index(Brake *brake)
{
	uint32 wait_event;

	if (!is_worth_asking(brake))
		return 0;
	return judge(brake, XactLastRecEnd, MAX_NAP_MILLISECONDS, &wait_event);
}
