/*
 * btree.h
 *	  What differs between the majors in vacuuming a B-tree.
 */
#ifndef UPKEEP_COMPAT_BTREE_H
#define UPKEEP_COMPAT_BTREE_H

/* Has vacuum/btree/ been compared with this major's btvacuumpage()?  If not, it is not used. */
#define COMPAT_BTREE_LOOP_IS_COMPARED (PG_VERSION_NUM < 200000)

/*
 * When _bt_pagedel() has finished a half-dead page and goes on to an empty sibling, it
 * fails an assertion, although it then does the right thing.  A server with assertions
 * therefore keeps such a page, which is harmless.  The assertion is older than 17, and
 * 18.6 and 19 still have it.  It is gone in 17.12.
 */
#if defined(USE_ASSERT_CHECKING) && (PG_VERSION_NUM < 170012 || PG_VERSION_NUM >= 180000)
#define COMPAT_DELETES_ONWARDS_FROM_HALF_DEAD false
#else
#define COMPAT_DELETES_ONWARDS_FROM_HALF_DEAD true
#endif

#endif
