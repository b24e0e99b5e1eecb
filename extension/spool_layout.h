/*
 * spool_layout.h
 *	  Where restore-wal keeps the segments that it fetched ahead, and the
 *	  prefetch worker finds them.
 *
 * A file there that bears a segment's name is whole and validated.  It may
 * vanish at any moment.  Other names are restore-wal's own business, but all
 * are regular files: pg_rewind cannot remove a directory that holds a socket.
 */
#ifndef UPKEEP_SPOOL_LAYOUT_H
#define UPKEEP_SPOOL_LAYOUT_H

/*
 * Relative to the data directory.  Inside pg_wal, a rename hands a segment to
 * the server and base backups leave it out; the prefix makes pg_rewind do so too.
 */
#define SPOOL_DIRECTORY "pg_wal/pgsql_tmp_upkeep"

#endif
