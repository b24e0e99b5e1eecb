/*
 * line.c
 *	  The arithmetic of a rescue: which IDs must be frozen next.
 */
#include "postgres_fe.h"

#include "access/transam.h"

#include "base/scratch.h"
#include "rescue/line.h"

int64
target_members(const Ages *ages)
{
	return ages->member_limit / 5 * 2;
}

/*
 * Makes the line that lies at these ages.  If it would fall on a reserved ID, which
 * has no age, it moves back to the last normal one.  Moving back never asks for
 * more than VACUUM can do.
 */
static Line
line_at(const Ages *ages, int64 xid_age, int64 mxid_age)
{
	Line line = {ages->next_xid - xid_age, ages->next_mxid - mxid_age};

	if (line.xid < FirstNormalTransactionId)
		line.xid = MaxTransactionId;
	if (line.mxid == 0)
		line.mxid = PG_UINT32_MAX;
	return line;
}

static int64
line_xid_age(const Ages *ages, Line line)
{
	return (uint32) (ages->next_xid - line.xid);
}

int64
line_mxid_age(const Ages *ages, Line line)
{
	return (uint32) (ages->next_mxid - line.mxid);
}

/*
 * Lowers a multixact age until no more than so many members would stay in use.
 * This assumes that all multixacts are of one size.  If they are not, the next
 * round makes up for it.
 */
static int64
mxid_age_for_members(const Ages *ages, int64 mxid_age, int64 members)
{
	if (ages->members <= members)
		return mxid_age;
	return Min(mxid_age, (int64) ((double) ages->mxid_age * members / ages->members));
}

Line
goal_line(const Ages *ages, Target target)
{
	return line_at(ages, target.xid_age,
				   mxid_age_for_members(ages, target.mxid_age, target_members(ages)));
}

Line
milestone(const Ages *ages, Target target, int64 room)
{
	return line_at(ages, Max(STOP_AGE - room, target.xid_age),
				   mxid_age_for_members(ages, Max(STOP_AGE - room, target.mxid_age),
										ages->member_limit - room));
}

Line
reachable_line(const Ages *ages, const HolderList *holders, Line line)
{
	int64 xid_age = line_xid_age(ages, line);
	int64 mxid_age = line_mxid_age(ages, line);

	for (int i = 0; i < holders->count; i++)
	{
		xid_age = Max(xid_age, holders->items[i].xid_age);
		mxid_age = Max(mxid_age, holders->items[i].mxid_age);
	}
	return line_at(ages, xid_age, mxid_age);
}

/* A negative age is damage, which keeps the database's age from moving until VACUUM mends it. */
bool
is_behind(const Ages *ages, int64 xid_age, int64 mxid_age, Line line)
{
	return xid_age > line_xid_age(ages, line) || xid_age < 0 ||
		   mxid_age > line_mxid_age(ages, line) || mxid_age < 0;
}

bool
is_database_behind(const Ages *ages, const Database *database, Line line)
{
	return !database->is_invalid && is_behind(ages, database->xid_age, database->mxid_age, line);
}

bool
is_any_database_behind(const Ages *ages, Line line)
{
	for (int i = 0; i < ages->database_count; i++)
		if (is_database_behind(ages, &ages->databases[i], line))
			return true;
	return false;
}

const char *
behind_condition(const char *alias, Line line)
{
	return format(
		"(%1$s.relfrozenxid <> '0' AND age(%1$s.relfrozenxid) NOT BETWEEN 0 AND age('%2$u'::xid))"
		" OR (%1$s.relminmxid <> '0'"
		" AND mxid_age(%1$s.relminmxid) NOT BETWEEN 0 AND mxid_age('%3$u'::xid))",
		alias, line.xid, line.mxid);
}
