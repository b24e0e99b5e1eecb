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
 * The path is relative to the data directory.  It lies in pg_wal, so that a rename can
 * hand a segment to the server, and so that base backups leave the spool out.  The
 * prefix pgsql_tmp makes pg_rewind leave it out too.
 */
#define SPOOL_DIRECTORY "pg_wal/pgsql_tmp_upkeep"

#endif
