/*
 * data_directory.c
 *	  What the files of the recovering cluster say about it.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "access/xlog_internal.h"
#include "catalog/catversion.h"
#include "catalog/pg_control.h"
#include "common/logging.h"
#include "utils/pidfile.h"

#include "data_directory.h"

static bool
file_exists(const char *path)
{
	return access(path, F_OK) == 0;
}

/*
 * The checksum is not tested: the server may be rewriting the file, but never
 * changes these fields.  The identifier comes first in every version.
 */
static bool
read_control_file(const char *path, DataDirectory *cluster)
{
	ControlFileData control;
	int file = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length;

	if (file < 0)
		return false;
	length = read(file, &control, sizeof(control));
	close(file);
	if (length != sizeof(control))
	{
		errno = EIO;
		return false;
	}
	cluster->system_identifier = control.system_identifier;
	if (control.pg_control_version == PG_CONTROL_VERSION)
	{
		cluster->segment_size = control.xlog_seg_size;
		if (control.catalog_version_no == CATALOG_VERSION_NO)
			cluster->page_magic = XLOG_PAGE_MAGIC;
	}
	return true;
}

static ServerRun
read_server_run(void)
{
	ServerRun run = {0};
	FILE *file = fopen("postmaster.pid", "r");
	char line[MAXPGPATH + 2];

	if (file == NULL)
		return run;
	for (int number = 1; number <= LOCK_FILE_LINE_START_TIME && fgets(line, sizeof(line), file);
		 number++)
	{
		/* A server in single-user mode negates its process ID. */
		if (number == LOCK_FILE_LINE_PID)
			run.pid = llabs(strtoll(line, NULL, 10));
		else if (number == LOCK_FILE_LINE_START_TIME)
			run.start_time = strtoll(line, NULL, 10);
	}
	fclose(file);
	return run.pid > 0 && kill((pid_t) run.pid, 0) == 0 ? run : (ServerRun){0};
}

void
restore_read_data_directory(const char *destination, DataDirectory *cluster)
{
	char directory[MAXPGPATH];
	char control_path[MAXPGPATH];

	memset(cluster, 0, sizeof(*cluster));
	cluster->called_by_server = strcmp(destination, XLOGDIR "/RECOVERYXLOG") == 0 ||
								strcmp(destination, XLOGDIR "/RECOVERYHISTORY") == 0;

	/* By the name alone, because pg_wal may be a symbolic link. */
	strlcpy(directory, destination, sizeof(directory));
	get_parent_directory(directory);
	if (strcmp(last_dir_separator(directory) ? last_dir_separator(directory) + 1 : directory,
			   XLOGDIR) != 0)
		return;
	get_parent_directory(directory);
	join_path_components(control_path, directory, XLOG_CONTROL_FILE);

	if (!read_control_file(control_path, cluster) && cluster->called_by_server)
		pg_fatal("could not read file \"%s\": %m", control_path);
	if (cluster->called_by_server)
	{
		cluster->standby = file_exists("standby.signal");

		/* The server removes the signal files, and then asks for the old timeline's history. */
		cluster->promoting = strcmp(destination, XLOGDIR "/RECOVERYHISTORY") == 0 &&
							 !cluster->standby && !file_exists("recovery.signal");
		cluster->server = read_server_run();
	}
}

bool
restore_recovery_goes_on(const DataDirectory *cluster)
{
	ServerRun now = read_server_run();

	return now.pid != 0 && now.pid == cluster->server.pid &&
		   now.start_time == cluster->server.start_time &&
		   (file_exists("standby.signal") || file_exists("recovery.signal"));
}

uint64
restore_free_space(const char *directory)
{
	struct statvfs status;

	if (statvfs(directory, &status) != 0 || status.f_blocks == 0)
		return PG_UINT64_MAX;
	if (status.f_files > 0 && status.f_favail == 0)
		return 0;
	return (uint64) status.f_bavail * status.f_frsize;
}
