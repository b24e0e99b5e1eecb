/*
 * data_directory.c
 *	  What the files of the recovering cluster say about it.
 */
#include "postgres_fe.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "access/xlog_internal.h"
#include "catalog/catversion.h"
#include "catalog/pg_control.h"
#include "common/file_perm.h"
#include "common/logging.h"
#include "utils/pidfile.h"

#include "data_directory.h"

#define STANDBY_SIGNAL "standby.signal"
#define RECOVERY_SIGNAL "recovery.signal"
#define PROMOTE_SIGNAL "promote"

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

/*
 * At the end of recovery the server makes the first segment of its new timeline,
 * removes one signal file, and asks for the old timeline's history in order to
 * write the new one's.  At no other time has it made a segment without a history.
 */
static bool
has_begun_new_timeline(const char *history, const DataDirectory *cluster)
{
	DIR *directory = opendir(XLOGDIR);
	const struct dirent *entry;
	bool found = false;

	if (directory == NULL)
		return false;
	while (!found && (entry = readdir(directory)) != NULL)
	{
		char path[MAXPGPATH];
		struct stat status;

		if (!IsXLogFileName(entry->d_name) || strncmp(entry->d_name, history, 8) <= 0)
			continue;
		snprintf(path, sizeof(path), XLOGDIR "/%.8s.history", entry->d_name);
		if (file_exists(path))
			continue;
		join_path_components(path, XLOGDIR, entry->d_name);
		found = stat(path, &status) == 0 && status.st_mtime >= cluster->server.start_time;
	}
	closedir(directory);
	return found;
}

/* With both signal files the server is a standby, and recovery.signal outlasts its recovery. */
static void
read_kind_of_recovery(const char *name, DataDirectory *cluster)
{
	bool running = cluster->server.pid != 0;

	cluster->standby = file_exists(STANDBY_SIGNAL);
	if (cluster->standby)
		cluster->signal_file = STANDBY_SIGNAL;
	else if (file_exists(RECOVERY_SIGNAL))
	{
		cluster->promoting =
			running && IsTLHistoryFileName(name) && has_begun_new_timeline(name, cluster);
		cluster->signal_file = cluster->promoting ? NULL : RECOVERY_SIGNAL;
	}
	else if (IsTLHistoryFileName(name))
		cluster->promoting = true;
	else
	{
		/*
		 * Someone has removed the signal file, so the server would not resume
		 * recovery after a restart.  We treat it as a standby, which a failure
		 * never stops.
		 */
		cluster->standby = running;
	}
}

/* The server gives a relative path, but restore_command may put the data directory before it. */
static bool
is_servers_destination(const char *destination)
{
	const char *separator = last_dir_separator(destination);
	char directory[MAXPGPATH];
	struct stat named;
	struct stat ours;

	if (separator == NULL ||
		(strcmp(separator, "/RECOVERYXLOG") != 0 && strcmp(separator, "/RECOVERYHISTORY") != 0))
		return false;
	strlcpy(directory, destination, sizeof(directory));
	get_parent_directory(directory);
	return stat(directory, &named) == 0 && stat(XLOGDIR, &ours) == 0 &&
		   named.st_dev == ours.st_dev && named.st_ino == ours.st_ino;
}

void
restore_read_data_directory(const char *name, const char *destination, DataDirectory *cluster)
{
	char directory[MAXPGPATH];
	char control_path[MAXPGPATH];

	memset(cluster, 0, sizeof(*cluster));
	cluster->called_by_server = is_servers_destination(destination);

	/* The data directory is found from the path's text, because pg_wal may be a symbolic link. */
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
		/* A backup tool may read the cluster as a member of its group. */
		(void) GetDataDirectoryCreatePerm(".");
		cluster->server = read_server_run();
		read_kind_of_recovery(name, cluster);
	}
}

bool
restore_promotion_requested(const DataDirectory *cluster)
{
	return cluster->standby && cluster->server.pid != 0 && file_exists(PROMOTE_SIGNAL);
}

bool
restore_recovery_goes_on(const DataDirectory *cluster)
{
	ServerRun now = read_server_run();

	return now.pid != 0 && now.pid == cluster->server.pid &&
		   now.start_time == cluster->server.start_time && cluster->signal_file != NULL &&
		   file_exists(cluster->signal_file);
}

/* Each child of the postmaster leads a session, which the commands that it runs inherit. */
pid_t
restore_startup_process(const DataDirectory *cluster)
{
	pid_t leader = getsid(0);
	char line[MAXPGPATH];
	FILE *file;
	int64 parent = 0;

	snprintf(line, sizeof(line), "/proc/%d/status", (int) leader);
	if ((file = fopen(line, "r")) == NULL)
		return 0;
	while (parent == 0 && fgets(line, sizeof(line), file) != NULL)
		if (strncmp(line, "PPid:", strlen("PPid:")) == 0)
			parent = strtoll(line + strlen("PPid:"), NULL, 10);
	fclose(file);
	return parent == cluster->server.pid ? leader : 0;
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
