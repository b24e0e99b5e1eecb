/*
 * identity.c
 *	  Whether two requests belong together.
 *
 * What one request fetched ahead, or learned about the archive, holds for another
 * only if both come from the same run of the server with the same settings.
 */
#include "postgres_fe.h"

#include "access/xlog_internal.h"
#include "common/hashfn.h"

#include "identity.h"

/*
 * Blanks out what the server put for %r, which is a segment's name that moves on
 * with each restartpoint.  We know it by the leading zeros of its timeline, which
 * keys and hashes lack, and by its not lying past the requested segment.
 */
static void
blank_restartpoints(char *command, const char *requested)
{
	for (char *word = command; (word = strstr(word, "0000")) != NULL; word++)
		if (strspn(word, "0123456789ABCDEF") >= XLOG_FNAME_LEN &&
			(!IsXLogFileName(requested) || strncmp(word, requested, XLOG_FNAME_LEN) <= 0))
			memset(word, '-', XLOG_FNAME_LEN);
}

uint64
restore_identity(const RestoreOptions *options, const DataDirectory *cluster)
{
	int64 numbers[] = {cluster->server.pid, cluster->server.start_time, options->jobs,
					   options->spool_bytes, options->timeout_ms};
	uint64 identity = hash_bytes_extended((const unsigned char *) numbers, sizeof(numbers), 0);
	char *command = pg_strdup(options->command);

	blank_restartpoints(command, options->file);
	identity =
		hash_bytes_extended((const unsigned char *) command, (int) strlen(command), identity);
	pg_free(command);
	return identity;
}
