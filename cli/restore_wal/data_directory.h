/*
 * data_directory.h
 *	  What the files of the recovering cluster say about it.
 */
#ifndef UPKEEP_RESTORE_DATA_DIRECTORY_H
#define UPKEEP_RESTORE_DATA_DIRECTORY_H

/* One run of a postmaster.  All zero if there is none. */
typedef struct ServerRun
{
	int64 pid;
	int64 start_time;
} ServerRun;

typedef struct DataDirectory
{
	bool called_by_server; /* then the data directory is the working directory */
	bool standby;
	bool promoting;			 /* past the point from which a stopped server would resume recovery */
	const char *signal_file; /* the one that the server removes when recovery ends, or NULL */
	ServerRun server;
	uint64 system_identifier; /* 0 if unknown */
	uint32 segment_size;	  /* 0 if unknown */
	uint16 page_magic;		  /* 0 if unknown */
} DataDirectory;

/* Finds the cluster from the path that a file is to be restored to. */
extern void restore_read_data_directory(const char *name, const char *destination,
										DataDirectory *cluster);

/*
 * Whether a request to promote is waiting for the standby to notice it.  A
 * streaming standby notices at once, so its last requests to the archive come when
 * this is false again.
 */
extern bool restore_promotion_requested(const DataDirectory *cluster);

/* Whether the same postmaster still runs, and has not ended recovery. */
extern bool restore_recovery_goes_on(const DataDirectory *cluster);

/* Returns the server's startup process if we belong to its session and can tell, or else 0. */
extern pid_t restore_startup_process(const DataDirectory *cluster);

/* Returns the bytes that we can still write, or the largest value if that is unknown. */
extern uint64 restore_free_space(const char *directory);

#endif
