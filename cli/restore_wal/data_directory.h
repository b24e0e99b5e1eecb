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
	bool called_by_server; /* and then it is the working directory */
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
 * Whether a request to promote is waiting for a standby to notice it.  One that
 * is streaming notices at once, and only then asks the archive for the last time.
 */
extern bool restore_promotion_requested(const DataDirectory *cluster);

/* Whether the same postmaster still runs, and has not ended recovery. */
extern bool restore_recovery_goes_on(const DataDirectory *cluster);

/* The server's startup process, if we belong to its session and can tell.  Otherwise 0. */
extern pid_t restore_startup_process(const DataDirectory *cluster);

/* Bytes that we can still write.  The largest value if the file system does not tell. */
extern uint64 restore_free_space(const char *directory);

#endif
